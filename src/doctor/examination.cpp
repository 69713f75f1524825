#include "doctor/examination.h"

#include "check/launch.h"
#include "check/policy.h"
#include "check/surroundings.h"
#include "doctor/package_checks.h"
#include "install/found_files.h"
#include "session/probe.h"
#include "session/python_choice.h"

namespace provision {
namespace {

using Of = cause::Failure::Of;

Finding finding_of(const std::string& subject, Of of, const Error& error) {
  return {subject, "", cause::Failure{of, error.what(), error.hint()}};
}

/// The environment that this interpreter starts in.
Environment environment_of(const fs::path& program, const Python& python) {
  const fs::path venv = venv_of(absolute_path(program));
  return venv.empty() ? Environment::of_interpreter(python) : Environment::venv(venv, python);
}

/// What is left of an environment whose Python does not run. Nothing if it has no site-packages.
std::optional<Environment> remains_at(const fs::path& prefix) {
  for (const std::string& name : list_folder(prefix / "lib")) {
    const PythonVersion version = PythonVersion::of(after(name, "python"));
    if (!version.empty() && is_folder(prefix / "lib" / name / "site-packages"))
      return Environment::venv(prefix, {.version = version});
  }
  return std::nullopt;
}

Environment find_environment(Session& session, const Location& manifest, Examination& examination) {
  const Settings& settings = session.settings;
  const bool by_python = !settings.python.empty() && settings.env.empty() && !settings.system;
  const bool by_path = by_python && !PythonVersion::parse(settings.python);
  try {
    if (!by_python) {
      const Destination destination(session, manifest, Destination::Access::look, Prefer::active);
      if (destination.environment() || !settings.env.empty())
        return destination.require(Code::usage);
    }
    const fs::path program =
        by_python ? find_program(expand_home(settings.python)) : program_in_use(session);
    const auto python = by_python ? named_python(session) : system_python(session);
    if (!python)
      throw Error(Code::usage, "there is no such Python to examine",
                  "name one with --python, or an environment with --env");
    return by_python && !by_path ? Environment::of_interpreter(*python)
                                 : environment_of(program, *python);
  } catch (const Error& error) {
    const fs::path prefix =
        by_path ? absolute_path(expand_home(settings.python)).parent_path().parent_path()
                : choose_prefix(settings, manifest, Prefer::active).path;
    const auto remains =
        settings.system || (by_python && !by_path) ? std::nullopt : remains_at(prefix);
    if (!remains) throw;
    examination.findings.push_back(finding_of("python", Of::python, error));
    examination.python_works = false;
    return *remains;
  }
}

Host find_host(Session& session, Examination& examination) {
  const Python& python = examination.environment.python;
  Host host{.platform = this_machine(),
            .glibc = python.glibc,
            .fixed_python = python.version,
            .pythons = {python.version}};
  try {
    probe_hardware(session, host, examination.python_works ? python.executable : "");
  } catch (const Error& error) {
    if (error.code() != Code::failure) throw;
    examination.findings.push_back(finding_of("driver", Of::driver, error));
  }
  return host;
}

/// Those that no other requires, and those that pip was asked for by name.
Strings there_for_their_own_sake(const std::vector<Distribution>& installed, const Host& host) {
  const MarkerValues markers = marker_values(host.fixed_python, host.platform);
  std::set<std::string> needed;
  for (const Distribution& distribution : installed) {
    for (const Requirement& requirement : distribution.metadata().requirements) {
      if (requirement.applies(markers)) needed.insert(requirement.name);
    }
  }
  Strings names;
  for (const Distribution* distribution : in_effect(installed)) {
    const bool was_requested = trim(distribution->info_file("INSTALLER")) == "pip" &&
                               is_file(distribution->site / distribution->info / "REQUESTED");
    if (was_requested || !needed.contains(distribution->name)) names.push_back(distribution->name);
  }
  return names;
}

/// Whether an import has only run into what another finding has shown already.
bool is_explained_by(const Finding& known, const Finding& finding) {
  const auto* failure = std::get_if<cause::ImportFailed>(&finding.cause);
  return known.is_broken() && failure != nullptr &&
         (known.package == failure->callers.at(0) || known.package == failure->importer ||
          known.package == failure->provider);
}

void put_gravest_first(Findings& findings) {
  std::ranges::stable_sort(findings, {}, &Finding::severity);
}

/// provision leaves a requirement of its own packages unmet only where the manifest says so, with
/// `overrides`, `without` or `deps = false`. That holds until another tool touches either side.
void excuse_what_was_meant(Findings& findings, const Environment& environment) {
  const auto may_be_meant = [](const Finding& finding) {
    return finding.is<cause::UnmetRequirement>() && !finding.is_broken();
  };
  if (std::ranges::none_of(findings, may_be_meant)) return;
  const Inventory inventory = Inventory::of(environment);
  for (Finding& finding : findings) {
    const Distribution* dependent = find_named(inventory.distributions, finding.package);
    if (!may_be_meant(finding) || dependent == nullptr || !dependent->is_ours()) continue;
    const std::string& name = std::get<cause::UnmetRequirement>(finding.cause).name;
    const Distribution* other = find_named(inventory.distributions, name);
    if (other == nullptr ? !includes(inventory.orphaned_receipts, name)
                         : other->receipt.has_value())
      finding.severity = Finding::Severity::note;
  }
}

}  // namespace

Environment Examination::subject(Session& session, const Location& manifest) {
  Examination unused;
  return find_environment(session, manifest, unused);
}

Examination Examination::of(Session& session, const Location& manifest, Depth depth,
                            const Strings& skipped) {
  Examination examination;
  Environment& environment = examination.environment;
  environment = find_environment(session, manifest, examination);
  if (is_allowed(State::path(environment), Use::read))
    environment.variables = State::of(environment).variables;
  Findings& findings = examination.findings;
  try {
    if (examination.python_works && depth != Depth::read) require_startup(environment);
  } catch (const Error& error) {
    findings.push_back(finding_of("python", Of::python, error));
    examination.python_works = false;
  }
  Host& host = examination.host = find_host(session, examination);

  // `pip install --user` makes the user's site-packages a part of the environment.
  const Surroundings surroundings = Surroundings::of(environment);
  std::vector<fs::path> sites;
  for (const Surroundings::Folder& folder : surroundings.earlier_folders)
    sites.push_back(folder.path);
  for (const fs::path& site : environment.visible_sites()) add_unique(sites, site);
  for (const fs::path& site : environment.visible_sites()) {
    for (const fs::path& folder : linked_folders(site)) add_unique(sites, folder);
  }
  std::vector<Distribution>& installed = examination.installed = list_installed(sites);
  host.torch = find_torch(sites);
  // An image's torch may have been copied in with no metadata.
  if (host.torch && find_named(installed, "torch") == nullptr)
    installed.push_back({"torch", host.torch->version, host.torch->site});

  BinaryCheck check(session.store, session.threads, environment.platlib, skipped);
  for (const Distribution* distribution : in_effect(installed)) check.add_examined(*distribution);
  const CheckHost check_host = check_host_of(environment, host);
  append(findings,
         check_packages(installed, check.packages(), host, environment.python, check_host));
  excuse_what_was_meant(findings, environment);
  append(findings, check.run(check_host));
  append(findings, surroundings.findings(check.packages(), host.gpu));
  examination.may_compile =
      std::ranges::none_of(findings, &Finding::is<cause::CannotCompile>) &&
      surroundings.compilers.are_needed_by(check.packages(), host.gpu.cuda_part());
  // `apply` only warns of it, since the packages are the right ones all the same.
  for (Finding& finding : findings) {
    const auto* closed = std::get_if<cause::GpuOutOfReach>(&finding.cause);
    if (closed != nullptr && closed->obstacle.is_denied)
      finding.severity = Finding::Severity::broken;
  }
  append(findings, hidden_copies(installed, surroundings));

  std::erase_if(findings,
                [&](const Finding& finding) { return includes(skipped, finding.package); });
  put_gravest_first(findings);
  return examination;
}

void Examination::take_terms(const ImportTerms& stated) {
  terms = stated;
  std::erase_if(findings, [&](const Finding& finding) {
    const auto* unused = std::get_if<cause::GpuUnused>(&finding.cause);
    return unused != nullptr && unused->why == cause::GpuUnused::Why::no_gpu_package &&
           includes(terms.stated_flavours, unused->library);
  });
}

ImportTrial Examination::import_trial(const Session& session, const Strings& skipped) const {
  ImportTrial trial{.environment = environment,
                    .installed = installed,
                    .packages = there_for_their_own_sake(installed, host),
                    .skipped = skipped,
                    .has_gpu = has_real_gpu(session.settings, host)};
  append(trial.packages, terms.required);
  append(trial.skipped, terms.skipped);
  return trial;
}

void Examination::run_packages(Session& session, Depth depth, const Strings& skipped) {
  if (depth == Depth::read || !python_works) return;
  ImportTrial trial = import_trial(session, skipped);
  BinaryCheck check(session.store, session.threads, environment.platlib, skipped);
  Strings with_operators;
  if (depth == Depth::libraries || may_compile) {
    for (const Distribution* distribution : in_effect(installed)) check.add_examined(*distribution);
  }
  if (depth == Depth::libraries) {
    for (const CheckedPackage& package : check.packages()) {
      if (package.binaries.links_torch()) with_operators.push_back(package.name);
    }
    append(trial.packages, with_operators);
  }
  trials = trial.of_all(session);
  if (depth == Depth::libraries) try_libraries(session, trial, host, check, with_operators, trials);
  if (may_compile) try_compiler(session, environment, host.gpu, check, trials);
  append(findings, those(without_repeats(trials.findings, findings_json(findings)),
                         [&](const Finding& finding) {
                           return std::ranges::none_of(findings, [&](const Finding& known) {
                             return is_explained_by(known, finding);
                           });
                         }));
  put_gravest_first(findings);
}

}  // namespace provision
