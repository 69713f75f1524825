#include "binary/verdict.h"

#include "spec/libraries.h"

namespace provision {
namespace {

using Supplier = cause::MissingLibrary::Supplier;

struct Tried {
  const Library* library = nullptr;
  LoadModel::Result result;

  bool may_load() const {
    return !result.failure || result.failure->gravity == LoadFailure::Gravity::doubtful;
  }
  /// Null if it loads, or fails for another reason.
  const cause::MissingLibrary* missing_library() const {
    return result.failure ? std::get_if<cause::MissingLibrary>(&result.failure->cause) : nullptr;
  }
};

/// The libraries that Python may load. One that another needs is tried through that one, whose run
/// paths it may rely on.
std::vector<const Library*> entry_points(const Binaries& binaries) {
  std::set<std::string> needed;
  for (const Library& library : binaries.libraries) {
    if (!library.elf.program) needed.insert(library.elf.needed.begin(), library.elf.needed.end());
  }
  std::vector<const Library*> entries;
  for (const Library& library : binaries.libraries) {
    const bool is_needed =
        needed.contains(library.file_name()) || needed.contains(library.elf.soname);
    if (library.is_module() || (!is_needed && !library.elf.program)) entries.push_back(&library);
  }
  return entries;
}

/// Whether no order of loading, and no other package, can make it load here.
bool is_beyond_help(const Finding& finding) {
  return finding
      .is<cause::DamagedFile, cause::WrongMachine, cause::OldGlibc, cause::ExecutableStack>();
}

/// A package that imports torch, and has a library for each of several CUDAs, takes the one for
/// torch's. On a GPU host its library for the CPU is no substitute.
std::optional<Finding> no_build_for_cuda(const CheckedPackage& package, PackageCode& code,
                                         const CheckHost& host) {
  if (host.gpu.cuda_part().gpus.empty() || host.torch_cuda().empty()) return std::nullopt;
  std::map<std::string, std::set<std::string>> by_group;
  for (const Library* library : entry_points(package.binaries)) {
    if (const std::string cuda = cuda_in_path(library->path); !cuda.empty())
      by_group[library->variant_group()].insert(cuda);
  }
  Strings majors;
  for (const auto& [group, versions] : by_group) {
    for (const std::string& version : versions) {
      if (version.starts_with(host.torch_cuda())) return std::nullopt;
      if (versions.size() > 1) majors.push_back(version.substr(0, 2));
    }
  }
  if (majors.empty() || !code.always_imports("torch")) return std::nullopt;
  sort_unique(majors);
  return Finding{package.name, "", cause::NoBuildForCuda{majors, host.torch_cuda()}};
}

class Judge {
 public:
  Judge(const CheckedPackage& package, LoadModel& model, const GpuHost& gpu)
      : package_(package),
        gpu_(gpu),
        code_(model.code_of(package.name)),
        has_torch_(model.torch() != nullptr) {
    for (const Library* library : entry_points(package.binaries)) {
      const Tried& tried = all_.emplace_back(Tried{library, model.try_load(package, *library)});
      if (tried.may_load()) something_loads_ = true;
      if (tried.may_load() && library->is_module()) a_module_loads_ = true;
      if (tried.result.failure) continue;
      if (library->is_module() && !library->elf.links_torch()) works_without_torch_ = true;
      working_groups_.insert({library->variant_group(), library->variant_group(gpu)});
      for (const std::string& name : tried.result.found)
        working_families_.insert(library_family(name));
    }
    // A library that only a failing plug-in needs is the one that is used.
    for (const Library& library : package.binaries.libraries) {
      if (something_loads_ || std::ranges::any_of(package.binaries.libraries, &Library::is_module))
        break;
      something_loads_ = !library.elf.program && !library.elf.links_torch() &&
                         !package.binaries.links_torch() &&
                         !model.try_load(package, library).failure;
    }
  }

  Findings findings() {
    Findings findings;
    for (const Tried& tried : all_) {
      const Library& library = *tried.library;
      for (const Cause& note : tried.result.notes)
        findings.push_back({package_.name, library.path, note, severity_of_note(note)});
      if (!tried.result.failure) continue;
      const bool replaceable = has_working_alternative(tried);
      // Files for other Pythons are what makes one wheel serve several.
      if (replaceable && std::holds_alternative<cause::WrongPython>(tried.result.failure->cause))
        continue;
      const Usage usage = code_.usage_of(library);
      if (usage != Usage::on_import && (replaceable || &mildest_variant(tried) != &tried)) continue;
      add(finding_for(tried, usage), findings);
    }
    return findings;
  }

 private:
  /// What the host lacks for the GPU matters to a package that is of no use without one.
  Finding::Severity severity_of_note(const Cause& note) const {
    const auto is_about_driver = [](const Cause& cause) {
      return std::holds_alternative<cause::MissingDriver>(cause);
    };
    const auto loads_without_driver = [&](const Tried& tried) {
      return tried.library->is_module() &&
             std::ranges::none_of(tried.result.notes, is_about_driver);
    };
    const bool only_with_driver = is_about_driver(note) && a_module_loads_ &&
                                  std::ranges::none_of(all_, loads_without_driver);
    return package_.is_for_gpu() || only_with_driver ? Finding::Severity::doubtful
                                                     : Finding::Severity::note;
  }

  /// Another build of it loads. So does one that takes another version of the library that this one
  /// misses, as with one build for each FFmpeg.
  bool has_working_alternative(const Tried& tried) const {
    const cause::MissingLibrary* missing = tried.missing_library();
    const bool by_version = missing != nullptr && missing->supplier == Supplier::system &&
                            working_families_.contains(library_family(missing->need.library));
    return by_version || working_groups_.contains(tried.library->variant_group(gpu_));
  }

  /// Of the builds of one library, which all fail, the one that comes nearest to loading.
  const Tried& mildest_variant(const Tried& tried) const {
    const std::string group = tried.library->variant_group(gpu_);
    const Tried* mildest = nullptr;
    for (const Tried& other : all_) {
      if (!other.result.failure || other.library->variant_group(gpu_) != group) continue;
      if (mildest == nullptr || other.result.failure->gravity < mildest->result.failure->gravity)
        mildest = &other;
    }
    return *mildest;
  }

  /// For taking torch's tensors, in a package that has a use without torch.
  bool is_bridge_to_torch(const Library& library) {
    return library.elf.links_torch() && works_without_torch_ && !package_.pinned &&
           !code_.always_imports("torch");
  }

  /// Whether it is a module that no package and no variable can make load.
  bool is_lost(const Tried& tried) const {
    if (tried.may_load() || !tried.library->is_module() || has_working_alternative(tried))
      return false;
    const Finding finding{.cause = tried.result.failure->cause};
    return finding.is<cause::OldNumpyAbi>() || is_beyond_help(finding);
  }

  bool is_mostly_lost() const {
    const auto lost =
        std::ranges::count_if(all_, [&](const Tried& tried) { return is_lost(tried); });
    const auto loading = std::ranges::count_if(
        all_, [](const Tried& tried) { return tried.library->is_module() && tried.may_load(); });
    return loading > 0 && lost > loading;
  }

  bool breaks_package(const Tried& tried, const Finding& finding, Usage usage) {
    if (tried.may_load()) return false;
    if (usage == Usage::on_import || (is_lost(tried) && is_mostly_lost())) return true;
    const Library& library = *tried.library;
    // A module that no code of the package loads is there for the user to import.
    const bool for_the_user =
        usage == Usage::unknown && library.is_module() && !code_.loads_by_hand(true);
    const bool used = usage == Usage::named || usage == Usage::by_pattern || for_the_user;
    // Whatever the others do, there is no fallback from the one that is meant for this GPU.
    if (library.is_named_for(gpu_) && package_.is_for_gpu() &&
        (library.is_module() || used || usage == Usage::with_fallback))
      return true;
    // Operators that are built for another torch or CUDA are lost, even if the import goes on.
    const bool other_build =
        tried.result.failure->gravity == LoadFailure::Gravity::build && library.elf.links_torch();
    if (other_build && (used || usage == Usage::with_fallback) && !is_bridge_to_torch(library))
      return true;
    if (library.is_module() ? a_module_loads_ : something_loads_) return false;
    if (used) return true;
    // With no code, a package is its libraries.
    if (!code_.is_empty() || is_seldom_used(tried, usage)) return false;
    return is_beyond_help(finding) || package_.pinned || top_level_modules(*package_.files).empty();
  }

  /// Many packages ship parts that load on few machines, and a warning for each would hide the
  /// rest.
  bool is_seldom_used(const Tried& tried, Usage usage) const {
    const Library& library = *tried.library;
    const bool unused = usage == Usage::unknown && !library.is_module();
    const auto is_other_build = [&](const Tried& other) {
      return &other != &tried && other.library->variant_group() == library.variant_group();
    };
    // Plug-ins for a range of older torches.
    if (std::holds_alternative<cause::MissingSymbols>(tried.result.failure->cause))
      return unused && std::ranges::any_of(all_, is_other_build);
    if (!something_loads_ || library.elf.links_torch()) return false;
    // Back ends for MPI, InfiniBand and the like. One for CUDA is what the package was chosen for,
    // unless its other modules have theirs.
    const cause::MissingLibrary* missing = tried.missing_library();
    if (missing == nullptr || missing->supplier == Supplier::own_wheel) return unused;
    const bool has_cuda = std::ranges::any_of(working_families_, is_cuda_library) &&
                          cuda_major_of(missing->need.library).empty() && library.is_module();
    return (missing->supplier != Supplier::cuda || has_cuda) &&
           (unused || (library.is_module() && a_module_loads_ && !package_.pinned));
  }

  Finding finding_for(const Tried& tried, Usage usage) {
    Finding finding{package_.name, tried.library->path, tried.result.failure->cause};
    // It has loaded, and only its use of the GPU is lost.
    if (finding.is<cause::OldDriver>() && !package_.is_for_gpu() &&
        tried.result.failure->gravity == LoadFailure::Gravity::build) {
      finding.severity = Finding::Severity::doubtful;
      finding.excuse = Finding::Excuse::works_on_cpu;
      return finding;
    }
    if (breaks_package(tried, finding, usage)) return finding;
    if (!tried.may_load()) finding.excuse = Finding::Excuse::optional_part;
    const bool idle =
        is_seldom_used(tried, usage) || (!has_torch_ && is_bridge_to_torch(*tried.library));
    finding.severity = idle ? Finding::Severity::note : Finding::Severity::doubtful;
    return finding;
  }

  /// Libraries that miss versions of one library make one finding, since any version would do.
  static void add(Finding finding, Findings& findings) {
    const auto* missing = std::get_if<cause::MissingLibrary>(&finding.cause);
    for (Finding& earlier : findings) {
      auto* known = std::get_if<cause::MissingLibrary>(&earlier.cause);
      if (missing == nullptr || known == nullptr || earlier.severity != finding.severity ||
          library_family(known->need.library) != library_family(missing->need.library))
        continue;
      if (known->need.library != missing->need.library)
        add_unique(known->alternatives, missing->need.library);
      return;
    }
    findings.push_back(std::move(finding));
  }

  const CheckedPackage& package_;
  const GpuHost& gpu_;
  PackageCode& code_;
  bool has_torch_;
  std::vector<Tried> all_;
  bool something_loads_ = false;
  bool a_module_loads_ = false;
  bool works_without_torch_ = false;
  std::set<std::string> working_groups_;
  std::set<std::string> working_families_;
};

}  // namespace

Findings judge_libraries(const CheckedPackage& package, LoadModel& model, const CheckHost& host) {
  if (auto finding = no_build_for_cuda(package, model.code_of(package.name), host))
    return {*finding};
  return Judge(package, model, host.gpu).findings();
}

std::vector<const Library*> used_libraries(const CheckedPackage& package, const CheckHost& host) {
  PackageCode code(package, host);
  std::vector<const Library*> libraries = entry_points(package.binaries);
  std::erase_if(libraries, [&](const Library* library) {
    if (library->is_module()) return !host.can_import(library->file_name());
    return !library->elf.links_torch() || code.usage_of(*library) == Usage::unknown;
  });
  return libraries;
}

}  // namespace provision
