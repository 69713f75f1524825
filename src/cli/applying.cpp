#include "cli/applying.h"

#include "check/row_verdict.h"
#include "cli/changes.h"
#include "cli/options.h"
#include "cli/output.h"

namespace provision {
namespace {

std::string summary_of(const Applied& applied, const ApplyOptions& options, double seconds) {
  const bool dry_run = options.dry_run;
  std::string text;
  Strings counts;
  const auto count = [&](const char* done, const char* planned, const Strings& names) {
    if (!names.empty())
      counts.push_back(
          fmt::format("{} {}", dry_run ? planned : done, counted(names.size(), "package")));
  };
  count("Installed", "Would install", applied.installed);
  count("Adopted", "Would adopt", applied.adopted);
  count("Removed", "Would remove", applied.removed);
  if (!counts.empty())
    text = fmt::format("{}:\n{}", join(counts, ". "), format_changes(applied.changes));
  const std::string prefix = applied.environment.prefix.string();
  if (applied.changes_variables)
    text += fmt::format("{} the variables that activation sets\n",
                        dry_run ? "Would change" : "Changed");
  if (text.empty()) text = "Nothing to do\n";
  if (!applied.unread.empty()) text += describe_unread(applied.unread) + "\n";
  for (const std::string& line : options.test ? applied.tried : Strings{})
    text += fmt::format("ok: {}\n", line);
  if (dry_run) return text + fmt::format("The row is {}, for {}\n", applied.row, prefix);
  text += fmt::format("{} holds {} ({}, {:.1f} s)\n", prefix, applied.row,
                      counted(applied.packages, "package"), seconds);
  if (const std::string command = applied.environment.activation(); !command.empty())
    text += fmt::format("Activate it with: {}\n", command);
  return text + describe_imports(applied.imported, applied.not_imported, applied.why_no_imports);
}

std::string changed_file(const Json& edited, const Location& location) {
  const Json& changes = member(edited, "changes");
  if (changes.empty()) return location.lock_name();
  const std::string own = text_of(changes.back(), "file");
  return own.empty() ? location.name : own;
}

/// Writes `--allow-pth` into the manifest, unless that is not this user's to change.
void keep_consent(Session& session, const Location& location) {
  if (session.settings.allowed_pth.empty()) return;
  const Project project = Project::load(location, session.http);
  if (location.is_remote() || !is_allowed(location.path(), Use::write) ||
      project.is_sealed_bundle()) {
    session.reporter.note(
        fmt::format("--allow-pth holds only for this run, since {} is not changed", location.name));
    return;
  }
  const Strings locked = project.lock.package_names();
  Strings allowed;
  for (const std::string& entry : session.settings.allowed_pth) {
    const std::string name = normalize_name(before(entry, "/"));
    if (includes(locked, name)) {
      allowed.push_back(entry);
    } else {
      session.reporter.warn(fmt::format("--allow-pth names {}, which is in no row{}", name,
                                        did_you_mean(name, locked)));
    }
  }
  if (allowed.empty()) return;
  edit_manifest(
      location.path(), location.name,
      [&](ManifestEditor& editor) { editor.add_to_list("allow-pth", allowed); }, session.reporter);
  session.reporter.info(fmt::format("{} has that in `allow-pth` now", location.name));
}

}  // namespace

Options options_of_installing() {
  return Options{
             flag("exact", "Also remove packages that are not in the row"),
             flag("require-gpu", "Fail if no GPU is visible"),
             flag("test", "Load the packages and run the manifest's test; roll back if that fails"),
             flag("no-import", "Do not import the packages, nor run anything of theirs"),
             import_timeout_option(),
             flag("flush", "Wait until a new environment is on the disk, as before a snapshot"),
             flag("break-system-packages", "Install into an externally managed Python")} +
         bytecode_options() + install_options();
}

ApplyOptions apply_options_from(const Arguments& arguments) {
  InstallOptions install = install_options_from(arguments);
  install.bytecode = bytecode_from(arguments);
  if (arguments.flag("flush")) install.flush = CommitOptions::Flush::now;
  return {.require_gpu = arguments.flag("require-gpu"),
          .break_system_packages = arguments.flag("break-system-packages"),
          .test = arguments.flag("test"),
          .no_import = arguments.flag("no-import"),
          .groups = group_choice_from(arguments),
          .install = install};
}

Result apply_and_report(Session& session, const Location& location, const ApplyOptions& options) {
  const auto start = Reporter::Clock::now();
  const Applied applied = apply(session, location, options);
  if (!options.dry_run) keep_consent(session, location);
  const Environment& environment = applied.environment;
  return {{{"row", applied.row},
           {"key", applied.key.str()},
           {"installed", applied.installed},
           {"repaired", applied.repaired},
           {"adopted", applied.adopted},
           {"removed", applied.removed},
           {"versions", changes_json(applied.changes)},
           {"built", Json::array()},
           {"downloaded_bytes", session.store.downloaded_bytes()},
           {"env", environment.prefix.string()},
           {"python", environment.executable.string()},
           {"activate", text_or_null(environment.activation())},
           {"lock_written", applied.lock_written},
           {"dry_run", options.dry_run},
           {"findings", applied.findings},
           {"unread", applied.unread},
           {"tried", applied.tried},
           {"imported", applied.imported}},
          summary_of(applied, options,
                     std::chrono::duration<double>(Reporter::Clock::now() - start).count()),
          {},
          !options.dry_run};
}

Options options_to_apply_afterwards() {
  return Options{flag("apply", "Apply the manifest afterwards")} + options_of_installing();
}

Result apply_afterwards(Result edited, const Arguments& arguments, Session& session,
                        const Location& location) {
  if (!arguments.flag("apply")) return edited;
  // Who built each wheel is told before it is installed.
  if (!edited.text.empty()) session.reporter.info(trim(edited.text));
  edited.text.clear();
  try {
    ApplyOptions options = apply_options_from(arguments);
    options.keeps_projects = true;
    Result applied = apply_and_report(session, location, options);
    applied.json.update(edited.json);
    return applied;
  } catch (const Error& error) {
    edited.failure =
        error.with_hint(fmt::format("{}; {} has been changed, so go on with `provision apply`",
                                    error.hint(), changed_file(edited.json, location)));
    return edited;
  }
}

}  // namespace provision
