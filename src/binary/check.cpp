#include "binary/check.h"

#include "binary/gpu_check.h"
#include "binary/gpu_use.h"
#include "binary/vendor_check.h"
#include "binary/verdict.h"
#include "spec/libraries.h"
#include "util/error.h"
#include "util/mapped_file.h"

namespace provision {
namespace {

using Gravity = LoadFailure::Gravity;
using Severity = Finding::Severity;

/// What `import torch` itself loads, in its order.
std::vector<const Library*> imported_by(const CheckedPackage& torch) {
  std::vector<const Library*> libraries;
  for (const Library& library : torch.binaries.libraries) {
    if (is_torch_preload(library.file_name())) libraries.insert(libraries.begin(), &library);
    if (is_torch_module(library.file_name())) libraries.push_back(&library);
  }
  return libraries;
}

Findings import_torch(const CheckedPackage& torch, LoadModel& model) {
  Findings findings;
  const auto load = [&](const Library& library, bool needed) {
    const LoadModel::Result result = model.preload(library);
    for (const Cause& note : result.notes)
      findings.push_back({torch.name, library.path, note, Severity::doubtful});
    // After one certain failure, the others only repeat it.
    if (!result.failure || std::ranges::any_of(findings, &Finding::is_broken)) return;
    const bool certain = needed && result.failure->gravity != Gravity::doubtful;
    findings.push_back({torch.name, library.path, result.failure->cause,
                        certain ? Severity::broken : Severity::doubtful});
  };
  for (const Library* library : imported_by(torch)) load(*library, true);
  // Extensions link to these, and torch loads the rest of them on demand.
  for (const Library& library : torch.binaries.libraries) {
    const bool own = is_torch_library(library.file_name());
    if ((own || model.torch_loads_by_hand()) && !library.elf.program &&
        !model.is_loaded(library.elf.soname))
      load(library, own);
  }
  return findings;
}

bool file_holds(const fs::path& path, std::string_view text) {
  bool found = false;
  with_mapped_file(path, [&](std::string_view bytes) { found = has(bytes, text); });
  return found;
}

}  // namespace

Findings check_binaries(const std::vector<CheckedPackage>& packages, const CheckHost& host) {
  LoadModel model(packages, host);
  const CheckedPackage* torch = model.torch();
  Findings findings;
  // A torch that is taken on trust is still loaded, for the others to link to.
  if (torch != nullptr) findings = import_torch(*torch, model);
  if (torch != nullptr && !torch->judged) findings.clear();
  for (const CheckedPackage& package : packages) {
    if (!package.judged) continue;
    if (&package != torch) append(findings, judge_libraries(package, model, host));
    append(findings, check_gpu_code(package, host));
    if (const auto finding = missing_device_code(package, packages, host))
      findings.push_back(*finding);
  }
  check_gpu_use(packages, host, findings);
  for (const CheckedPackage& package : packages) {
    const auto finding = package.judged ? for_other_vendor(package, packages, host) : std::nullopt;
    if (!finding) continue;
    // Whatever else is wrong with it goes with it.
    std::erase_if(findings, [&](const Finding& other) { return other.package == package.name; });
    findings.push_back(*finding);
  }
  for (Finding& finding : findings)
    finding.links_torch = find_named(packages, finding.package)->binaries.links_torch();
  return findings;
}

void check_fingerprint(const CheckedPackage& package, const Fingerprint& fingerprint) {
  Strings matches;
  for (const FileEntry& file : *package.files) {
    if (file.path.ends_with(fingerprint.file)) matches.push_back(file.path);
  }
  std::string why;
  if (matches.size() != 1) {
    why = fmt::format("exactly one file must end in `{}`, and {} do", fingerprint.file,
                      matches.empty() ? "none" : join_some(matches, 3));
  } else if (!file_holds(package.root / matches[0], fingerprint.text)) {
    why = fmt::format("{} does not hold `{}`", matches[0], fingerprint.text);
  } else {
    return;
  }
  throw Error(Code::integrity, fmt::format("{} fails its fingerprint: {}", package.name, why),
              "pin the patched build, or correct `contains`");
}

}  // namespace provision
