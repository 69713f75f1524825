#include "check/row_verdict.h"

#include "check/remedy.h"

namespace provision {
namespace {

/// Nothing unless the finding is about a wheel from an index, for which other versions may exist.
std::optional<Limit> limit_shown_by(const Finding& finding, const LockedRow& row) {
  const LockedPackage* package = find_named(row.packages, finding.package);
  if (!finding.is_broken() || package == nullptr || package->pinned() ||
      package->kind != LockedPackage::Kind::wheel || !package->origin.is_index())
    return std::nullopt;
  Limit limit{package->name, package->version, package->sha256};
  limit.reason = message_of(finding);
  const Remedy remedy = remedy_for(finding);
  if (remedy.kind == Remedy::Kind::requirement) {
    limit.requirement = Requirement::parse(remedy.requirement);
    return limit;
  }

  const std::string series = row.key.torch_series();
  if (series.empty() || row.is_under_torch(*package)) return std::nullopt;
  if (remedy.depends_on_cuda && !row.key.backend.is_cuda()) return std::nullopt;
  if (all_digits(remedy.cuda) && !refines(row.key.backend, Backend::cuda(remedy.cuda))) {
    limit.cuda = remedy.cuda;
    return limit;
  }
  if (remedy.kind != Remedy::Kind::torch) return std::nullopt;
  limit.requirement = Requirement::parse(fmt::format("torch!={}.*", series));
  return limit;
}

}  // namespace

RowVerdict RowVerdict::of(Findings findings, const LockedRow& row, const CheckPolicy& policy) {
  RowVerdict verdict{.refusal = policy.refusal(findings, row)};
  verdict.rules_out_family = verdict.refusal && !row.key.backend.is_cpu();
  for (const Finding& finding : findings) {
    const bool is_refused = policy.refuses(finding, row);
    if (is_refused && remedy_for(finding).depends_on_cuda) verdict.rules_out_family = false;
    // While something is refused, other versions of the rest would change nothing.
    if (verdict.refusal && !is_refused) continue;
    if (const auto limit = limit_shown_by(finding, row)) add_unique(verdict.limits, *limit);
  }
  verdict.findings = std::move(findings);
  return verdict;
}

std::optional<Error> RowVerdict::refusal_with_way_out() const {
  if (!refusal || limits.empty()) return refusal;
  return refusal->with_hint("a plain `provision apply` tries other versions; or " +
                            refusal->hint());
}

std::string describe_unread(const Strings& packages) {
  return fmt::format("Not read yet, so `apply` may still refuse: {}", join_some(packages, 6));
}

}  // namespace provision
