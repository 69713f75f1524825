#include "check/policy.h"

#include "spec/gpu_libraries.h"

namespace provision {
namespace {

bool lacks_system_library(const Finding& finding) {
  if (const auto* failure = std::get_if<cause::ImportFailed>(&finding.cause))
    return failure->lack == cause::ImportFailed::Lack::system;
  const auto* missing = std::get_if<cause::MissingLibrary>(&finding.cause);
  return missing != nullptr && missing->supplier == cause::MissingLibrary::Supplier::system;
}

std::string with_fix(const Finding& finding) {
  const std::string fix = fix_of(finding);
  const std::string message = message_of(finding);
  return fix.empty() ? message : message + (has(message, "\n") ? "\n  " : "; ") + fix;
}

}  // namespace

CheckPolicy CheckPolicy::for_project(const Project& project) const {
  CheckPolicy policy = *this;
  const Manifest& manifest = project.manifest;
  append(policy.skipped, manifest.check.skipped);
  for (const Requirement& requirement : project.all_requirements())
    policy.required.push_back(requirement.name);
  for (Strings* names : {&policy.required, &policy.skipped}) {
    *names = with_flavours(*names);
    sort_unique(*names);
  }
  policy.required_unknown = !manifest.requires_files.empty() && project.requirements.empty();
  return policy;
}

bool CheckPolicy::refuses(const Finding& finding, const LockedRow& row) const {
  if (!finding.is_broken()) return false;
  const LockedPackage* package = find_named(row.packages, finding.package);
  if (strict || package == nullptr || package->pinned() || finding.package == "torch") return true;
  // What a base image lacks, the finished image lacks for good. A Dockerfile or a machine often
  // gets its system packages in a later step.
  if (finding.image && (lacks_system_library(finding) || finding.is<cause::CannotCompile>()))
    return true;
  if (lacks_system_library(finding) && !finding.links_torch) return false;
  // The GPU part of a library counts as that library.
  const GpuLibrary* library = GpuLibrary::of(finding.package);
  return row.is_under_torch(*package) || includes(required, finding.package) ||
         (library != nullptr && includes(required, library->name) &&
          !includes(skipped, library->name)) ||
         (required_unknown && finding.links_torch);
}

std::optional<Error> CheckPolicy::refusal(const Findings& findings, const LockedRow& row) const {
  const auto is_refused = [&](const Finding& finding) { return refuses(finding, row); };
  const auto first = std::ranges::find_if(findings, is_refused);
  if (first == findings.end()) return std::nullopt;
  Strings reasons = messages_of(findings, is_refused);
  constexpr size_t most_reasons = 12;
  if (reasons.size() > most_reasons) {
    reasons[most_reasons - 1] =
        fmt::format("and {} more, which --json lists", reasons.size() - most_reasons + 1);
    reasons.resize(most_reasons);
  }
  const Conflict error(
      fmt::format("the binaries of {} cannot work\n\n{}", row.name, indent(join(reasons, "\n"))),
      fmt::format("{}; to install it regardless, pass --skip-check {}", fix_of(*first),
                  first->package));
  return error.with_details(dump_json({{"findings", findings_json(findings)}}));
}

Json findings_json(const Findings& findings, Advice advice) {
  Json all = Json::array();
  std::set<std::string> said;
  for (const Finding& finding : findings) {
    if (!said.insert(message_of(finding)).second) continue;
    all.push_back({{"package", finding.package},
                   {"file", text_or_null(finding.file)},
                   {"kind", kind_of(finding)},
                   {"severity", severity_of(finding)},
                   {"message", message_of(finding)},
                   {"fix", text_or_null(fix_of(finding, advice))}});
    if (const auto* failure = std::get_if<cause::ImportFailed>(&finding.cause)) {
      all.back().update({{"module", failure->module},
                         {"importer", failure->importer},
                         {"provider", text_or_null(failure->provider)},
                         {"missing", text_or_null(failure->missing)}});
    }
  }
  return all;
}

Strings messages_of(const Findings& findings, const std::function<bool(const Finding&)>& wanted) {
  Strings messages;
  for (const Finding& finding : findings) {
    if (wanted(finding)) add_unique(messages, message_of(finding));
  }
  return messages;
}

void warn_of(const Findings& findings, Reporter& reporter) {
  std::set<std::string> told;
  for (const Finding& finding : findings) {
    reporter.debug(fmt::format("{}: {}", severity_of(finding), with_fix(finding)));
    if (finding.is_note() || !told.insert(finding.package).second) continue;
    const auto is_own = [&](const Finding& other) {
      return other.package == finding.package && !other.is_note();
    };
    const auto broken = std::ranges::find_if(
        findings, [&](const Finding& other) { return is_own(other) && other.is_broken(); });
    const size_t more = messages_of(findings, is_own).size() - 1;
    reporter.warn(
        with_fix(broken == findings.end() ? finding : *broken) +
        (more == 0 ? "" : fmt::format(" (and {} more; `provision doctor` lists them)", more)));
  }
}

}  // namespace provision
