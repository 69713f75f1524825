#include "check/import_trial.h"

#include <csignal>

#include "check/device_trial.h"
#include "check/import_steps.h"
#include "check/trial_room.h"
#include "embedded/try_imports.py.h"
#include "spec/packages.h"

namespace provision {
namespace {

using Depth = ImportStep::Depth;

struct Imported {
  ImportStep step;
  bool passed = false;
  /// There may be none although it did not pass, as for an extra that was not asked for.
  std::optional<Finding> finding;
  /// The file whose code it stopped in.
  std::string file;
  bool has_crashed = false;

  bool has_failed() const { return finding && !finding->is_note(); }
};

/// What provision_failure.py would have said, had the process lived.
Json facts_of_death(const ImportStep& step, const Outcome& outcome, std::chrono::seconds limit) {
  if (outcome.timed_out || outcome.status == 128 + SIGALRM)
    return {{"kind", "need"}, {"missing", fmt::format("more than {} s", limit.count())}};
  if (outcome.status == 128 + SIGKILL) return {{"kind", "need"}, {"missing", "more memory"}};
  // A package may hold a module for each kind of processor, and choose among them.
  if (outcome.status == 128 + SIGILL && step.depth != Depth::top)
    return {{"kind", "need"}, {"missing", "another processor"}};
  Strings errors{fmt::format("Python ended with exit status {}", outcome.status)};
  append(errors, lines(last_lines(trim(outcome.err), 6)));
  return {{"kind", "crash"}, {"type", "a crash"}, {"errors", errors}};
}

class Importer {
 public:
  Importer(Session& session, const ImportTrial& trial)
      : session_(session),
        trial_(trial),
        reader_(trial.installed, trial.environment.python.version) {}

  /// Ends at the first import that takes the process with it.
  std::vector<Imported> in_new_process(const std::vector<ImportStep>& steps) {
    const Outcome outcome = run_script(steps);
    const auto records =
        each_of(lines(outcome.out), [](const auto& line) { return parse_json(line); });
    std::vector<Imported> results;
    const ImportStep* under_way = nullptr;
    for (const Json& record : records) {
      if (!record.is_object()) continue;
      under_way = record.contains("begins") ? &steps.at(number_of(record, "begins")) : nullptr;
      if (under_way != nullptr) continue;
      const ImportStep& step = steps.at(number_of(record, "ends"));
      const bool passed = !record.contains("failure");
      const Json& facts = member(record, "failure");
      results.push_back({step, passed, passed ? std::nullopt : reader_.read(step, facts)});
      if (const Strings files = strings_of(facts, "files"); !files.empty())
        results.back().file = files[0];
      if (!passed && !results.back().finding && step.depth == Depth::top)
        session_.reporter.note(reader_.advice_on_extra(step, facts));
    }
    // With no record at all, Python itself did not start.
    if (records.empty() && !steps.empty()) under_way = steps.data();
    if (under_way != nullptr) {
      const Json facts = facts_of_death(*under_way, outcome, session_.settings.import_timeout);
      results.push_back({*under_way, false, reader_.read(*under_way, facts), "",
                         outcome.status != 128 + SIGALRM});
    }
    return results;
  }

  /// The results are only the package's own.
  std::vector<Imported> apart(const PackageSteps& package) {
    std::vector<ImportStep> steps = package.steps;
    if (package.has_binaries && package.name != "torch" &&
        find_named(trial_.installed, "torch") != nullptr)
      steps.insert(steps.begin(), {"torch", "torch"});
    return those(in_new_process(steps),
                 [&](const Imported& result) { return result.step.package == package.name; });
  }

 private:
  Outcome run_script(const std::vector<ImportStep>& steps) {
    const std::chrono::seconds limit = session_.settings.import_timeout;
    const TrialRoom room{trial_.environment, session_.cache, trial_.layer};
    Json job{{"layer", trial_.layer.string()},
             {"has_gpu", trial_.has_gpu},
             {"withheld", room.withheld_variables()},
             {"seconds", limit.count()},
             {"steps", Json::array()}};
    for (const ImportStep& step : steps) {
      job["steps"].push_back({{"package", step.package},
                              {"module", step.module},
                              {"is_top", step.depth == Depth::top},
                              {"is_optional", step.is_optional}});
    }
    const auto show_progress = [&](std::string_view chunk) {
      for (const std::string& line : lines(chunk)) {
        if (!line.starts_with("provision: ")) continue;
        session_.reporter.set_phase(after(line, " "));
        session_.reporter.debug(after(line, " "));
      }
    };
    return room.run(embedded::try_imports_py, job, limit * (steps.size() + 1), show_progress);
  }

  Session& session_;
  const ImportTrial& trial_;
  FailureReader reader_;
};

/// The imports of these modules are made whatever the time.
void insist_on(const Strings& modules, PackageSteps& package) {
  for (ImportStep& step : package.steps) {
    if (includes(modules, step.module)) step.is_optional = false;
  }
  std::ranges::stable_partition(package.steps, std::not_fn(&ImportStep::is_optional));
}

/// A package's results from the shared process, or from one of its own where the others may have
/// had a part in them.
std::vector<Imported> results_for(PackageSteps package, const std::vector<Imported>& shared,
                                  Importer& importer) {
  std::vector<Imported> own;
  Strings failed;
  bool has_company = false;
  bool follows_failure = false;
  for (const Imported& result : shared) {
    const bool is_own = result.step.package == package.name;
    if (is_own) own.push_back(result);
    if (is_own && result.has_failed()) failed.push_back(result.step.module);
    if (!failed.empty()) continue;
    if (!is_own && result.step.package != "torch") has_company = true;
    if (!result.passed) follows_failure = true;
  }
  // Another package's crash has left this one's other imports untried.
  if (failed.empty() && !shared.empty() && shared.back().has_crashed &&
      shared.back().step.package != package.name && own.size() < package.steps.size())
    return importer.apart(package);
  if (!own.empty() && (failed.empty() || (!has_company && !follows_failure))) return own;

  insist_on(failed, package);
  if (!own.empty() && own[0].passed)
    std::erase_if(package.steps, std::mem_fn(&ImportStep::is_optional));
  std::vector<Imported> apart = importer.apart(package);
  // An import that has failed may leave the process unfit for any other.
  if (failed.empty() || follows_failure || std::ranges::any_of(apart, &Imported::has_failed))
    return apart;
  Finding clash = std::ranges::find_if(own, &Imported::has_failed)->finding.value();
  std::get<cause::ImportFailed>(clash.cause).is_clash = true;
  apart.push_back({{package.name, failed[0], Depth::submodule}, false, clash});
  return apart;
}

void add_results(const PackageSteps& package, const std::vector<Imported>& results,
                 Trials& trials) {
  const auto count = [&](bool top, const auto& holds) {
    return static_cast<size_t>(std::ranges::count_if(results, [&](const Imported& result) {
      return (result.step.depth == Depth::top) == top && std::invoke(holds, result);
    }));
  };
  const auto is_lost = [](const Imported& result) {
    return result.has_failed() && !std::get<cause::ImportFailed>(result.finding->cause).is_clash;
  };
  const auto tops =
      static_cast<size_t>(std::ranges::count(package.steps, Depth::top, &ImportStep::depth));
  uint64_t lost_bytes = 0;
  for (const Imported& result : results) {
    if (result.step.depth == Depth::top && is_lost(result))
      lost_bytes += package.bytes.at(result.step.module);
  }
  uint64_t all_bytes = 0;
  for (const auto& [top, bytes] : package.bytes) all_bytes += bytes;
  const bool is_broken =
      (lost_bytes > 0 && lost_bytes * 2 >= all_bytes) || count(false, is_lost) * 2 > package.parts;
  if (tops > 0)
    (count(true, &Imported::passed) == tops ? trials.imported : trials.not_imported)
        .push_back(package.name);
  for (const Imported& result : results) {
    if (result.passed && result.step.depth == Depth::top)
      trials.tried.push_back("import " + result.step.module);
    if (!result.finding) continue;
    Finding& finding = trials.findings.emplace_back(*result.finding);
    if (is_broken && is_lost(result)) finding.severity = Finding::Severity::broken;
  }
}

}  // namespace

bool has_real_gpu(const Settings& settings, const Host& host) {
  return !host.gpu.gpus.empty() && !host.gpu.obstacle && settings.gpus.empty() &&
         settings.host_file.empty();
}

Trials ImportTrial::of_all(Session& session, const Findings& failed) const {
  Strings insisted;
  for (const Finding& finding : failed) {
    if (const auto* failure = std::get_if<cause::ImportFailed>(&finding.cause))
      insisted.push_back(failure->module);
  }
  Strings names{"torch"};
  for (const std::string& name : packages) add_unique(names, name);
  std::vector<PackageSteps> all;
  for (const std::string& name : names) {
    const Distribution* distribution = find_named(installed, name);
    if (distribution == nullptr || includes(skipped, name) || is_installer_tool(name)) continue;
    PackageSteps package = PackageSteps::of(*distribution);
    insist_on(insisted, package);
    if (!package.steps.empty()) all.push_back(std::move(package));
  }
  if (all.empty()) return {};

  const Reporter::Activity activity(session.reporter);
  Importer importer(session, *this);
  const std::vector<Imported> shared = importer.in_new_process(in_one_process(all));
  Trials trials;
  for (const PackageSteps& package : all) {
    add_results(package, results_for(package, shared, importer), trials);
    // The other failures would only repeat torch's.
    if (package.name == "torch" && std::ranges::any_of(trials.findings, &Finding::is_broken)) break;
  }
  if (has_gpu && layer.empty())
    append(trials.findings,
           ask_for_devices(session, environment, installed, trials.imported, trials.tried));
  return trials;
}

std::optional<Finding> ImportTrial::again(Session& session, const Finding& failed) const {
  const auto& failure = std::get<cause::ImportFailed>(failed.cause);
  const Distribution* distribution = find_named(installed, failed.package);
  if (distribution == nullptr) return failed;
  PackageSteps package = PackageSteps::of(*distribution);
  package.steps = {
      {package.name, failure.module, failure.is_whole ? Depth::top : Depth::submodule}};
  const Reporter::Activity activity(session.reporter);
  const std::vector<Imported> results = Importer(session, *this).apart(package);
  if (results.empty()) return failed;
  const Imported& result = results[0];
  if (result.finding && result.finding->is<cause::ImportFailed>()) return result.finding;
  // A release that stops the import for want of something else is no gain, unless that is a GPU.
  const auto* untried =
      result.finding ? std::get_if<cause::NotTried>(&result.finding->cause) : nullptr;
  const bool wants_gpu =
      untried != nullptr && (has(untried->need, "GPU") || has(untried->need, "driver"));
  if (!result.passed && !wants_gpu && !layer.empty() && result.file.starts_with(layer.string()))
    return failed;
  return std::nullopt;
}

}  // namespace provision
