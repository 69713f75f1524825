#include "binary/check.h"

#include <cstring>

#include "binary/symbols.h"
#include "spec/cuda.h"
#include "spec/version.h"
#include "util/error.h"
#include "wheel/metadata.h"

namespace provision {
namespace {

using Role = Library::Role;

/// Why one library will not load.
struct Fault {
  /// `mismatch` means that the whole build is for another torch, CUDA or system.
  enum class Kind { doubtful, plain, mismatch };
  Kind kind;
  std::string text;
  std::string hint;
};

bool is_system_library(const std::string& name) {
  return name.starts_with("ld-linux") || name.starts_with("libpython3") ||
         includes(Strings{"libc", "libm", "libdl", "librt", "libpthread", "libutil", "libresolv",
                          "libgcc_s", "libstdc++", "libz"},
                  before(name, ".so"));
}

bool is_other_vendors(const std::string& name) {
  return starts_with_any(name, "libamdhip libhip libhsa libroc libsycl libze_");
}

bool file_holds(const fs::path& path, std::string_view text) {
  const MappedFile file(path);
  return !file.bytes().empty() &&
         memmem(file.bytes().data(), file.bytes().size(), text.data(), text.size()) != nullptr;
}

/// Whether the package's Python code loads libraries by hand, which the loader cannot foresee.
bool loads_by_hand(const CheckedPackage& package, bool own_library) {
  Strings marks{"CDLL", "LoadLibrary", "load_nvidia_dynamic_lib", "dlopen"};
  if (own_library) marks.emplace_back("load_library");
  return package.files != nullptr && any_of(*package.files, [&](const FileEntry& file) {
           const fs::path path = package.root / file.path;
           return file.path.ends_with(".py") && is_file(path) &&
                  any_of(marks, [&](const std::string& mark) { return file_holds(path, mark); });
         });
}

class Checker {
 public:
  Checker(const std::vector<CheckedPackage>& packages, const CheckHost& host)
      : packages_(packages),
        host_(host),
        loader_(host.loader),
        torch_(find_named(packages, "torch")) {
    for (const CheckedPackage& package : packages) {
      for (const Library& library : package.findings.libraries) {
        if (library.problem.empty()) loader_.add_file(object_of(package, library));
        if (!library.elf.torch_exports.empty()) exporters_.push_back(&library.elf);
      }
    }
  }

  std::vector<Issue> run() {
    process_ = loader_.start(host_.python);
    if (torch_ != nullptr) import_torch();
    for (const CheckedPackage& package : packages_) {
      if (!package.judged) continue;
      if (&package != torch_) judge(package);
      append(issues_, check_gpu_code(package.name, package.findings, host_.gpu));
    }
    return issues_;
  }

 private:
  Loader::Object object_of(const CheckedPackage& package, const Library& library) const {
    const Placement place = Placement::of(library.path);
    fs::path base = place.in_site_packages() ? package.site : host_.prefix;
    if (place.scheme == Placement::Scheme::scripts) base /= "bin";
    return {(base / place.path).lexically_normal(), &library.elf, package.name};
  }

  void warn(const CheckedPackage& package, const std::string& text) {
    if (package.judged) issues_.push_back({package.name, text, "", false});
  }

  void import_torch() {
    const auto& libraries = torch_->findings.libraries;
    // A torch with no module of its own loads whatever it holds from Python.
    torch_loads_by_hand_ = torch_->findings.surest_role() != Role::main_module;
    std::vector<const Library*> roots;
    for (const Library& library : libraries) {
      const std::string name = after_last(library.path, '/');
      if (name == "libtorch_global_deps.so") roots.insert(roots.begin(), &library);
      if (library.role() == Role::main_module) roots.push_back(&library);
    }
    const size_t imported = roots.size();
    for (const Library& library : libraries) {
      if (torch_loads_by_hand_ || is_torch_library(after_last(library.path, '/')))
        roots.push_back(&library);
    }
    for (size_t i = 0; i < roots.size(); ++i) {
      const Library& library = *roots[i];
      if (i >= imported && process_.contains(library.elf.soname)) continue;
      const auto fault = try_load(*torch_, library, process_);
      process_.emplace(after_last(library.path, '/'), object_of(*torch_, library));
      if (!fault || !torch_->judged ||
          any_of(issues_, [](const Issue& issue) { return issue.certain; }))
        continue;
      const bool needed = i < imported || is_torch_library(after_last(library.path, '/'));
      issues_.push_back(
          {"torch", fault->text, fault->hint, needed && fault->kind != Fault::Kind::doubtful});
    }
    for (const auto& [name, object] : process_) {
      if (object.package.empty() && !object.elf->torch_exports.empty())
        exporters_.push_back(object.elf);
    }
  }

  void judge(const CheckedPackage& package) {
    struct Group {
      Role role = Role::other;
      bool works = false;
      std::optional<Fault> fault;
    };
    std::map<std::string, Group> groups;
    for (const Library& library : package.findings.libraries) {
      Loader::Process process = process_;
      const auto fault = try_load(package, library, process);
      Group& group = groups[library.variant_group()];
      group.role = std::min(group.role, library.role());
      group.works = group.works || !fault;
      if (fault && (!group.fault || fault->kind < group.fault->kind)) group.fault = fault;
    }
    const Role surest = package.findings.surest_role();
    const bool something_works = any_of(groups, [&](const auto& entry) {
      const Group& group = entry.second;
      return group.role == surest &&
             (group.works || (group.fault && group.fault->kind == Fault::Kind::doubtful));
    });
    for (const auto& [name, group] : groups) {
      if (group.works || !group.fault) continue;
      const Fault& fault = *group.fault;
      const bool mismatch =
          fault.kind == Fault::Kind::mismatch &&
          group.role <= std::max(Role::module, std::min(surest, Role::torch_library));
      const bool certain =
          fault.kind != Fault::Kind::doubtful && (group.role == Role::main_module || mismatch ||
                                                  (group.role == surest && !something_works));
      const bool optional = !certain && fault.kind != Fault::Kind::doubtful;
      issues_.push_back(
          {package.name,
           optional ? fault.text + "; that part of the package may be optional" : fault.text,
           fault.hint, certain});
    }
  }

  std::optional<Fault> try_load(const CheckedPackage& package, const Library& library,
                                Loader::Process& process) {
    if (!library.problem.empty()) {
      return Fault{Fault::Kind::mismatch,
                   fmt::format("has a broken {}: {}", library.path, library.problem),
                   "pin another build; this one is damaged"};
    }
    if (library.elf.machine != host_.loader.machine) {
      return Fault{Fault::Kind::mismatch,
                   fmt::format("has {} for {}, not {}", library.path, library.elf.machine,
                               host_.loader.machine),
                   fmt::format("pin a build for {}", host_.loader.machine)};
    }
    std::optional<Fault> worst;
    const auto note = [&](const std::optional<Fault>& fault) {
      if (fault && (!worst || fault->kind > worst->kind)) worst = fault;
    };
    std::vector<Loader::Link> links = loader_.load(object_of(package, library), process);
    for (size_t i = 0; i < links.size(); ++i) {
      const Loader::Link link = links[i];
      if (link.from.package.empty()) continue;
      const Loader::Object* elsewhere =
          link.to.elf == nullptr ? loader_.find_anywhere(link.name) : nullptr;
      // torch finds its CUDA libraries on sys.path when its run paths fail.
      if (elsewhere != nullptr && &package == torch_) {
        if (process.emplace(link.name, *elsewhere).second)
          append(links, loader_.load(*elsewhere, process));
        continue;
      }
      note(link.to.elf == nullptr ? missing_library(package, link, elsewhere)
                                  : missing_version(link));
      note(old_glibc(link.from));
      note_host_cuda(package, link);
    }
    if (&package != torch_) note(missing_symbols(package, library));
    return worst;
  }

  static std::string file_of(const Loader::Object& object) { return after_last(object.path, '/'); }

  std::optional<Fault> missing_library(const CheckedPackage& package, const Loader::Link& link,
                                       const Loader::Object* elsewhere) {
    const std::string& name = link.name;
    if (host_.python.empty() && is_system_library(name)) return std::nullopt;
    if (is_driver_library(name)) {
      if (host_.gpu.driver.empty() && !host_.python.empty())
        warn(package,
             fmt::format("needs {}, which comes with the NVIDIA driver; this machine has none",
                         name));
      return std::nullopt;
    }
    const std::string needs = fmt::format("needs {} (for {})", name, file_of(link.from));
    if (elsewhere != nullptr) {
      const bool by_hand = loads_by_hand(package, elsewhere->package == package.name) ||
                           (torch_loads_by_hand_ && is_cuda_library(name));
      if (by_hand && elsewhere->package == package.name) return std::nullopt;
      return Fault{
          by_hand ? Fault::Kind::doubtful : Fault::Kind::plain,
          fmt::format("{}, which {} holds where the loader does not look{}", needs,
                      elsewhere->package, by_hand ? "; the package may load it by itself" : ""),
          fmt::format("pin a build for this row's torch and CUDA, or put {} on LD_LIBRARY_PATH",
                      fs::path(elsewhere->path).parent_path().string())};
    }
    if (is_torch_library(name)) {
      return Fault{Fault::Kind::mismatch,
                   fmt::format("{}, {}", needs,
                               torch_ == nullptr
                                   ? "and this row has no torch"
                                   : fmt::format("which torch {} does not have", torch_->version)),
                   "state the build's torch and CUDA in its key, or leave it out of this row with "
                   "`without` or `optional`"};
    }
    const auto has_cuda_code = [](const Library& library) {
      return !library.elf.fatbin.containers.empty();
    };
    if (is_other_vendors(name) && any_of(package.findings.libraries, has_cuda_code)) {
      return Fault{Fault::Kind::doubtful,
                   needs + ", which only its backend for another vendor's GPUs uses"};
    }
    if (is_cuda_library(name)) {
      return Fault{name.starts_with("libcudart") ? Fault::Kind::mismatch : Fault::Kind::plain,
                   fmt::format("{}, which no package of this row supplies", needs),
                   "it was probably built for another CUDA; pin a build for this row's CUDA, or "
                   "add the nvidia-* package with that library to `requires`"};
    }
    return Fault{host_.python.empty() ? Fault::Kind::doubtful : Fault::Kind::plain,
                 fmt::format("{}, which is neither in the environment nor on this machine", needs),
                 name.starts_with("libpython")
                     ? "use a Python that is built as a shared library (--python)"
                     : "install the system package that has it, or put it on LD_LIBRARY_PATH"};
  }

  std::optional<Fault> old_glibc(const Loader::Object& object) const {
    const std::string need = object.elf->newest_need("GLIBC_");
    if (host_.glibc.empty() || Version::of(need) <= Version::of(host_.glibc)) return std::nullopt;
    return Fault{Fault::Kind::mismatch,
                 fmt::format("needs GLIBC_{} (for {}), and this host has glibc {}", need,
                             file_of(object), host_.glibc),
                 "use a newer base image, or pin a build made on an older one"};
  }

  std::optional<Fault> missing_version(const Loader::Link& link) const {
    const auto needs = link.from.elf->version_needs.find(link.name);
    const Strings& defined = link.to.elf->version_definitions;
    if (needs == link.from.elf->version_needs.end() || defined.empty() ||
        (host_.python.empty() && link.to.package.empty()))
      return std::nullopt;
    for (const std::string& version : needs->second) {
      if (version.starts_with("GLIBC_") || includes(defined, version)) continue;
      const std::string family = before(version, "_") + "_";
      std::string newest;
      for (const std::string& offered : defined) {
        if (offered.starts_with(family)) newest = newer_of(newest, offered.substr(family.size()));
      }
      return Fault{
          Fault::Kind::mismatch,
          fmt::format("needs {} (for {}), and {} {}", version, file_of(link.from), link.to.path,
                      newest.empty() ? "lacks it" : fmt::format("goes up to {}{}", family, newest)),
          link.name.starts_with("libstdc++")
              ? "update that libstdc++ (under conda: `conda install libstdcxx-ng`), or pin a build "
                "made with an older compiler"
              : "pin a build made against this version of that library"};
    }
    return std::nullopt;
  }

  void note_host_cuda(const CheckedPackage& package, const Loader::Link& link) {
    if (link.to.elf == nullptr || !link.to.package.empty() || !is_cuda_library(link.name)) return;
    const Loader::Object* own = loader_.find_anywhere(link.name);
    if (own != nullptr && !link.library_path_entry.empty()) {
      warn(package, fmt::format("will load {} from {}, which is on LD_LIBRARY_PATH, in place of "
                                "the one in {}; remove that entry if you see undefined symbols",
                                link.name, link.library_path_entry, own->package));
    } else if (own == nullptr && (&package == torch_ || !process_.contains(link.name))) {
      warn(package, fmt::format("needs {}, which only this machine's CUDA toolkit supplies ({}); "
                                "it will fail on a machine without one",
                                link.name, link.to.path));
    }
  }

  std::optional<Fault> missing_symbols(const CheckedPackage& package,
                                       const Library& library) const {
    Strings missing;
    for (const std::string& name : library.elf.torch_imports) {
      const uint64_t hash = symbol_hash(name);
      const auto exports = [&](const Elf* elf) {
        return std::binary_search(elf->torch_exports.begin(), elf->torch_exports.end(), hash);
      };
      if (!any_of(exporters_, exports)) missing.push_back(name);
    }
    if (missing.empty()) return std::nullopt;
    std::sort(missing.begin(), missing.end());
    const std::string symbols =
        fmt::format("needs {}{} (for {})", demangle(missing[0]),
                    missing.size() > 1 ? fmt::format(" and {} more", missing.size() - 1) : "",
                    after_last(library.path, '/'));
    if (torch_ == nullptr)
      return Fault{Fault::Kind::mismatch, symbols + ", and this row has no torch",
                   "state the build's torch in its key"};
    const auto own = package.findings.cxx11abi();
    const auto torchs = torch_->findings.cxx11abi();
    if (own && torchs && own != torchs) {
      const auto label = [](bool abi) {
        return abi ? "with the C++11 ABI (cxx11abiTrue)" : "without the C++11 ABI (cxx11abiFalse)";
      };
      return Fault{
          Fault::Kind::mismatch,
          fmt::format("{}: it is built {}, and torch {} {}", symbols, label(*own), torch_->version,
                      label(*torchs)),
          fmt::format("pin the cxx11abi{} build of {}", *torchs ? "True" : "False", package.name)};
    }
    return Fault{Fault::Kind::mismatch,
                 fmt::format("{}, which torch {} does not export: it was built for another torch",
                             symbols, torch_->version),
                 fmt::format("correct its key, pin a build for torch {} with `provision add URL`, "
                             "or make one with `provision build {}`",
                             torch_->version, package.name)};
  }

  const std::vector<CheckedPackage>& packages_;
  const CheckHost& host_;
  Loader loader_;
  const CheckedPackage* torch_;
  bool torch_loads_by_hand_ = false;
  std::vector<const Elf*> exporters_;
  Loader::Process process_;
  std::vector<Issue> issues_;
};

}  // namespace

std::vector<Issue> check_binaries(const std::vector<CheckedPackage>& packages,
                                  const CheckHost& host) {
  return Checker(packages, host).run();
}

void check_fingerprint(const CheckedPackage& package, const Fingerprint& fingerprint) {
  Strings matches;
  for (const FileEntry& file : *package.files) {
    if (file.path.ends_with(fingerprint.file)) matches.push_back(file.path);
  }
  std::string why;
  if (matches.size() != 1) {
    why = fmt::format("exactly one file must end in `{}`, and {} do", fingerprint.file,
                      matches.empty() ? "none" : join_some(matches, 3));
  } else if (!file_holds(package.root / matches[0], fingerprint.text)) {
    why = fmt::format("{} does not hold `{}`", matches[0], fingerprint.text);
  } else {
    return;
  }
  throw Error(Code::integrity, fmt::format("{} fails its fingerprint: {}", package.name, why),
              "pin the patched build, or correct `contains`");
}

}  // namespace provision
