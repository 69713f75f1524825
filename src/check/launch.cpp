#include "check/launch.h"

#include "binary/finding_text.h"
#include "binary/verdict.h"
#include "check/compilers.h"
#include "check/policy.h"
#include "check/trial_room.h"
#include "embedded/try_libraries.py.h"
#include "session/inside.h"
#include "spec/libraries.h"

namespace provision {
namespace {

/// The libraries that one needs and that packages hold, its own package's first.
Strings needed_paths(const Library& library, const CheckedPackage& owner,
                     const std::vector<CheckedPackage>& packages) {
  Strings paths;
  for (const CheckedPackage& package : packages) {
    for (const Library& other : package.binaries.libraries) {
      if (!includes(library.elf.needed, other.file_name())) continue;
      paths.insert(&package == &owner ? paths.begin() : paths.end(), package.root / other.path);
    }
  }
  return paths;
}

/// Whether a library needs a version of this one, directly or through others of its package.
bool needs_family(const Library& start, const std::string& family, const Binaries& binaries) {
  std::vector<const Library*> reached{&start};
  for (size_t i = 0; i < reached.size(); ++i) {
    for (const std::string& needed : reached[i]->elf.needed) {
      if (library_family(needed) == family) return true;
      for (const Library& other : binaries.libraries) {
        if (other.file_name() == needed) add_unique(reached, &other);
      }
    }
  }
  return false;
}

/// A finding names one build of a library, and stands for the others too.
bool is_excused_by(const Finding& finding, const Library& library, const CheckedPackage& package) {
  if (finding.package != package.name || finding.is_broken() ||
      finding.is<cause::FewKernels, cause::ToolkitOnly, cause::Shadowed>())
    return false;
  const auto* missing = std::get_if<cause::MissingLibrary>(&finding.cause);
  return finding.file == library.path ||
         (missing != nullptr && missing->supplier == cause::MissingLibrary::Supplier::system &&
          needs_family(library, library_family(missing->need.library), package.binaries));
}

/// Lists of builds of one library, of which one must load.
Json libraries_to_load(const CheckedPackage& package, const std::vector<CheckedPackage>& packages,
                       const CheckHost& host, const Findings& foreseen) {
  std::vector<const Library*> used = used_libraries(package, host);
  std::set<std::string> have_one_named;
  for (const Library* library : used) {
    if (library->is_named_for(host.gpu)) have_one_named.insert(library->variant_group());
  }
  std::erase_if(used, [&](const Library* library) {
    return !library->is_named_for(host.gpu) && have_one_named.contains(library->variant_group());
  });
  std::map<std::string, Json> groups;
  for (const Library* library : used) {
    const auto excuses = [&](const Finding& finding) {
      return is_excused_by(finding, *library, package);
    };
    if (std::ranges::any_of(foreseen, excuses)) continue;
    const std::string module = module_name_of(library->path);
    groups[library->variant_group(host.gpu)].push_back(
        {{"path", (package.root / library->path).string()},
         {"module", text_or_null(library->elf.python_module ? module : "")},
         {"needs", needed_paths(*library, package, packages)}});
  }
  Json lists = Json::array();
  for (const auto& [name, group] : groups) lists.push_back(group);
  return lists;
}

/// Lists of libraries, in each of which some kernel must load: on the GPU that they are named for,
/// or on all. None for a package that may work without any of the kernels that it holds.
Json kernels_to_load(const CheckedPackage& package, const GpuHost& gpu) {
  Json lists = Json::array();
  if (package.binaries.decisive_targets().empty() && !package.binaries.has_unread_gpu_code())
    return lists;
  std::map<std::pair<int, std::string>, Strings> groups;
  for (const Library& library : package.binaries.libraries) {
    if (library.elf.fatbin.empty()) continue;
    groups[{}].push_back(package.root / library.path);
    if (library.is_named_for(gpu))
      groups[{gpu_in_path(library.path), library.variant_group()}].push_back(package.root /
                                                                             library.path);
  }
  for (const auto& [group, paths] : groups)
    lists.push_back({{"gpu", group.first}, {"paths", paths}});
  return lists;
}

/// A package that imports is broken only if it is a pin and most of its libraries fail. Others may
/// load theirs in ways of their own, or never.
Finding failure_of_libraries(const CheckedPackage& package, const Outcome& outcome) {
  using Of = cause::Failure::Of;
  // As try_libraries.py ends.
  constexpr int no_kernels_status = 86;
  constexpr int some_libraries_status = 87;
  if (outcome.status == no_kernels_status)
    return {package.name, "",
            cause::Failure{Of::kernels, last_lines(trim(outcome.err), 1),
                           "use a build for this GPU and driver"}};
  std::string ending = fmt::format("exit status {}", outcome.status);
  if (outcome.status == some_libraries_status) ending = "some of its libraries do not load";
  if (outcome.timed_out) ending = "it did not end";
  const bool is_lost =
      package.name == "torch" || (package.pinned && outcome.status != some_libraries_status);
  return {
      package.name, "",
      cause::Failure{Of::import, fmt::format("{}\n{}", ending, indent(last_lines(outcome.err, 12))),
                     fmt::format("use another build of {}", package.name)},
      is_lost ? Finding::Severity::broken : Finding::Severity::doubtful};
}

}  // namespace

void require_startup(const Environment& environment) {
  const Outcome outcome = run({.arguments = {environment.executable, "-I", "-B", "-c", ""},
                               .timeout = std::chrono::minutes(2)});
  if (outcome.ok()) return;
  throw Error(
      Code::failure,
      fmt::format("the Python of {} does not start (exit status {})\n\n{}",
                  environment.prefix.string(), outcome.status, indent(last_lines(outcome.err, 12))),
      fmt::format("look for a broken .pth file or sitecustomize.py in {}",
                  environment.purelib.string()));
}

std::optional<Error> refusal_of(const Trials& trials,
                                const std::function<bool(const Finding&)>& is_refused) {
  const auto first = std::ranges::find_if(trials.findings, is_refused);
  if (first == trials.findings.end()) return std::nullopt;
  constexpr size_t most_told = 6;
  Strings messages = messages_of(trials.findings, is_refused);
  messages.resize(std::min(messages.size(), most_told));
  const Conflict error(
      join(messages, "\n\n"),
      fmt::format("{}; to take it on trust, pass --skip-check {}", fix_of(*first), first->package));
  return error.with_details(
      dump_json({{"findings", findings_json(trials.findings)}, {"tried", trials.tried}}));
}

ImportTrial trial_of_row(const Session& session, const Environment& environment, const Host& host,
                         const LockedRow& row, const Strings& required, const Strings& skipped) {
  // The environment may just have been made to see the image's packages.
  const Environment current =
      environment.kind == Environment::Kind::venv
          ? Environment::venv(environment.prefix, environment.python).with(environment.variables)
          : environment;
  ImportTrial trial{.environment = current,
                    .installed = Inventory::of(current).distributions,
                    .skipped = skipped,
                    .has_gpu = has_real_gpu(session.settings, host) &&
                               !host.gpu.part_for(row.key.backend).gpus.empty()};
  append(trial.installed, list_distributions(current.inherited));
  if (const auto torch = find_torch(current.visible_sites()))
    trial.installed.push_back({"torch", torch->version, torch->site});
  for (const LockedPackage& package : row.packages) {
    if (package.pinned() || includes(required, package.name))
      trial.packages.push_back(package.name);
  }
  return trial;
}

void try_compiler(Session& session, const Environment& environment, const GpuHost& gpu,
                  BinaryCheck& check, Trials& trials) {
  if (gpu.cuda_part().gpus.empty()) return;
  const TempDir scratch = TrialRoom{environment, session.cache}.scratch();
  append(trials.findings,
         Compilers(environment).try_kernel(check.packages(), gpu, scratch.path(), trials.tried));
}

void try_libraries(Session& session, const ImportTrial& trial, const Host& host, BinaryCheck& check,
                   const Strings& packages, Trials& trials) {
  const CheckHost check_host = check_host_of(trial.environment, host);
  const Findings foreseen = check.run(check_host);
  const CheckedPackage* torch = find_named(check.packages(), "torch");
  const bool gpu = trial.has_gpu;

  std::vector<std::pair<const CheckedPackage*, Json>> jobs;
  for (const CheckedPackage& package : check.packages()) {
    Strings modules = principal_modules(package.name, *package.files);
    if (!modules.empty() && !includes(trials.imported, package.name)) continue;
    if (&package == torch) {
      jobs.insert(jobs.begin(),
                  {torch, {{"modules", {"torch"}}, {"exercise_torch", true}, {"gpu", gpu}}});
    } else if (includes(packages, package.name) && !includes(trial.skipped, package.name)) {
      if (torch != nullptr) modules.insert(modules.begin(), "torch");
      Json job{{"package", package.name}, {"modules", modules}, {"gpu", gpu}};
      job["libraries"] = libraries_to_load(package, check.packages(), check_host, foreseen);
      // Only NVIDIA's driver is asked to load them.
      if (gpu && !host.gpu.cuda_part().gpus.empty())
        job["kernels"] = kernels_to_load(package, host.gpu);
      jobs.emplace_back(&package, job);
    }
  }

  const TrialRoom room{trial.environment, session.cache};
  std::vector<Outcome> outcomes(jobs.size());
  // Each may take a gigabyte. A GPU may admit only one process, and an import alone can claim it.
  parallel_for(jobs.size(), gpu ? 1 : std::min(session.threads, 4U), [&](size_t i) {
    session.reporter.debug(fmt::format("Trying the libraries of {}", jobs[i].first->name));
    outcomes[i] = room.run(embedded::try_libraries_py, jobs[i].second, std::chrono::minutes(10));
  });
  for (size_t i = 0; i < jobs.size(); ++i) {
    for (const std::string& line : lines(outcomes[i].out)) {
      if (line.starts_with("untried: ")) {
        session.reporter.warn(after(line, " "));
      } else {
        trials.tried.push_back(line);
      }
    }
    if (outcomes[i].ok()) continue;
    const Finding failure = failure_of_libraries(*jobs[i].first, outcomes[i]);
    std::erase_if(trials.findings, [&](const Finding& earlier) {
      return failure.is_broken() && earlier.package == failure.package && !earlier.is_broken();
    });
    trials.findings.push_back(failure);
    // The other failures would only repeat torch's.
    if (jobs[i].first == torch) break;
  }
}

void try_libraries_of_pins(Session& session, const ImportTrial& trial, const Host& host,
                           const LockedRow& row, Trials& trials) {
  BinaryCheck check(session.store, session.threads, trial.environment.platlib, {});
  Strings pins;
  for (const Distribution& distribution : trial.installed) {
    if (find_named(trial.installed, distribution.name) != &distribution) continue;
    const LockedPackage* package = find_named(row.packages, distribution.name);
    if (package == nullptr) {
      check.add_outsider(distribution);
    } else if (package->runs_in_place()) {
      check.add_examined(distribution);
    } else {
      check.add(row, *package, distribution);
      if (package->pinned()) pins.push_back(package->name);
    }
  }
  Host where = host;
  where.gpu = host.gpu.part_for(row.key.backend);
  try_libraries(session, trial, where, check, pins, trials);
  try_compiler(session, trial.environment, where.gpu, check, trials);
}

void run_test_command(const std::string& command, const Environment& environment,
                      const fs::path& folder, Session& session) {
  Reporter& reporter = session.reporter;
  reporter.info(fmt::format("Running {}", command));
  const Inside inside =
      Inside::of(environment, {"/bin/sh", "-c", command}, session.cache, reporter);
  const Outcome outcome =
      run({.arguments = inside.words,
           .variables = inside.variables,
           .folder = folder,
           .on_output = [&](std::string_view chunk) { reporter.debug(trim(chunk)); }});
  if (outcome.ok()) return;
  throw Error(Code::incompatible,
              fmt::format("the test `{}` failed (exit status {})\n\n{}", command, outcome.status,
                          indent(last_lines(outcome.out + outcome.err, 30))),
              "mend what it reports, or change `test` in [check]; --verbose shows all its output");
}

}  // namespace provision
