#include "check/row_verdict.h"

#include "check/remedy.h"
#include "check/surroundings.h"

namespace provision {
namespace {

Limits toolkit_wanted_by(const LockedPackage& package, const Finding& finding, const LockedRow& row,
                         const CheckPolicy& policy) {
  if (policy.nvcc != Nvcc::automatic || !row.key.backend.is_cuda() ||
      (has_toolkit_headers(row.versions()) && !toolkit_release_among(row.versions()).empty()))
    return {};
  return {{.name = package.name,
           .version = package.version,
           .sha256 = package.digest_for_limits(),
           .reason = fmt::format("{} compiles CUDA kernels at first use", finding.package),
           .wants_toolkit = true}};
}

/// But for a toolkit, none unless the finding is about a wheel from an index, for which other
/// versions may exist.
Limits limits_shown_by(const Finding& finding, const LockedRow& row, const CheckPolicy& policy) {
  const LockedPackage* package = find_named(row.packages, finding.package);
  if (package != nullptr && remedy_for(finding).kind == Remedy::Kind::toolkit)
    return toolkit_wanted_by(*package, finding, row, policy);
  // A package that was asked for is worth NumPy 1 even if it would limp along without.
  const bool matters =
      finding.is_broken() || (finding.is<cause::OldNumpyAbi>() && !finding.is_note() &&
                              includes(policy.required, finding.package));
  if (!matters || package == nullptr || package->pinned() ||
      package->kind != LockedPackage::Kind::wheel || !package->origin.is_index())
    return {};
  // No other version of anything is for this GPU, as far as these show.
  if (finding.is<cause::OtherVendor, cause::NoDeviceCode>()) return {};
  Limit limit{package->name, package->version, package->sha256};
  limit.reason = message_of(finding);
  const auto requiring = [&](const std::string& text) {
    Limit own = limit;
    own.requirement = Requirement::parse(text);
    return own;
  };
  const Remedy remedy = remedy_for(finding);
  if (remedy.kind == Remedy::Kind::requirement) return {requiring(remedy.requirement)};

  const Backend& backend = row.key.backend;
  // A row with no CUDA would get the very one that its binaries show.
  const bool may_take_cuda =
      backend.is_cuda() || (backend.empty() && finding.is<cause::GpuUnused>());
  if (row.is_under_torch(*package) || (remedy.depends_on_cuda && !may_take_cuda)) return {};
  if (all_digits(remedy.cuda) && !refines(backend, Backend::cuda(remedy.cuda))) {
    limit.cuda = remedy.cuda;
    return {limit};
  }
  if (remedy.kind == Remedy::Kind::flavour) return each_of(remedy.suppliers, requiring);
  const std::string series = row.key.torch_series();
  if (series.empty() || remedy.kind != Remedy::Kind::torch) return {};
  return {requiring(fmt::format("torch!={}.*", series))};
}

}  // namespace

RowVerdict RowVerdict::of(Findings findings, const LockedRow& row, const CheckPolicy& policy) {
  RowVerdict verdict{.refusal = policy.refusal(findings, row)};
  verdict.rules_out_family = verdict.refusal && !row.key.backend.is_cpu();
  for (const Finding& finding : findings) {
    const bool is_refused = policy.refuses(finding, row);
    if (is_refused && remedy_for(finding).depends_on_cuda) verdict.rules_out_family = false;
    if (is_refused && remedy_for(finding).kind == Remedy::Kind::torch)
      verdict.refused_torch = row.key.torch_series();
    // While something is refused, other versions of the rest would change nothing.
    if (verdict.refusal && !is_refused) continue;
    for (const Limit& limit : limits_shown_by(finding, row, policy))
      add_unique(verdict.limits, limit);
  }
  verdict.findings = std::move(findings);
  return verdict;
}

std::optional<Error> RowVerdict::refusal_with_way_out() const {
  if (!refusal || limits.empty()) return refusal;
  return refusal->with_hint("a plain `provision apply` tries other versions; or " +
                            refusal->hint());
}

bool RowVerdict::rules_out(const Key& member) const {
  return rules_out_family &&
         (refused_torch.empty() || member.torch.empty() || member.torch_series() == refused_torch);
}

std::optional<Error> refusal_to_replace_torch(const LockedRow& row, const Host& host) {
  const auto& own = host.torch;
  const LockedPackage* locked = find_named(row.packages, "torch");
  if (!own || !own->key.is_snapshot() || own->key.is_nightly() || locked == nullptr ||
      torch_agrees(own->key, row.key))
    return std::nullopt;
  return Conflict(fmt::format("this environment has torch {}, a snapshot such as NGC's, which "
                              "matches only itself; {} would replace it",
                              own->version, row.name),
                  "keep it with torch = \"host\" and wheels built for it, use another --env, or "
                  "pass --reinstall to replace it");
}

std::string describe_unread(const Strings& packages) {
  return fmt::format("Not read yet, so `apply` may still refuse: {}", join_some(packages, 6));
}

BinaryCheck& RowJudge::gathered() {
  if (check_) return *check_;
  row_ = candidate_.locked->renamed(candidate_.row.name)
             .with_groups(terms_.fit.groups)
             .for_gpus(terms_.gpus);
  std::vector<FetchRequest> requests;
  for (const LockedPackage& package : row_.packages) {
    if (terms_.index_client != nullptr && package.kind == LockedPackage::Kind::wheel)
      requests.push_back(terms_.index_client->request_for(package));
  }
  if (!requests.empty()) session_.store.wheels(requests);

  fs::path site = fmt::format("/environment/lib/python{}/site-packages", row_.key.python.str());
  if (terms_.environment) {
    site = terms_.environment->platlib;
    inventory_ = Inventory::of(*terms_.environment);
  }
  BinaryCheck& check =
      check_.emplace(session_.store, session_.threads, site, terms_.policy.skipped);
  for (const LockedPackage& package : row_.packages) {
    const Distribution* installed = find_named(inventory_.distributions, package.name);
    const bool is_wheel = package.kind == LockedPackage::Kind::wheel;
    if (is_wheel && installed != nullptr && installed->receipt &&
        installed->receipt->identity == package.sha256) {
      check.add(row_, package, *installed);
    } else if (auto wheel = is_wheel ? session_.store.find(package.sha256) : std::nullopt) {
      check.add(row_, package, wheels_[package.name] = std::move(*wheel));
    } else if (package.kind != LockedPackage::Kind::archive) {
      unread_.push_back(package.name);
    }
  }
  return check;
}

/// A package that was not read may hold what another seems to miss.
Findings RowJudge::without_guesses(Findings findings) const {
  const bool lacks_torch = row_.host_torch || includes(unread_, "torch");
  const auto may_supply = [&](const std::string& name) {
    const LockedPackage& package = *find_named(row_.packages, name);
    return package.kind == LockedPackage::Kind::wheel && !package.file.ends_with("-any.whl");
  };
  const bool lacks_others = std::ranges::any_of(unread_, may_supply);
  std::erase_if(findings, [&](const Finding& finding) {
    if (finding.is<cause::MissingSymbols>()) return lacks_torch;
    return finding.depends_on_other_packages() && (lacks_torch || lacks_others);
  });
  if (row_.host_torch)
    findings.push_back({"torch", "", cause::TorchNotRead{}, Finding::Severity::doubtful});
  return findings;
}

RowVerdict RowJudge::on(const Host& host) {
  std::optional<Environment>& environment = terms_.environment;
  Mismatches mismatches = mismatches_of(candidate_, host, terms_.fit);
  // Only the machine itself can tell whether it has the torch that a row keeps.
  std::erase_if(mismatches, [&](const Mismatch& mismatch) {
    return !environment && mismatch.topic() == Mismatch::Topic::torch;
  });
  if (!mismatches.empty() || candidate_.locked == nullptr) return {std::move(mismatches)};

  BinaryCheck& check = gathered();
  Findings findings;
  // An environment's Python may have yet to be downloaded.
  if (environment && !environment->python.executable.empty()) {
    environment->set_toolkit_home(toolkit_home_for(row_.versions(), *environment, terms_.policy));
    if (unread_.empty()) check.bring_within_reach(*environment, host);
    findings = check.run(check_host_of(*environment, host));
    append(findings, Surroundings::of(*environment).findings(check.packages(), host.gpu));
  } else {
    findings = check.run_anywhere(row_.key, host.gpu);
  }
  RowVerdict verdict = RowVerdict::of(without_guesses(std::move(findings)), row_, terms_.policy);
  verdict.unread = unread_;
  return verdict;
}

}  // namespace provision
