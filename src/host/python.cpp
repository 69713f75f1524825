#include "host/python.h"

#include "embedded/describe_python.py.h"
#include "embedded/list_startup_files.py.h"
#include "spec/modules.h"
#include "util/hash.h"
#include "util/ini.h"
#include "util/json.h"
#include "util/process.h"

namespace provision {
namespace {

std::optional<Python> from_facts(const Json& facts) {
  if (text_of(facts, "implementation") != "cpython") return std::nullopt;
  Python python{text_of(facts, "executable"), text_of(facts, "version")};
  python.version =
      PythonVersion::of(python.full_version + (flag_of(facts, "free_threaded") ? "t" : ""));
  python.is_prerelease = flag_of(facts, "prerelease");
  python.missing_modules = strings_of(facts, "missing_modules");
  python.machine = text_of(facts, "machine");
  python.glibc = text_of(facts, "glibc");
  python.prefix = text_of(facts, "prefix");
  for (const char* name : {"purelib", "platlib", "scripts", "data", "include", "stdlib"})
    python.paths[name] = text_of(member(facts, "paths"), name);
  for (const std::string& site : strings_of(facts, "sites")) python.sites.emplace_back(site);
  return python;
}

bool is_program(const fs::path& path) {
  return is_allowed(path, Use::run) && is_file(path);
}

/// Changes when one of these files does, or closes to this user. A NUL ends each path.
std::string mark_of_files(const std::string& paths) {
  std::string marks;
  for (const std::string& path : words(paths, std::string_view("\0", 1)))
    marks += is_allowed(path, Use::read) ? change_mark(path) : "closed";
  return sha256_of(marks);
}

/// The interpreter behind a venv's link or copy.
fs::path base_of(const fs::path& executable) {
  const fs::path venv = venv_of(executable);
  if (venv.empty()) return executable;
  fs::path real = real_path(executable);
  if (venv_of(real).empty()) return real;
  const fs::path home = venv_setting(venv, "home");
  const std::string version =
      PythonVersion::of(venv_setting(venv, "version") + venv_setting(venv, "version_info")).str();
  return is_file(home / ("python" + version)) ? home / ("python" + version) : home / "python3";
}

std::vector<fs::path> candidates(const PythonVersion& version) {
  std::vector<fs::path> paths;
  const std::string name = "python" + version.str();
  if (!version.empty()) append(paths, find_programs(name));
  for (const char* plain : {"python3", "python"}) append(paths, find_programs(plain));
  const std::string pyenv = variable("PYENV_ROOT");
  for (const fs::path& root :
       {Pythons::managed_folder(),
        (pyenv.empty() ? home_folder() / ".pyenv" : fs::path(pyenv)) / "versions"}) {
    if (!is_allowed(root, Use::read)) continue;
    Strings installs = list_folder(root);
    std::ranges::reverse(installs);
    for (const std::string& install : installs)
      paths.push_back(root / install / "bin" / (version.empty() ? "python3" : name));
  }
  std::erase_if(paths, [](const fs::path& path) { return !is_program(path); });
  // A version manager's shim is slow, and fails for all but the selected version.
  if (!version.empty())
    std::ranges::stable_partition(
        paths, [](const fs::path& path) { return !has(path.string(), "/shims/"); });
  return paths;
}

}  // namespace

std::string Python::tag() const {
  return fmt::format("cp{}-cp{}", replace_all(version.number().str(), ".", ""), version.undotted());
}

fs::path venv_of(const fs::path& executable) {
  fs::path root = executable.parent_path().parent_path();
  return !executable.empty() && is_file(root / "pyvenv.cfg") ? root : fs::path();
}

std::string venv_setting(const fs::path& venv, std::string_view key) {
  for (const IniEntry& entry : parse_ini(read_if_present(venv / "pyvenv.cfg").value_or(""), "=")) {
    if (entry.key == key) return entry.value;
  }
  return "";
}

fs::path Pythons::managed_folder() {
  const std::string chosen = variable("UV_PYTHON_INSTALL_DIR");
  return chosen.empty() ? xdg_folder("XDG_DATA_HOME", ".local/share") / "uv/python"
                        : absolute_path(chosen);
}

std::optional<Python> Pythons::describe(const fs::path& executable) {
  const fs::path base = base_of(absolute_path(executable));
  if (!is_program(base)) return std::nullopt;
  // The loader's cache changes with every glibc update, and differs between images.
  const std::string id = sha256_of(
      fmt::format("{} {} {} {} {}", base.string(), real_path(base).string(), change_mark(base),
                  change_mark("/etc/ld.so.cache"), embedded::describe_python_py));
  if (auto known = from_facts(parse_json(cache_.recall("python", id).value_or(""))))
    return starts(base) ? known : std::nullopt;
  const Outcome outcome =
      run({.arguments = {base, "-I", "-S", "-B", "-c", embedded::describe_python_py,
                         join(optional_python_modules(), " ")},
           .timeout = std::chrono::seconds(30)});
  auto python = from_facts(parse_json(outcome.out));
  if (!python) return std::nullopt;
  // A wrapper script may start another Python tomorrow.
  if (python->executable == base) cache_.remember("python", id, outcome.out);
  if (!venv_of(python->executable).empty() && python->executable != base)
    return describe(python->executable);
  return python;
}

bool Pythons::starts(const fs::path& executable) {
  const fs::path venv = venv_of(executable);
  const std::string id = sha256_of(
      fmt::format("{} {} {} {}", executable.string(), real_path(executable).string(),
                  venv.empty() ? "" : read_file(venv / "pyvenv.cfg"), variable("LD_LIBRARY_PATH")));
  if (!is_program(executable)) return false;
  if (const auto known = cache_.recall("startup", id);
      known && before(*known, "\n") == mark_of_files(after(*known, "\n")))
    return true;
  const Outcome outcome =
      run({.arguments = {executable, "-I", "-S", "-B", "-c", embedded::list_startup_files_py},
           .timeout = std::chrono::seconds(30)});
  if (!outcome.ok()) return false;
  cache_.remember("startup", id, fmt::format("{}\n{}", mark_of_files(outcome.out), outcome.out));
  return true;
}

std::optional<Python> Pythons::find(const PythonVersion& version) {
  const auto [entry, fresh] = found_.try_emplace(version);
  if (!fresh) return entry->second;
  for (const fs::path& path : candidates(version)) {
    auto python = describe(path);
    if (!python || !(version.empty() || python->version == version)) continue;
    if (version.empty() || python->missing_modules.empty())
      return entry->second = std::move(python);
    if (!entry->second) entry->second = std::move(python);
  }
  return entry->second;
}

std::vector<Python> Pythons::all() {
  std::vector<Python> pythons;
  if (const auto in_use = find({})) pythons.push_back(*in_use);
  for (unsigned minor = 25; minor >= 8; --minor) {
    for (const bool free_threaded : {false, true}) {
      const PythonVersion version(3, minor, free_threaded);
      const bool named = std::ranges::any_of(candidates(version), [&](const fs::path& path) {
        return path.filename() == "python" + version.str();
      });
      if (!named || std::ranges::any_of(
                        pythons, [&](const Python& python) { return python.version == version; }))
        continue;
      if (const auto python = find(version)) pythons.push_back(*python);
    }
  }
  return pythons;
}

}  // namespace provision
