#include "check/launch.h"

#include "binary/finding_text.h"
#include "binary/verdict.h"
#include "check/policy.h"
#include "embedded/try_imports.py.h"
#include "session/inside.h"
#include "spec/libraries.h"
#include "util/process.h"

namespace provision {
namespace {

/// A GPU named by a flag or a file is not there to launch on.
bool has_real_gpu(const Settings& settings, const Host& host) {
  return !host.gpu.gpus.empty() && settings.gpus.empty() && settings.host_file.empty();
}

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

Finding failure_of_trial(const std::string& package, const Outcome& outcome) {
  using Of = cause::Failure::Of;
  // try_imports.py ends with this when the driver loads none of the kernels.
  constexpr int no_kernels_status = 86;
  if (outcome.status == no_kernels_status)
    return {package, "",
            cause::Failure{Of::kernels, last_lines(trim(outcome.err), 1),
                           "use a build for this GPU and driver"}};
  const std::string ending =
      outcome.timed_out ? "it did not end" : fmt::format("exit status {}", outcome.status);
  return {
      package, "",
      cause::Failure{Of::import, fmt::format("{}\n{}", ending, indent(last_lines(outcome.err, 12))),
                     "add the package that it misses, or use another build"}};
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

std::optional<Error> Trials::failure() const {
  if (findings.empty()) return std::nullopt;
  const Error error(Code::incompatible, join(messages_of(findings, &Finding::is_broken), "\n\n"),
                    fix_of(findings[0]));
  return error.with_details(dump_json({{"findings", findings_json(findings)}, {"tried", tried}}));
}

Trials try_packages(Session& session, const Environment& environment, const Host& host,
                    BinaryCheck& check, const TrialRequest& request) {
  const CheckHost check_host = check_host_of(environment, host);
  const Findings foreseen = check.run(check_host);
  const CheckedPackage* torch = find_named(check.packages(), "torch");
  const bool gpu = has_real_gpu(session.settings, host);

  std::vector<std::pair<std::string, Json>> jobs;
  if (torch != nullptr)
    jobs.emplace_back("torch",
                      Json{{"modules", {"torch"}}, {"exercise_torch", true}, {"gpu", gpu}});
  for (const CheckedPackage& package : check.packages()) {
    const bool thorough = includes(request.thoroughly, package.name);
    if (&package == torch || !(thorough || includes(request.packages, package.name))) continue;
    Strings modules = principal_modules(package);
    // People import torch first, and extensions count on that.
    if (torch != nullptr && (package.pinned || package.binaries.links_torch()))
      modules.insert(modules.begin(), "torch");
    Json job{{"package", package.name}, {"modules", modules}};
    if (thorough)
      job["libraries"] = libraries_to_load(package, check.packages(), check_host, foreseen);
    if (thorough && gpu) job["kernels"] = kernels_to_load(package, host.gpu);
    jobs.emplace_back(package.name, job);
  }

  std::vector<Outcome> outcomes(jobs.size());
  // Each may take a gigabyte. A GPU may admit only one process, and an import alone can claim it.
  parallel_for(jobs.size(), gpu ? 1 : std::min(session.threads, 4U), [&](size_t i) {
    session.reporter.debug(fmt::format("Trying {}", jobs[i].first));
    outcomes[i] = run({.arguments = {environment.executable, "-B", "-c", embedded::try_imports_py,
                                     dump_json(jobs[i].second, -1)},
                       .variables = environment.activated(),
                       .timeout = std::chrono::minutes(10)});
  });
  Trials trials;
  for (size_t i = 0; i < jobs.size(); ++i) {
    for (const std::string& line : lines(outcomes[i].out)) {
      if (line.starts_with("provision: ")) add_unique(trials.tried, after(line, " "));
      if (line.starts_with("provision-untried: ")) session.reporter.warn(after(line, " "));
    }
    if (outcomes[i].ok()) continue;
    trials.findings.push_back(failure_of_trial(jobs[i].first, outcomes[i]));
    // The other failures would only repeat torch's.
    if (jobs[i].first == "torch") break;
  }
  return trials;
}

Trials try_row(Session& session, const Environment& environment, const Host& host,
               const LockedRow& row, const Strings& required, const Strings& skipped) {
  // The environment may just have been made to see the image's packages.
  const Environment current =
      environment.kind == Environment::Kind::venv
          ? Environment::venv(environment.prefix, environment.python).with(environment.variables)
          : environment;
  std::vector<Distribution> installed = Inventory::of(current).distributions;
  append(installed, list_distributions(current.inherited));
  if (const auto torch = find_torch(current.visible_sites()))
    installed.push_back({"torch", torch->version, torch->site});

  BinaryCheck check(session.store, session.threads, current.platlib, {});
  TrialRequest request;
  for (const Distribution& distribution : installed) {
    if (find_named(installed, distribution.name) != &distribution) continue;
    const LockedPackage* package = find_named(row.packages, distribution.name);
    if (package == nullptr) {
      check.add_outsider(distribution);
      continue;
    }
    const bool editable = package->kind == LockedPackage::Kind::editable;
    if (editable) {
      check.add_examined(distribution);
    } else {
      check.add(row, *package, distribution);
    }
    if (includes(skipped, package->name)) continue;
    if (package->pinned()) request.thoroughly.push_back(package->name);
    if (editable || includes(required, package->name)) request.packages.push_back(package->name);
  }
  Host where = host;
  if (row.key.backend.excludes_cuda()) where.gpu = {};
  return try_packages(session, current, where, check, request);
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
