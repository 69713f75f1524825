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

}  // namespace

void ask_for_devices(Session& session, const ImportTrial& trial, Trials& trials) {
  if (!trial.has_gpu || !trial.layer.empty()) return;
  std::set<const GpuLibrary*> asked;
  for (const std::string& package : trials.imported) {
    const GpuLibrary* library = GpuLibrary::of(package);
    if (library == nullptr || library->devices.empty() ||
        !has_gpu_build(*library, trial.installed) || !asked.insert(library).second)
      continue;
    session.reporter.set_phase(fmt::format("Asking {} for its GPUs", library->name));
    const Outcome outcome = TrialRoom{trial.environment, session.cache}.run(
        embedded::ask_devices_py, {{"code", library->devices}}, session.settings.import_timeout);
    if (const uint64_t count = to_number(outcome.out).value_or(0); count > 0) {
      trials.tried.push_back(fmt::format("{} finds {}", library->name, counted(count, "GPU")));
      continue;
    }
    // Another process may hold the GPU for now, so this refuses nothing.
    constexpr size_t most_lines = 6;
    const std::string said = outcome.timed_out ? "it did not answer" : trim(outcome.err);
    trials.findings.push_back({package, "",
                               cause::GpuUnused{cause::GpuUnused::Why::no_devices, library->name,
                                                "", lines(last_lines(said, most_lines))},
                               Finding::Severity::doubtful});
  }
}

}  // namespace provision
