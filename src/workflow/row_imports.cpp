#include "workflow/row_imports.h"

#include "check/launch.h"
#include "check/remedy.h"
#include "sync/tryout.h"
#include "util/hash.h"

namespace provision {
namespace {

/// The project's own code may be in the middle of an edit, so only `--test` imports it. What it
/// requires counts as required by name.
CheckPolicy policy_for_imports(const SyncPlan& plan, bool is_test) {
  CheckPolicy policy = plan.options.check;
  for (const std::string& name : plan.row.editable_names()) {
    append(policy.required, find_named(plan.row.packages, name)->needs);
  }
  for (const std::string& name : plan.row.editable_names()) {
    std::erase(policy.required, name);
    if (is_test) policy.required.push_back(name);
  }
  policy.strict = policy.strict || is_test;
  return policy;
}

/// Names the set of files, the interpreter, and whatever else an import may depend on.
std::string trial_digest(const Applying& applying, const SyncPlan& plan,
                         const std::string& checked) {
  const Python& python = plan.environment.python;
  std::string text =
      fmt::format("{} {} {} {}", checked, python.executable.string(), python.full_version,
                  has_real_gpu(applying.workspace.session.settings, applying.selector.host));
  for (const auto& [name, value] : plan.environment.variables)
    text += fmt::format(" {}={}", name, value);
  return sha256_of(text);
}

/// What else a result depends on, unless every import has passed.
std::string conditions_of(const SyncPlan& plan, const Settings& settings) {
  std::string text = fmt::format("{} {}", plan.row.digest, settings.import_timeout.count());
  for (const auto& [name, value] : all_variables()) text += " " + name;
  return sha256_of(text);
}

std::optional<ImportingVersions> search_versions(const Applying& applying, const Attempt& attempt,
                                                 const SyncPlan& plan, const ImportTrial& trial,
                                                 const Findings& findings) {
  Workspace& workspace = applying.workspace;
  Reporter& reporter = workspace.session.reporter;
  Tryout tryout(workspace.builder.sync_services(), trial, [&](const LockedRow& row) {
    LockedRow arriving = row.with_groups(plan.options.groups, plan.options.projects)
                             .for_gpus(applying.selector.host.gpu.archs());
    std::erase_if(arriving.packages, [&](const LockedPackage& package) {
      const LockedPackage* present = find_named(plan.row.packages, package.name);
      return present != nullptr && present->digest_for_limits() == package.digest_for_limits();
    });
    return arriving;
  });
  const auto releases = [&](const LockedRow& row, const LockedPackage& package) {
    if (package.pinned() || !package.origin.is_index()) return std::vector<Release>{};
    return workspace.index_client.releases(
        package.origin.index(), package.name,
        {{row.key.python, row.key.platform, applying.selector.host.glibc},
         applying.options.lock.cooling_off(workspace.project.manifest)});
  };
  const auto solve = [&](const Limits& limits, const Requirements& exact) {
    return applying.queue.row_within(attempt, limits, exact);
  };
  const Requirements stated =
      workspace.project.stated_versions(attempt.candidate.row.requirements, plan.row.key);
  ImportSearchServices services{
      .releases = releases, .stated = stated, .solve = solve, .reporter = reporter};
  tryout.serve(services);
  return find_importing_versions(attempt.row(), findings, services);
}

/// False if a search was cut short.
bool look_for_versions(const Applying& applying, const Attempt& attempt, const SyncPlan& plan,
                       const ImportTrial& trial, const Findings& findings, RowVerdict& verdict) {
  const auto is_worth_it = [&](const Finding& finding) {
    return remedy_for(finding).kind == Remedy::Kind::versions &&
           (finding.is_broken() || !attempt.is_searched);
  };
  if (std::ranges::none_of(findings, is_worth_it)) return true;
  if (!applying.queue.may_try_versions(attempt)) {
    if (verdict.refusal && !attempt.is_final)
      verdict.refusal = verdict.refusal->with_hint(
          "a plain `provision apply` tries other versions; or " + verdict.refusal->hint());
    return true;
  }
  Reporter& reporter = applying.workspace.session.reporter;
  try {
    if (auto found = search_versions(applying, attempt, plan, trial, findings)) {
      verdict.limits = found->limits;
      verdict.moved = std::move(found->row);
    } else {
      reporter.info("No other versions were found to import");
    }
  } catch (const Error& error) {
    // What could be installed is not given up.
    if (verdict.refusal || !cuts_search_short(error)) throw;
    reporter.info(fmt::format("No other versions are tried: {}", error.what()));
    return false;
  }
  return true;
}

}  // namespace

std::string why_no_imports(const ApplyOptions& options, const Project& project) {
  if (options.dry_run) return "--dry-run";
  if (options.no_import) return "--no-import";
  if (options.test) return "";
  if (options.locked) return "--locked";
  if (options.frozen) return project.is_sealed_bundle() ? "the bundle's fixed lock" : "--frozen";
  return project.manifest.check.imports ? "" : "`import = false`";
}

RowImports RowImports::of(const Applying& applying, const Attempt& attempt, const SyncPlan& plan,
                          const std::string& checked, const Json& known) {
  Session& session = applying.workspace.session;
  const Host& host = applying.selector.host;
  const bool is_test = applying.options.test;
  const std::string digest = trial_digest(applying, plan, checked);
  const std::string conditions = conditions_of(plan, session.settings);
  const Json earlier = parse_json(session.cache.recall("imports", digest).value_or(""));
  const bool still_holds = includes(Strings{"any", conditions}, text_of(earlier, "conditions"));
  if (still_holds && !is_test && !plan.options.reinstall) {
    return {strings_of(earlier, "tried"), strings_of(earlier, "imported"),
            strings_of(earlier, "not_imported"), member(earlier, "findings")};
  }

  const CheckPolicy policy = policy_for_imports(plan, is_test);
  const ImportTrial trial =
      trial_of_row(session, plan.environment, host, plan.row, policy.required, policy.skipped);
  Trials trials = trial.of_all(session);
  if (is_test) try_libraries_of_pins(session, trial, host, plan.row, trials);
  const Findings news = without_repeats(trials.findings, known);
  RowImports imports{trials.tried, trials.imported, trials.not_imported, findings_json(news)};
  const bool may_differ_by_cuda = std::ranges::any_of(
      trials.findings, [](const Finding& finding) { return remedy_for(finding).depends_on_cuda; });
  RowVerdict& verdict = imports.verdict;
  verdict.findings = news;
  verdict.refusal =
      refusal_of(trials, [&](const Finding& finding) { return policy.refuses(finding, plan.row); });
  verdict.rules_out_family = verdict.refusal && !may_differ_by_cuda;
  const bool is_searched =
      look_for_versions(applying, attempt, plan, trial, trials.findings, verdict);

  // A failure that no search has had its turn at is not settled yet.
  const bool is_settled = std::ranges::all_of(trials.findings, &Finding::is_note) ||
                          (applying.selector.order.may_lock() && is_searched && !verdict.moved &&
                           std::ranges::none_of(trials.findings, &Finding::is_broken));
  if (is_settled && !is_test) {
    session.cache.remember(
        "imports", digest,
        dump_json({{"tried", imports.tried},
                   {"imported", imports.imported},
                   {"not_imported", imports.not_imported},
                   {"findings", imports.findings},
                   {"conditions", trials.findings.empty() ? "any" : conditions}}));
  }
  return imports;
}

}  // namespace provision
