#include "check/trial_room.h"

#include "embedded/provision_failure.py.h"
#include "embedded/provision_guard.py.h"
#include "net/secrets.h"
#include "spec/packages.h"

namespace provision {
namespace {

Variables variables_in(const fs::path& scratch, const TrialRoom& room) {
  Variables variables = room.environment.activated();
  remove_secrets(variables);
  std::erase_if(variables, [](const auto& entry) {
    return lower(entry.first).ends_with("_proxy") || names_own_folder(entry.first);
  });
  // The user's site-packages stays where it is, although the home folder moves.
  variables.try_emplace("PYTHONUSERBASE", home_folder() / ".local");
  variables["HOME"] = variables["TMPDIR"] = variables["PWD"] = scratch;
  variables["PYTHONDONTWRITEBYTECODE"] = "1";
  // A relative entry means the user's folder, and not the scratch one.
  Strings path = room.layer.empty() ? Strings{} : Strings{room.layer};
  for (const std::string& entry : words(room.environment.variable("PYTHONPATH"), ":"))
    path.push_back(absolute_path(entry));
  if (!path.empty()) variables["PYTHONPATH"] = join(path, ":");
  variables.erase("PYTHONSAFEPATH");
  return variables;
}

}  // namespace

Strings TrialRoom::withheld_variables() const {
  Strings names;
  for (const auto& [name, value] : environment.activated()) {
    if (is_secret(name, value)) names.push_back(name);
  }
  return names;
}

TempDir TrialRoom::scratch() const {
  const bool may_use_cache = is_allowed(nearest_existing(cache.path("tmp")), Use::write);
  return may_use_cache ? cache.scratch() : TempDir(fs::temp_directory_path());
}

Outcome TrialRoom::run(const char* script, const Json& job, std::chrono::seconds timeout,
                       const ChunkSink& on_output) const {
  const TempDir scratch = this->scratch();
  const fs::path code = scratch.path() / "provision";
  make_folders(code);
  File::create(code / "provision_guard.py").write(embedded::provision_guard_py);
  File::create(code / "provision_failure.py").write(embedded::provision_failure_py);
  File::create(code / "provision_trial.py").write(script);
  File::create(scratch.path() / "job.json").write(dump_json(job, -1));
  File::create(scratch.path() / "records");
  Outcome outcome =
      provision::run({.arguments = {environment.executable, "-S", code / "provision_trial.py"},
                      .variables = variables_in(scratch.path(), *this),
                      .folder = scratch.path(),
                      .timeout = timeout,
                      .on_output = on_output,
                      .ends_its_children = true});
  outcome.out = read_if_present(scratch.path() / "records").value_or("");
  return outcome;
}

}  // namespace provision
