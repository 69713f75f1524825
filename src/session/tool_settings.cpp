#include "session/tool_settings.h"

#include "spec/name.h"
#include "util/environ.h"
#include "util/error.h"
#include "util/ini.h"
#include "util/text_file.h"
#include "util/toml.h"

namespace provision {
namespace {

/// A file in a folder that is closed to this user, such as another's home, is not this user's
/// setting.
std::string read_settings(const fs::path& path) {
  if (!is_allowed(path, Use::see) || is_folder(path)) return "";
  return decode_text(read_file(path), path.string());
}

Toml read_toml_settings(const fs::path& path) {
  return parse_toml(read_settings(path), path.string());
}

std::string value_in_pip_file(const fs::path& path, std::string_view key) {
  std::string value;
  for (const IniEntry& entry : parse_ini(read_settings(path))) {
    const bool applies = entry.section == "install" || (entry.section == "global" && value.empty());
    if (applies && replace_all(entry.key, "_", "-") == key) value = trim(entry.value);
  }
  return value;
}

void add_system_files(const char* name, std::vector<fs::path>& files) {
  for (const std::string& folder : words(variable("XDG_CONFIG_DIRS") + ":/etc/xdg", ":"))
    add_unique(files, fs::path(folder) / name);
}

/// The most important first.
std::vector<fs::path> uv_files() {
  if (!variable("UV_NO_CONFIG").empty()) return {};
  std::vector<fs::path> files{variable("UV_CONFIG_FILE"),
                              xdg_folder("XDG_CONFIG_HOME", ".config") / "uv/uv.toml"};
  add_system_files("uv/uv.toml", files);
  files.emplace_back("/etc/uv/uv.toml");
  return files;
}

std::vector<fs::path> pip_files() {
  if (variable("PIP_CONFIG_FILE") == "/dev/null") return {};
  std::vector<fs::path> files{variable("PIP_CONFIG_FILE"),
                              xdg_folder("XDG_CONFIG_HOME", ".config") / "pip/pip.conf",
                              home_folder() / ".pip/pip.conf", "/etc/pip.conf"};
  add_system_files("pip/pip.conf", files);
  return files;
}

std::string main_index_in(const Toml& uv) {
  for (const Toml& index : uv["index"].items) {
    if (index["default"].is_true()) return index["url"].text;
  }
  return uv["index-url"] ? uv["index-url"].text : uv["pip"]["index-url"].text;
}

/// The packages that `[tool.uv.sources]` takes from an index.
Strings sent_to(const std::string& index, const Toml& sources) {
  Strings names;
  for (const Toml& source : sources.items) {
    const auto names_it = [&](const Toml& entry) { return entry["index"].text == index; };
    if (names_it(source) || std::ranges::any_of(source.items, names_it))
      names.push_back(normalize_name(source.name));
  }
  return names;
}

/// Main indexes too, since only one of all that are named serves as PyPI.
void add_uv_indexes(const Toml& uv, const fs::path& file, std::vector<ConfiguredIndex>& found) {
  const auto add = [&](const std::string& address, const std::string& name) {
    const bool is_relative = !has(address, "://") && !address.starts_with('~');
    found.push_back({is_relative ? (file.parent_path() / address).string() : address, file, name});
  };
  for (const Toml& index : uv["index"].items) {
    if (!index["url"]) continue;
    add(index["url"].text, index["name"].text);
    found.back().is_links = index["format"].text == "flat";
    if (index["explicit"].is_true())
      found.back().only_for = sent_to(index["name"].text, uv["sources"]);
  }
  for (const Toml* table : {&uv, &uv["pip"]}) {
    for (const char* key : {"index-url", "extra-index-url"}) {
      for (const std::string& address : (*table)[key].strings()) add(address, "");
    }
    for (const std::string& address : (*table)["find-links"].strings()) {
      add(address, "");
      found.back().is_links = true;
    }
  }
}

/// One that is not valid TOML, such as a template, names no index to any tool.
Toml read_pyproject(const fs::path& path) {
  try {
    return read_toml_settings(path);
  } catch (const Error& error) {
    if (error.code() != Code::usage) throw;
    return {};
  }
}

/// As uv does, this looks upwards for the nearest folder that has settings.
void add_projects_indexes(fs::path folder, std::vector<ConfiguredIndex>& found) {
  if (!variable("UV_NO_CONFIG").empty()) return;
  for (;; folder = folder.parent_path()) {
    const Toml own = read_toml_settings(folder / "uv.toml");
    add_uv_indexes(own, folder / "uv.toml", found);
    const fs::path file = folder / "pyproject.toml";
    const Toml project = read_pyproject(file);
    add_uv_indexes(project["tool"]["uv"], file, found);
    for (const char* tool : {"poetry", "pdm"}) {
      for (const Toml& source : project["tool"][tool]["source"].items)
        found.push_back({source["url"].text, file, source["name"].text});
    }
    if (project["tool"]["uv"] || !own.items.empty() || folder == folder.root_path()) return;
  }
}

void add_pip_indexes(const fs::path& file, std::vector<ConfiguredIndex>& found) {
  for (const std::string& address : words(value_in_pip_file(file, "extra-index-url")))
    found.push_back({address, file});
  for (const std::string& address : words(value_in_pip_file(file, "find-links")))
    found.push_back({.address = address, .place = file, .is_links = true});
}

/// uv's variables take `NAME=URL` too.
ConfiguredIndex named_address(const std::string& text, const std::string& place) {
  if (!has(before(text, "://"), "=")) return {text, place};
  return {after(text, "="), place, before(text, "=")};
}

}  // namespace

std::vector<ConfiguredIndex> configured_main_indexes() {
  std::vector<ConfiguredIndex> found;
  for (const char* name : {"UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"})
    found.push_back(named_address(variable(name), name));
  const auto is_unset = [&](size_t i) { return found[i].address.empty(); };
  const bool uv_is_told = !is_unset(0) || !is_unset(1);
  const bool pip_is_told = !is_unset(2);
  const auto add_first = [&](const std::vector<fs::path>& files, const auto& index_in) {
    for (const fs::path& path : files) {
      found.push_back({index_in(path), path});
      if (!found.back().address.empty()) return;
    }
  };
  if (!uv_is_told)
    add_first(uv_files(),
              [](const fs::path& path) { return main_index_in(read_toml_settings(path)); });
  if (!pip_is_told)
    add_first(pip_files(),
              [](const fs::path& path) { return value_in_pip_file(path, "index-url"); });
  std::erase_if(found, [](const ConfiguredIndex& index) { return index.address.empty(); });
  return found;
}

std::vector<ConfiguredIndex> configured_extra_indexes(const fs::path& folder,
                                                      const fs::path& prefix) {
  std::vector<ConfiguredIndex> found;
  for (const char* name : {"UV_FIND_LINKS", "PIP_FIND_LINKS"}) {
    for (const std::string& address : words(variable(name), " ,\n"))
      found.push_back({.address = address, .place = name, .is_links = true});
  }
  for (const char* name : {"UV_INDEX", "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL"}) {
    for (const std::string& text : words(variable(name)))
      found.push_back(named_address(text, name));
  }
  add_projects_indexes(folder, found);
  for (const fs::path& path : uv_files()) {
    const Toml settings = read_toml_settings(path);
    add_uv_indexes(settings, path, found);
    // The user's own main index is PyPI's mirror, unless an option or a variable has replaced it.
    std::erase_if(found, [&](const ConfiguredIndex& index) {
      return index.place == path && index.address == main_index_in(settings);
    });
  }
  for (const fs::path& path : pip_files()) add_pip_indexes(path, found);
  // pip also reads the one in its own environment.
  const fs::path active = first_variable({"VIRTUAL_ENV", "CONDA_PREFIX"});
  for (const fs::path& environment : {prefix, folder / ".venv", active}) {
    if (environment.empty() || pip_files().empty()) continue;
    add_pip_indexes(environment / "pip.conf", found);
    found.push_back(
        {value_in_pip_file(environment / "pip.conf", "index-url"), environment / "pip.conf"});
  }
  return found;
}

bool pip_may_break_system_packages() {
  std::string value = variable("PIP_BREAK_SYSTEM_PACKAGES");
  for (const fs::path& path : pip_files()) {
    if (value.empty()) value = value_in_pip_file(path, "break-system-packages");
  }
  return includes(words("1 y yes t true on"), lower(value));
}

}  // namespace provision
