#include "check/device_trial.h"

#include "check/trial_room.h"
#include "embedded/ask_devices.py.h"
#include "spec/gpu_libraries.h"

namespace provision {
namespace {

/// Otherwise the answer is known without asking.
bool has_gpu_build(const GpuLibrary& library, const std::vector<Distribution>& installed) {
  return library.gpu_packages.empty() ||
         std::ranges::any_of(installed, [&](const Distribution& distribution) {
           return library.is_gpu_package(distribution.name);
         });
}

/// The first lines that tell of an error, since the later ones only follow from them.
Strings errors_in(const Outcome& outcome) {
  if (outcome.timed_out) return {"it did not answer"};
  constexpr size_t most = 3;
  Strings errors;
  // Native code may end the process without a word. Python's own failure gives 1.
  if (outcome.status > 1)
    errors.push_back(fmt::format("Python ended with exit status {}", outcome.status));
  for (const std::string& line : lines(outcome.err)) {
    const bool is_frame = line.starts_with(' ') || line.starts_with('*');
    const bool tells =
        has(line, "Error") || has(line, "ERROR") || has(lower(line), "fail") || has(line, "Cannot");
    if (tells && !is_frame && errors.size() < most) add_unique(errors, line);
  }
  return errors;
}

}  // namespace

Findings ask_for_devices(Session& session, const Environment& environment,
                         const std::vector<Distribution>& installed, const Strings& imported,
                         Strings& tried) {
  Findings findings;
  std::set<const GpuLibrary*> asked;
  for (const std::string& package : imported) {
    const GpuLibrary* library = GpuLibrary::of(package);
    if (library == nullptr || library->devices.empty() || !has_gpu_build(*library, installed) ||
        !asked.insert(library).second)
      continue;
    session.reporter.set_phase(fmt::format("Asking {} for its GPUs", library->name));
    const Outcome outcome = TrialRoom{environment, session.cache}.run(
        embedded::ask_devices_py, {{"code", library->devices}}, session.settings.import_timeout);
    if (const uint64_t count = to_number(outcome.out).value_or(0); count > 0) {
      tried.push_back(fmt::format("{} finds {}", library->name, counted(count, "GPU")));
      continue;
    }
    // Another process may hold the GPU for now, so this refuses nothing.
    findings.push_back(
        {package, "",
         cause::GpuUnused{cause::GpuUnused::Why::no_devices, library->name, "", errors_in(outcome)},
         Finding::Severity::doubtful});
  }
  return findings;
}

}  // namespace provision
