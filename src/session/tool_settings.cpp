#include "session/tool_settings.h"

#include "spec/name.h"
#include "util/environ.h"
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
    if (index["explicit"].is_true())
      found.back().only_for = sent_to(index["name"].text, uv["sources"]);
  }
  for (const Toml* table : {&uv, &uv["pip"]}) {
    for (const char* key : {"index-url", "extra-index-url"}) {
      for (const std::string& address : (*table)[key].strings()) add(address, "");
    }
  }
}

/// As uv does, this looks upwards for the nearest folder that has settings.
void add_projects_indexes(fs::path folder, std::vector<ConfiguredIndex>& found) {
  if (!variable("UV_NO_CONFIG").empty()) return;
  for (;; folder = folder.parent_path()) {
    const Toml own = read_toml_settings(folder / "uv.toml");
    add_uv_indexes(own, folder / "uv.toml", found);
    const std::string text = read_settings(folder / "pyproject.toml");
    // A file that none of these tools reads need not be valid.
    if (has(text, "tool.uv") || has(text, ".source]]") || has(text, "[tool]")) {
      const Toml project = parse_toml(text, (folder / "pyproject.toml").string());
      add_uv_indexes(project["tool"]["uv"], folder / "pyproject.toml", found);
      for (const char* tool : {"poetry", "pdm"}) {
        for (const Toml& source : project["tool"][tool]["source"].items)
          found.push_back({source["url"].text, folder / "pyproject.toml", source["name"].text});
      }
      if (project["tool"]["uv"]) return;
    }
    if (!own.items.empty() || folder == folder.root_path()) return;
  }
}

/// uv's variables take `NAME=URL` too.
ConfiguredIndex named_address(const std::string& text, const std::string& place) {
  if (!has(before(text, "://"), "=")) return {text, place};
  return {after(text, "="), place, before(text, "=")};
}

}  // namespace

std::string configured_main_index() {
  std::string url =
      named_address(first_variable({"UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"}), "")
          .address;
  for (const fs::path& path : uv_files()) {
    if (url.empty()) url = main_index_in(read_toml_settings(path));
  }
  for (const fs::path& path : pip_files()) {
    if (url.empty()) url = value_in_pip_file(path, "index-url");
  }
  return url;
}

std::vector<ConfiguredIndex> configured_extra_indexes(const fs::path& folder) {
  std::vector<ConfiguredIndex> found;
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
  std::vector<fs::path> pips = pip_files();
  // pip also reads the one in its own environment.
  const fs::path active = first_variable({"VIRTUAL_ENV", "CONDA_PREFIX"});
  if (!pips.empty()) pips.push_back(folder / ".venv/pip.conf");
  if (!pips.empty() && !active.empty()) pips.push_back(active / "pip.conf");
  for (const fs::path& path : pips) {
    for (const std::string& address : words(value_in_pip_file(path, "extra-index-url")))
      found.push_back({address, path});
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
