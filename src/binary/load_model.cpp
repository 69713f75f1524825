#include "binary/load_model.h"

#include "binary/symbols.h"
#include "spec/libraries.h"
#include "spec/packages.h"
#include "spec/version.h"
#include "wheel/metadata.h"

namespace provision {
namespace {

using Gravity = LoadFailure::Gravity;
using Supplier = cause::MissingLibrary::Supplier;

std::string file_of(const Loader::Object& object) {
  return after_last(object.path, '/');
}

bool is_defined_in(const Loader::Process& process, uint64_t hash) {
  return std::ranges::any_of(process,
                             [&](const auto& entry) { return entry.second.elf->defines(hash); });
}

bool is_interpreter_symbol(std::string_view name) {
  return name.starts_with("Py") || name.starts_with("_Py");
}

/// Of the libraries that an object needs, the one that a missing symbol seems to belong to. It is
/// only named in the message, and may be none.
Loader::Object likely_supplier(const Loader::Process& process, const Loader::Object& object,
                               const std::string& missing) {
  Loader::Object best;
  size_t most_alike = 0;
  for (const std::string& name : object.elf->needed) {
    const auto found = process.find(name);
    if (found == process.end() || is_system_library(name) || is_torch_library(name)) continue;
    // A C library's functions usually start with its name.
    const std::string stem = lower(library_family(name).substr(name.starts_with("lib") ? 3 : 0));
    const size_t alike = has(lower(missing), stem) ? stem.size() : 0;
    if (alike <= most_alike) continue;
    most_alike = alike;
    best = found->second;
  }
  return best;
}

/// Whether a library is only for a part of the package that this host has no use for, beside one
/// for its own GPUs. With none in sight, those are taken to be NVIDIA's.
bool is_for_idle_backend(const std::string& name, const CheckedPackage& package,
                         const GpuHost& host) {
  const Arch gpu = host.gpus.empty() ? Arch{} : host.gpus[0].arch;
  const bool is_idle = gpu.runs_cuda() ? is_other_vendors_library(name) : is_cuda_library(name);
  return is_idle && !package.binaries.all_targets().part_for(gpu).empty();
}

/// The newest of `defined` in the family of `version`, such as "GLIBCXX_3.4.30".
std::string newest_like(const std::string& version, const Strings& defined) {
  const std::string family = before(version, "_") + "_";
  std::string newest;
  for (const std::string& offered : defined) {
    if (offered.starts_with(family)) newest = newer_of(newest, offered.substr(family.size()));
  }
  return newest.empty() ? "" : family + newest;
}

}  // namespace

Loader::Object object_in(const CheckedPackage& package, const Library& library,
                         const CheckHost& host) {
  const Placement place = Placement::of(library.path);
  fs::path base = place.in_site_packages() ? package.site : host.prefix;
  if (place.scheme == Placement::Scheme::scripts) base /= "bin";
  return {(base / place.path).lexically_normal(), &library.elf, package.name};
}

Loader loader_of(const std::vector<CheckedPackage>& packages, const CheckHost& host) {
  Loader loader(host.loader);
  for (const CheckedPackage& package : packages) {
    for (const Library& library : package.binaries.libraries) {
      if (library.problem.empty()) loader.add_file(object_in(package, library, host));
    }
  }
  return loader;
}

LoadModel::LoadModel(const std::vector<CheckedPackage>& packages, const CheckHost& host)
    : packages_(packages),
      host_(host),
      torch_(find_named(packages, "torch")),
      numpy_(find_named(packages, "numpy")),
      loader_(loader_of(packages, host)) {
  for (const CheckedPackage& package : packages) {
    code_.try_emplace(package.name, package, host);
    for (const Library& library : package.binaries.libraries) {
      if (library.elf.torch_exports > 0) torch_exporters_.push_back(&library.elf);
    }
  }
  with_torch_ = bare_ = loader_.start(host.python);
}

bool LoadModel::torch_loads_by_hand() const {
  return torch_ != nullptr &&
         std::ranges::none_of(torch_->binaries.libraries, is_torch_module, &Library::file_name);
}

LoadModel::Result LoadModel::preload(const Library& library) {
  Result result = load_into(with_torch_, *torch_, library);
  with_torch_.emplace(library.file_name(), object_of(*torch_, library));
  return result;
}

LoadModel::Result LoadModel::try_load(const CheckedPackage& package, const Library& library) {
  Loader::Process process = with_torch_;
  Result result = load_into(process, package, library);
  if (!result.failure || torch_ == nullptr || library.elf.links_torch()) return result;
  // A library that torch has brought in may stand in the way of the package's own.
  process = bare_;
  Result alone = load_into(process, package, library);
  return alone.failure ? result : alone;
}

void LoadModel::Attempt::fail(const std::optional<LoadFailure>& failure) {
  auto* first =
      result.failure ? std::get_if<cause::MissingLibrary>(&result.failure->cause) : nullptr;
  const auto* next = failure ? std::get_if<cause::MissingLibrary>(&failure->cause) : nullptr;
  if (first != nullptr && next != nullptr && next->supplier == Supplier::system)
    add_unique(first->others, next->need.library);
  if (failure && (!result.failure || failure->gravity > result.failure->gravity))
    result.failure = failure;
}

LoadModel::Result LoadModel::load_into(Loader::Process& process, const CheckedPackage& package,
                                       const Library& library) {
  if (auto failure = unusable_file(library)) return {failure};
  Attempt attempt{package, process, {object_of(package, library)}};
  process.emplace(attempt.loaded[0].path, attempt.loaded[0]);
  follow_links(attempt);
  // Python and ctypes both bind every symbol at once, in all that they load.
  for (const Loader::Object& object : attempt.loaded) {
    attempt.fail(rejected(object));
    if (object.package.empty()) continue;
    attempt.fail(missing_torch_symbols(attempt, object));
    attempt.fail(missing_driver_symbols(attempt, object));
    attempt.fail(missing_other_symbols(attempt, object));
  }
  if (!attempt.result.failure || attempt.result.failure->gravity == Gravity::doubtful)
    attempt.fail(runtime_beyond_driver(attempt));
  return std::move(attempt.result);
}

void LoadModel::follow_links(Attempt& attempt) {
  const CheckedPackage& package = attempt.package;
  // The list grows while it is walked.
  std::vector<Loader::Link> links = loader_.load(attempt.loaded[0], attempt.process);
  for (size_t i = 0; i < links.size(); ++i) {
    const Loader::Link link = links[i];
    const bool found = link.to.elf != nullptr;
    if (link.loaded_it) attempt.loaded.push_back(link.to);
    // Another machine has libraries of its own, with other needs.
    if (link.from.package.empty() && !host_.is_particular()) continue;

    const Loader::Object* elsewhere =
        found ? nullptr : loader_.find_anywhere(link.name, package.name);
    if (elsewhere != nullptr && is_loaded_beforehand(package, *elsewhere, link)) {
      attempt.result.found.push_back(link.name);
      if (!attempt.process.emplace(link.name, *elsewhere).second) continue;
      attempt.loaded.push_back(*elsewhere);
      append(links, loader_.load(*elsewhere, attempt.process));
      continue;
    }
    if (found) attempt.result.found.push_back(link.name);
    if (!found) attempt.incomplete = true;
    attempt.fail(found ? missing_version(link) : missing_library(package, link));
    if (auto note = note_on(package, link)) attempt.result.notes.push_back(std::move(*note));
  }
}

/// Whether something shows that a library which the loader would not find is there by then.
bool LoadModel::is_loaded_beforehand(const CheckedPackage& package, const Loader::Object& library,
                                     const Loader::Link& link) {
  const std::string& name = link.name;
  // torch finds its CUDA libraries on sys.path when its run paths fail.
  if (&package == torch_ || (torch_loads_by_hand() && is_cuda_library(name))) return true;
  const bool own = library.package == package.name;
  PackageCode& code = code_of(package.name);
  // With no code of its own, it is loaded by a package that knows what must come first.
  const bool only_libraries =
      std::ranges::none_of(package.binaries.libraries, &Library::is_module) &&
      !package.binaries.links_torch() && code.is_empty();
  if (only_libraries || code.loads_by_hand(own)) return true;
  // A wheel of libraries may have a function for its dependents to call, which loads them and what
  // they need, as in RAPIDS.
  const auto has_loader = [&](const std::string& other) {
    return !other.empty() && code_of(other).mentions("def load_library");
  };
  if (code.mentions(".load_library()") &&
      (has_loader(library.package) || has_loader(link.from.package)))
    return true;

  // Another module loads it, of this package or of one that this one imports.
  const CheckedPackage& holder = *find_named(packages_, library.package);
  const auto finds_it = [&](const Library& other) {
    if (!other.is_module()) return false;
    Loader::Process process = bare_;
    loader_.load(object_of(holder, other), process);
    return process.contains(name);
  };
  const auto is_imported = [&](const std::string& module) {
    return code.mentions("import " + module) || code.mentions("from " + module);
  };
  if (!own && std::ranges::none_of(top_level_modules(*holder.files), is_imported)) return false;
  return code_of(holder.name).loads_by_hand(true) ||
         std::ranges::any_of(holder.binaries.libraries, finds_it);
}

std::optional<LoadFailure> LoadModel::unusable_file(const Library& library) const {
  if (!library.problem.empty())
    return LoadFailure{Gravity::build, cause::DamagedFile{library.problem}};
  if (library.elf.machine != host_.loader.machine)
    return LoadFailure{Gravity::build,
                       cause::WrongMachine{library.elf.machine, host_.loader.machine}};
  if (!host_.can_import(library.file_name()))
    return LoadFailure{Gravity::file, cause::WrongPython{host_.python_version.str()}};
  if (library.elf.program && library.is_module())
    return LoadFailure{Gravity::build,
                       cause::DamagedFile{"it is a program, which cannot be loaded"}};
  return std::nullopt;
}

/// What is wrong with one file, whatever it links to.
std::optional<LoadFailure> LoadModel::rejected(const Loader::Object& object) const {
  if (object.package.empty()) return std::nullopt;
  const Elf& elf = *object.elf;
  const Version glibc = Version::of(host_.glibc);
  if (const std::string need = elf.newest_need("GLIBC_");
      !glibc.empty() && Version::of(need) > glibc)
    return LoadFailure{Gravity::build, cause::OldGlibc{need, file_of(object), host_.glibc}};
  if (elf.misaligned)
    return LoadFailure{Gravity::build,
                       cause::DamagedFile{fmt::format("a segment of {} is not aligned to a page",
                                                      file_of(object))}};
  const bool stack_is_fixed = glibc >= Version::of("2.41") && !host_.allows_executable_stack;
  if (elf.executable_stack && !elf.program && stack_is_fixed)
    return LoadFailure{Gravity::build, cause::ExecutableStack{file_of(object), host_.glibc}};
  if (elf.numpy1 && numpy_ != nullptr && Version::of(numpy_->version).part(0) >= 2)
    return LoadFailure{Gravity::build, cause::OldNumpyAbi{file_of(object), numpy_->version}};
  return std::nullopt;
}

/// Such a library loads, and fails at its first call to the GPU. What has torch's CUDA goes with
/// torch, which is held to the driver by itself.
std::optional<LoadFailure> LoadModel::runtime_beyond_driver(const Attempt& attempt) const {
  if (&attempt.package == torch_ || is_cuda_package(attempt.package.name)) return std::nullopt;
  for (const Loader::Object& object : attempt.loaded) {
    const std::string cuda = object.elf->runtime();
    if (host_.is_too_old_for(cuda) && cuda != host_.torch_cuda())
      return LoadFailure{Gravity::build, cause::OldDriver{cuda, host_.gpu.cuda}};
  }
  return std::nullopt;
}

std::optional<LoadFailure> LoadModel::missing_library(const CheckedPackage& package,
                                                      const Loader::Link& link) const {
  const std::string& name = link.name;
  // The driver is missing wherever an image is built, and there when the image runs.
  if (is_driver_library(name) || (!host_.is_particular() && is_system_library(name)))
    return std::nullopt;
  if (host_.lacks_dependencies && !is_torch_library(name)) return std::nullopt;

  for (const Library& own : package.binaries.libraries) {
    if (own.file_name() == name && !own.problem.empty())
      return LoadFailure{Gravity::file, cause::DamagedFile{own.problem, own.path}};
  }
  const Need need{name, file_of(link.from)};
  const Loader::Object* elsewhere = loader_.find_anywhere(name, package.name);
  std::string cuda = cuda_major_of(name);
  if (elsewhere != nullptr && cuda.empty())
    cuda = find_named(packages_, elsewhere->package)->cuda().str();
  const bool is_beyond_driver = is_cuda_library(name) && host_.is_too_old_for(cuda);
  // Bringing it within reach would only put off the failure.
  if (elsewhere != nullptr && is_beyond_driver)
    return LoadFailure{Gravity::file, cause::OldDriver{cuda, host_.gpu.cuda}};
  // Another package's private copy of a system library is no way to get it.
  if (elsewhere != nullptr && system_package_of(name).package.empty())
    return LoadFailure{Gravity::file,
                       cause::LibraryOutOfReach{need, elsewhere->package,
                                                fs::path(elsewhere->path).parent_path()}};
  const auto failure = [&](Gravity gravity, Supplier supplier) {
    return LoadFailure{
        gravity,
        cause::MissingLibrary{
            need, supplier, torch_ == nullptr ? "" : torch_->version, {}, is_beyond_driver}};
  };
  if (is_bundled_library(name)) return failure(Gravity::file, Supplier::own_wheel);
  if (is_torch_library(name)) return failure(Gravity::build, Supplier::torch);
  if (is_for_idle_backend(name, package, host_.gpu))
    return failure(Gravity::doubtful, Supplier::other_vendor);
  if (is_cuda_library(name))
    return failure(is_cuda_runtime(name) ? Gravity::build : Gravity::file, Supplier::cuda);
  // Another machine may well have it.
  return failure(host_.is_particular() ? Gravity::file : Gravity::doubtful,
                 is_python_library(name) ? Supplier::python : Supplier::system);
}

std::optional<LoadFailure> LoadModel::missing_version(const Loader::Link& link) const {
  const auto needs = link.from.elf->version_needs.find(link.name);
  const Strings& defined = link.to.elf->version_definitions;
  if (needs == link.from.elf->version_needs.end() || defined.empty()) return std::nullopt;
  // Another machine has system libraries of its own.
  if (!host_.is_particular() && link.to.package.empty()) return std::nullopt;
  for (const std::string& version : needs->second) {
    // glibc is judged by the host's stated version, which need not be this machine's.
    if (version.starts_with("GLIBC_") || includes(defined, version)) continue;
    return LoadFailure{
        Gravity::build,
        cause::MissingVersion{
            {link.name, file_of(link.from)}, version, link.to.path, newest_like(version, defined)}};
  }
  return std::nullopt;
}

std::optional<LoadFailure> LoadModel::missing_torch_symbols(const Attempt& attempt,
                                                            const Loader::Object& object) const {
  cause::MissingSymbols missing{.by = file_of(object)};
  for (const std::string& name : object.elf->torch_imports) {
    const uint64_t hash = symbol_hash(name);
    // torch loads some of its libraries on demand.
    const auto exports = [&](const Elf* elf) { return elf->defines(hash); };
    if (std::ranges::none_of(torch_exporters_, exports) && !is_defined_in(attempt.process, hash))
      missing.symbols.push_back(name);
  }
  if (missing.symbols.empty()) return std::nullopt;
  std::ranges::sort(missing.symbols);
  if (torch_ != nullptr) {
    missing.torch_version = torch_->version;
    const auto own_abi = attempt.package.binaries.cxx11abi();
    const auto torch_abi = torch_->binaries.cxx11abi();
    if (own_abi && own_abi != torch_abi) missing.torch_cxx11abi = torch_abi;
  }
  return LoadFailure{Gravity::build, missing};
}

/// The driver is absent wherever an image is built, so this goes by what is linked, and not by what
/// is found.
std::optional<LoadFailure> LoadModel::missing_driver_symbols(const Attempt& attempt,
                                                             const Loader::Object& object) {
  Strings missing = object.elf->other_imports;
  std::erase_if(missing, std::not_fn(is_driver_symbol));
  if (missing.empty() || code_of(attempt.package.name).mentions("RTLD_GLOBAL")) return std::nullopt;
  // Symbols are looked up in what the library links to, and in what was loaded for all to use.
  std::vector<const Elf*> scope{attempt.loaded[0].elf, object.elf};
  for (const auto& [name, loaded] : attempt.process) {
    if (bare_.contains(name) || is_torch_preload(name)) add_unique(scope, loaded.elf);
  }
  for (size_t i = 0; i < scope.size(); ++i) {
    for (const std::string& name : scope[i]->needed) {
      const auto found = attempt.process.find(name);
      const bool is_unknown =
          found == attempt.process.end() && !is_cuda_library(name) && !is_system_library(name);
      if (is_unknown || is_driver_library(name)) return std::nullopt;
      if (found != attempt.process.end()) add_unique(scope, found->second.elf);
    }
    std::erase_if(missing,
                  [&](const std::string& name) { return scope[i]->defines(symbol_hash(name)); });
  }
  if (missing.empty()) return std::nullopt;
  std::ranges::sort(missing);
  return LoadFailure{Gravity::file, cause::DriverNotLinked{missing, file_of(object)}};
}

std::optional<LoadFailure> LoadModel::missing_other_symbols(const Attempt& attempt,
                                                            const Loader::Object& object) {
  // For another kind of machine, not even libc is there to be read.
  const bool knows_libraries = !attempt.incomplete && attempt.process.contains("libc.so.6");
  const bool knows_python =
      host_.is_particular() && is_defined_in(bare_, symbol_hash("Py_Initialize"));
  Strings missing;
  bool certain = false;
  for (const std::string& name : object.elf->other_imports) {
    const uint64_t hash = symbol_hash(name);
    const bool pythons = is_interpreter_symbol(name);
    if (!(pythons ? knows_python : knows_libraries) || is_defined_in(attempt.process, hash))
      continue;
    // A library whose name another file already answers to will never be loaded.
    const auto supplies = [&](const auto& entry) {
      const Elf& elf = *entry.second.elf;
      return elf.defines(hash) && !elf.program && !attempt.process.contains(elf.soname);
    };
    const auto supplier =
        pythons ? loader_.files().end() : std::ranges::find_if(loader_.files(), supplies);
    const bool held = supplier != loader_.files().end();
    const auto shares_symbols = [&](const std::string& package) {
      return code_of(package).mentions("RTLD_GLOBAL");
    };
    if (held && (shares_symbols(attempt.package.name) || shares_symbols(supplier->second.package)))
      continue;
    // Native code loads a GPU library's plug-in, after what that counts on.
    if (held && supplier->second.package == attempt.package.name &&
        attempt.package.has_as_gpu_code(file_of(object)))
      continue;
    missing.push_back(name);
    // The package may also load a library of the host's for all to use. torch's are all known.
    if (pythons || (!held && (&attempt.package == torch_ || !shares_symbols(attempt.package.name))))
      certain = true;
  }
  if (missing.empty()) return std::nullopt;
  std::ranges::sort(missing);
  cause::UndefinedSymbols undefined{missing, file_of(object)};
  if (is_interpreter_symbol(missing[0])) {
    undefined.python = host_.python_version.str();
  } else if (const Loader::Object supplier = likely_supplier(attempt.process, object, missing[0]);
             supplier.elf != nullptr) {
    undefined.supplier_path = supplier.path;
    undefined.supplier = supplier.package;
  }
  return LoadFailure{certain ? Gravity::file : Gravity::doubtful, undefined};
}

std::optional<Cause> LoadModel::note_on(const CheckedPackage& package,
                                        const Loader::Link& link) const {
  if (link.from.package.empty()) return std::nullopt;
  if (link.to.elf == nullptr) {
    // An image gets the driver's libraries when it starts.
    if (is_driver_library(link.name) && host_.gpu.driver.empty() && host_.is_particular() &&
        !host_.loader.root.is_image())
      return cause::MissingDriver{link.name};
    return std::nullopt;
  }
  const bool hosts_cuda = link.to.package.empty() && is_cuda_library(link.name);
  if (!hosts_cuda) return std::nullopt;
  const Loader::Object* own = loader_.find_anywhere(link.name, package.name);
  if (own != nullptr && !link.library_path_entry.empty())
    return cause::Shadowed{link.name, link.library_path_entry, own->package};
  // If torch has loaded it, that has been said of torch.
  if (own == nullptr && (&package == torch_ || !with_torch_.contains(link.name)))
    return cause::ToolkitOnly{link.name, link.to.path};
  return std::nullopt;
}

}  // namespace provision
