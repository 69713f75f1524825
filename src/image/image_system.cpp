#include "image/image_system.h"

#include "binary/ld_cache.h"
#include "session/python_choice.h"
#include "util/hash.h"

namespace provision {
namespace {

/// Empty if it has none, or like Debian's python3-minimal, only a part of one.
fs::path standard_library_of(const fs::path& executable, const PythonVersion& version) {
  for (const char* folder : {"lib", "lib64"}) {
    fs::path library = executable.parent_path().parent_path() / folder / ("python" + version.str());
    if (is_file(library / "os.py") && is_file(library / "asyncio/__init__.py")) return library;
  }
  return {};
}

/// Those of a Python that is found in `bin`, which may be a venv's.
std::vector<fs::path> sites_of(const Python& python, const fs::path& bin, const Root& root) {
  const std::string name = "python" + python.version.str();
  std::vector<fs::path> sites{bin.parent_path() / "lib" / name / "site-packages"};
  if (python.prefix == root.outside("/usr")) {
    for (const char* pattern : {"local/lib/*/dist-packages", "lib/python3/dist-packages",
                                "local/lib64/*/site-packages", "local/lib/*/site-packages"})
      add_unique(sites, python.prefix / replace_all(pattern, "*", name));
  }
  add_unique(sites, python.paths.at("stdlib") / "site-packages");
  return those(sites, is_folder);
}

/// The folders are relative to `here`, since the cache's own path may hold a colon.
Strings loader_command(const Root& root, const std::string& platform, const fs::path& here) {
  const SearchPaths paths = SearchPaths::in(root, platform, root.variable("LD_LIBRARY_PATH"));
  Strings folders = paths.library_path;
  for (const auto& [name, files] : paths.cache) {
    for (const fs::path file : files) add_unique(folders, file.parent_path());
  }
  append(folders, paths.defaults);
  for (std::string& folder : folders) folder = root.outside(folder).lexically_relative(here);
  const char* loader =
      platform == "aarch64" ? "/lib/ld-linux-aarch64.so.1" : "/lib64/ld-linux-x86-64.so.2";
  return {root.outside(loader), "--inhibit-cache", "--library-path", join(folders, ":")};
}

}  // namespace

Python ImageSystem::python_at(const fs::path& executable, const PythonVersion& version,
                              const Cache& cache) const {
  Python python{
      .executable = executable,
      .full_version = version.number().str(),
      .version = version,
      .machine = platform,
      .glibc = glibc,
      .prefix = executable.parent_path().parent_path(),
      // The folders of the cache are named after what they hold.
      .build =
          sha256_of(executable.lexically_relative(real_path(cache.root())).native()).substr(0, 16)};
  python.paths = {{"stdlib", standard_library_of(executable, version)},
                  {"include", python.prefix / "include" / ("python" + version.str())}};
  // Before Python 3.11 the order of a set in bytecode follows the seed, which -I would pass over.
  Command launcher{.arguments = loader_command(root, platform, python.paths.at("stdlib")),
                   .variables = Variables{{"PYTHONHASHSEED", "0"}},
                   .folder = python.paths.at("stdlib"),
                   .readable = {cache.root()}};
  append(launcher.arguments, {executable, "-s", "-S", "-B", "-X", "utf8"});
  python.launcher = launcher;
  return python;
}

ImageSystem ImageSystem::of(const UnpackedBase& base, const BaseContents& contents,
                            const std::string& platform, const Cache& cache) {
  ImageSystem system{Root(base.folder, contents.variables()), platform};
  system.glibc = glibc_in(system.root, platform);
  if (system.glibc.empty())
    throw Conflict("the base image does not use glibc, which torch and CUDA wheels need",
                   "use a base of Debian, Ubuntu or RHEL, not Alpine");

  for (const std::string& folder : words(system.root.variable("PATH"), ":")) {
    const fs::path bin = system.root.outside(folder);
    for (const std::string& name : list_folder(bin)) {
      const auto version =
          name.starts_with("python3.") ? PythonVersion::parse(after(name, "python")) : std::nullopt;
      if (!version || !is_file(bin / name)) continue;
      const fs::path executable = real_path(bin / name);
      if (standard_library_of(executable, *version).empty()) continue;
      Python& python = system.pythons.emplace_back(system.python_at(executable, *version, cache));
      python.sites = sites_of(python, bin, system.root);
    }
  }
  return system;
}

std::optional<BaseImage> ImageSystem::with_torch() const {
  for (const Python& python : pythons) {
    if (const auto torch = find_torch(python.sites, root))
      return BaseImage{python, python.sites, *torch};
  }
  return std::nullopt;
}

Host ImageSystem::host(Session& session) const {
  Host stated = stated_host(session.settings, platform);
  if (!session.settings.host_file.empty()) probe_hardware(session, stated, {});
  Host host{.platform = platform,
            .glibc = glibc,
            .gpu = stated.gpu,
            .wants_cpu = stated.wants_cpu,
            .fixed_python = requested_python(session)};
  for (const Python& python : pythons) add_unique(host.pythons, python.version);
  if (const auto image = with_torch()) {
    host.image_torch = image->torch;
    host.image_python = image->python.version;
  }
  return host;
}

}  // namespace provision
