#include "session/which_environment.h"

#include "install/inventory.h"
#include "project/lock.h"
#include "util/environ.h"

namespace provision {
namespace {

bool is_conda_base(const fs::path& prefix) {
  const auto names_it = [&](const char* name) {
    return !variable(name).empty() && absolute_path(variable(name)) == prefix;
  };
  return is_allowed(prefix / "condabin", Use::see) || names_it("MAMBA_ROOT_PREFIX") ||
         (names_it("CONDA_PREFIX") && variable("CONDA_DEFAULT_ENV") == "base");
}

bool is_at_or_above(const fs::path& folder, const fs::path& inner) {
  return (real_path(inner) / "").native().starts_with((real_path(folder) / "").native());
}

/// For an environment whose state names no manifest, as that of 0.2.0 does not.
bool holds_more_than_the_lock(const fs::path& prefix, const Location& manifest) {
  if (manifest.is_remote() || !is_allowed(State::path({.prefix = prefix}), Use::read)) return false;
  const std::string text = read_if_present(manifest.lock_path()).value_or("");
  const Lock lock = text.empty() ? Lock{} : Lock::parse(text, manifest.lock_name());
  return std::ranges::any_of(Receipt::headers_in({.prefix = prefix}), [&](const auto& entry) {
    const auto has_it = [&](const LockedRow& row) {
      return find_named(row.packages, entry.first) != nullptr;
    };
    return !entry.second.adopted && std::ranges::none_of(lock.rows, has_it);
  });
}

/// The other project that an environment belongs to; empty if there is none.
std::string other_owner(const fs::path& prefix, const Location& manifest) {
  const std::string mark = State::manifest_of(prefix);
  if (looks_like_url(mark)) return mark == owner_mark(manifest, prefix) ? "" : mark;

  const auto is_ours = [&](const fs::path& folder) {
    return is_allowed(folder, Use::see) && is_same_file(folder, manifest.folder);
  };
  // A manifest that is gone may only have moved.
  if (const fs::path applied = absolute_path(prefix / mark); !mark.empty())
    return is_ours(applied.parent_path()) ? "" : applied.string();
  const fs::path beside = prefix.parent_path();
  if (is_ours(beside)) return "";
  if (is_allowed(beside / "wheels.toml", Use::see)) return beside / "wheels.toml";
  for (const char* name : {"pyproject.toml", "setup.py", "requirements.txt"}) {
    // A manifest in a folder of a Python project is for that project's venv.
    if (is_allowed(beside / name, Use::see) && !is_at_or_above(beside, manifest.folder))
      return beside / name;
  }
  return holds_more_than_the_lock(prefix, manifest) ? "another manifest" : "";
}

/// Empty if the active environment may be used.
std::string reason_to_pass_over(const fs::path& active, const Location& manifest) {
  const fs::path own = manifest.folder / ".venv";
  if (path_exists(own) && !is_file(own)) return "this project has a .venv";
  if (is_conda_base(active)) return "it is conda's base";
  const std::string owner = other_owner(active, manifest);
  return owner.empty() ? "" : fmt::format("it belongs to {}", owner);
}

}  // namespace

Prefer preference_at(const Location& manifest) {
  return manifest.is_remote() || path_exists(manifest.path()) ? Prefer::projects_own
                                                              : Prefer::active;
}

ChosenPrefix choose_prefix(const Settings& settings, const Location& manifest, Prefer prefer) {
  if (!settings.env.empty()) return {absolute_path(settings.env)};
  const fs::path own = absolute_path(manifest.folder / ".venv");
  const std::string stated = first_variable({"VIRTUAL_ENV", "CONDA_PREFIX"});
  if (stated.empty()) return {own};
  const fs::path active = absolute_path(stated);
  if (settings.active || prefer == Prefer::active) return {active};
  if (active == own || (is_allowed(active, Use::see) && is_same_file(active, own))) return {active};

  const std::string reason = reason_to_pass_over(active, manifest);
  if (reason.empty()) return {active};
  return {own, fmt::format("the active environment {} is passed over, since {}; --active takes it",
                           active.string(), reason)};
}

std::string owner_mark(const Location& manifest, const fs::path& prefix) {
  if (manifest.is_remote()) return manifest.url.stored();
  if (prefix.parent_path() == manifest.folder) return ".." / manifest.path().filename();
  return manifest.path();
}

Location applied_manifest(const Environment& environment, const Location& nearest) {
  const std::string mark = State::of(environment).manifest;
  if (looks_like_url(mark)) return Location::of(mark);
  const fs::path applied =
      absolute_path(environment.prefix / (mark.empty() ? "../wheels.toml" : mark));
  return is_allowed(applied, Use::see) ? Location::of(applied) : nearest;
}

}  // namespace provision
