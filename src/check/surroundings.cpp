#include "check/surroundings.h"

#include "binary/package_code.h"
#include "install/inventory.h"
#include "spec/packages.h"
#include "util/environ.h"
#include "util/volume.h"

namespace provision {
namespace {

using Folder = Surroundings::Folder;

std::vector<Folder> folders_before(const Environment& environment) {
  std::vector<Folder> folders;
  for (const std::string& stated : words(environment.variable("PYTHONPATH"), ":")) {
    const fs::path entry = environment.root.outside(stated);
    if (!is_allowed(entry, Use::read) || !is_folder(entry)) continue;
    const auto is_entry = [&](const fs::path& site) {
      return is_allowed(site, Use::see) && is_same_file(site, entry);
    };
    // From here on, the environment comes first.
    if (std::ranges::any_of(environment.sites(), is_entry)) return folders;
    folders.push_back({absolute_path(entry), "PYTHONPATH"});
  }
  // A venv that sees the user's site-packages sees it after its own.
  if (environment.kind == Environment::Kind::venv ||
      !environment.variable("PYTHONNOUSERSITE").empty())
    return folders;
  const std::string stated = environment.variable("PYTHONUSERBASE");
  const fs::path base = stated.empty() ? home_folder() / ".local" : fs::path(stated);
  const fs::path site =
      base / "lib" / ("python" + environment.python.version.str()) / "site-packages";
  if (is_allowed(site, Use::read) && is_folder(site)) folders.push_back({site});
  return folders;
}

/// A folder with no `__init__.py` hides nothing, since Python takes it only as a last resort.
std::set<std::string> modules_in(const fs::path& folder) {
  std::set<std::string> modules;
  for (const std::string& name : list_folder(folder)) {
    if (name.ends_with(".py") || name.ends_with(".so")) modules.insert(before(name, "."));
    if (is_allowed(folder / name / "__init__.py", Use::read)) modules.insert(name);
  }
  return modules;
}

bool finds_compiler(const Environment& environment) {
  // As Triton looks for one.
  const Strings stated = words(environment.variable("CC"));
  const Strings names = stated.empty() ? Strings{"gcc", "clang"} : Strings{stated[0]};
  const Root& root = environment.root;
  return std::ranges::any_of(names, [&](const std::string& name) {
    return !root.find_program(name, root.variable("PATH")).empty();
  });
}

}  // namespace

Surroundings Surroundings::of(const Environment& environment) {
  const Python& python = environment.python;
  const Root& root = environment.root;
  Surroundings surroundings{.root = root,
                            .earlier_folders = folders_before(environment),
                            .has_compiler = finds_compiler(environment),
                            .has_python_headers = has_headers(python),
                            .missing_modules = python.missing_modules,
                            .compilers = Compilers(environment)};
  constexpr uint64_t least_shared_memory = 256U << 20U;
  if (!root.is_image() && is_allowed("/dev/shm", Use::see) &&
      volume_size("/dev/shm") < least_shared_memory)
    surroundings.small_shared_memory = volume_size("/dev/shm");
  const fs::path home = root.outside(before(root.variable("PYTHONHOME"), ":"));
  if (!home.empty() && !(is_allowed(home, Use::see) && is_same_file(home, python.prefix)))
    surroundings.wrong_home = home;
  for (const char* name :
       {"LD_PRELOAD", "GLIBC_TUNABLES", "CUDA_FORCE_PTX_JIT", "CUDA_DISABLE_PTX_JIT"})
    surroundings.variables[name] = environment.variable(name);
  surroundings.variables["LD_LIBRARY_PATH"] = join(environment.outer_library_path(), ":");
  return surroundings;
}

std::string Surroundings::digest() const {
  std::string text = fmt::format("{} {} {} {}\n", wrong_home, has_compiler, has_python_headers,
                                 join(missing_modules, " "));
  for (const Folder& folder : earlier_folders) {
    text += folder.path.string();
    for (const std::string& module : modules_in(folder.path)) text += " " + module;
  }
  for (const auto& [name, value] : variables) text += value + "\n";
  for (const std::string& folder : words(variables.at("LD_LIBRARY_PATH"), ":;"))
    text += is_allowed(folder, Use::see) ? change_mark(folder) : "closed";
  return text + compilers.digest() + change_mark("/etc/ld.so.cache") +
         change_mark("/etc/ld.so.preload");
}

Findings Surroundings::findings(const std::vector<CheckedPackage>& packages,
                                const GpuHost& gpu) const {
  constexpr auto doubtful = Finding::Severity::doubtful;
  constexpr auto note = Finding::Severity::note;
  Findings found;
  if (!wrong_home.empty())
    found.push_back({"python", "", cause::WrongHome{"PYTHONHOME", wrong_home}, doubtful});
  for (const Folder& folder : earlier_folders) {
    const std::set<std::string> earlier = modules_in(folder.path);
    const std::vector<Distribution> installed = list_distributions({folder.path});
    for (const CheckedPackage& package : packages) {
      if (!package.judged || package.site == folder.path) continue;
      const Strings modules = top_level_modules(*package.files);
      const auto hidden = std::ranges::find_if(
          modules, [&](const std::string& module) { return earlier.contains(module); });
      if (hidden == modules.end() && find_named(installed, package.name) == nullptr) continue;
      const std::string name = hidden == modules.end() ? package.name : *hidden;
      found.push_back(
          {package.name, "", cause::Hidden{name, folder.path, folder.variable}, doubtful});
    }
  }
  if (gpu.obstacle) found.push_back(finding_of(*gpu.obstacle));
  append(found, compilers.findings(packages, gpu.cuda_part()));
  if (!missing_modules.empty())
    found.push_back({"python", "", cause::IncompletePython{missing_modules}, note});
  for (const CheckedPackage& package : packages) {
    if (!package.judged || !expects_gpu(root, gpu)) continue;
    if (package.name == "torch" && small_shared_memory)
      found.push_back({package.name, "", cause::SmallSharedMemory{*small_shared_memory}, note});
    if (!is_triton(package.name)) continue;
    if (!(has_compiler && has_python_headers))
      found.push_back({package.name, "", cause::NoCompiler{has_compiler}, doubtful});
    for (const GpuModel& model : gpu.gpus) {
      if (!triton_serves(lenient_version(package.version), model.arch))
        found.push_back({package.name, "", cause::GpuWithoutTriton{model.arch}, note});
    }
  }
  return found;
}

}  // namespace provision
