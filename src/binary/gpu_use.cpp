#include "binary/gpu_use.h"

#include "binary/load_model.h"
#include "spec/libraries.h"
#include "spec/packages.h"

namespace provision {
namespace {

using Why = cause::GpuUnused::Why;

/// What the loader does not find of the toolkit's libraries that one file links to or opens.
struct Unfound {
  /// Those that no package has either.
  Strings missing_links;
  Strings missing_opened;
  /// Where packages have the others, by name.
  std::map<std::string, Loader::Object> held;

  Strings folders() const {
    Strings all;
    for (const auto& [name, object] : held) add_unique(all, fs::path(object.path).parent_path());
    return all;
  }
};

bool is_gpu_code(const CheckedPackage& package, const Library& library) {
  return library.problem.empty() && package.has_as_gpu_code(library.file_name());
}

/// Those that the table says a GPU library's code opens.
Strings surely_opened(const CheckedPackage& package, const Library& library) {
  if (!is_gpu_code(package, library)) return {};
  return GpuLibrary::of(package.name)->opened_by(package.name, Version::of(package.version));
}

std::string cuda_of_code(const CheckedPackage& package, const Library& library) {
  const Elf opener{.needed = surely_opened(package, library)};
  return newer_of(library.elf.runtime(), opener.runtime());
}

CheckHost without_toolkits(CheckHost host) {
  host.loader.paths.library_path.clear();
  host.loader.ignore_host_toolkits = true;
  return host;
}

class Searcher {
 public:
  Searcher(const std::vector<CheckedPackage>& packages, const CheckHost& host)
      : packages_(packages), host_(host), loader_(loader_of(packages, host)) {}

  Unfound unfound_by(const CheckedPackage& package, const Library& library) {
    const Strings sure = surely_opened(package, library);
    // `dlopen` searches as for a link of the file that calls it.
    Elf opener{.rpath = library.elf.rpath, .runpath = library.elf.runpath};
    if (is_gpu_code(package, library) || package.is_own_build) opener.needed = library.elf.needed;
    append(opener.needed, sure);
    append(opener.needed, library.elf.opened);
    Loader::Object object = object_in(package, library, host_);
    object.elf = &opener;

    Unfound unfound;
    Loader::Process process;
    std::vector<Loader::Link> links = loader_.load(object, process);
    for (size_t i = 0; i < links.size(); ++i) {
      const Loader::Link link = links[i];
      if (link.to.elf != nullptr || !is_cuda_library(link.name)) continue;
      const Loader::Object* held = loader_.find_anywhere(link.name, package.name);
      const bool is_link = link.from.elf != &opener || includes(library.elf.needed, link.name);
      if (held == nullptr) {
        if (is_link) add_unique(unfound.missing_links, link.name);
        if (!is_link && includes(sure, link.name)) add_unique(unfound.missing_opened, link.name);
      } else if (process.emplace(link.name, *held).second) {
        if (is_cuda_package(held->package) && (is_link || !loads_it_by_hand(package, link.name)))
          unfound.held[link.name] = *held;
        append(links, loader_.load(*held, process));
      }
    }
    return unfound;
  }

  Unfound unfound_anywhere_by(const CheckedPackage& package, const Library& library) const {
    const CheckHost bare = without_toolkits(host_);
    return Searcher(packages_, bare).unfound_by(package, library);
  }

  /// LD_LIBRARY_PATH goes before the run path by which another file finds a copy of its own. Copies
  /// of NVIDIA's files that only find each other, as Triton has them, do not count.
  bool would_hide_a_copy(const fs::path& folder) {
    const auto is_there = [&](const std::string& name) {
      return loader_.files().contains(folder / name);
    };
    for (const auto& [path, object] : loader_.files()) {
      const Elf& elf = *object.elf;
      if (elf.runpath.empty() || is_there(after_last(path, '/'))) continue;
      Elf asker{.needed = elf.needed, .runpath = elf.runpath};
      append(asker.needed, elf.opened);
      asker.needed = those(asker.needed, is_there);
      Loader::Process process;
      for (const Loader::Link& link : loader_.load({path, &asker}, process)) {
        if (link.from.elf == &asker && !link.to.package.empty() &&
            link.to.path != folder / link.name)
          return true;
      }
    }
    return false;
  }

  /// Whether `import torch` loads all those that packages hold.
  bool are_torchs(const Unfound& unfound) const {
    const CheckedPackage* torch = find_named(packages_, "torch");
    const Strings loaded = torch == nullptr ? Strings{} : torch->binaries.outside_needs();
    return std::ranges::all_of(unfound.held,
                               [&](const auto& entry) { return includes(loaded, entry.first); });
  }

  /// Whether nothing else shows that a file which merely names a library would get it.
  bool counts_on_loader(const CheckedPackage& package, const Unfound& unfound) const {
    PackageCode code(package, host_);
    return !are_torchs(unfound) && !code.always_imports("torch") &&
           !code.mentions("load_nvidia_dynamic_lib");
  }

 private:
  /// That is no help to a link, since ONNX Runtime leaves it to the user to call that code.
  bool loads_it_by_hand(const CheckedPackage& package, const std::string& name) const {
    PackageCode code(package, host_);
    return code.mentions(name) && code.loads_by_hand(false);
  }

  const std::vector<CheckedPackage>& packages_;
  const CheckHost& host_;
  Loader loader_;
};

bool may_open_cuda(const CheckedPackage& package, const Library& library) {
  const bool names_any =
      !library.elf.opened.empty() ||
      (package.is_own_build && std::ranges::any_of(library.elf.needed, is_cuda_library));
  return names_any && !library.elf.program && !package.binaries.links_torch() &&
         !comes_with_torch(package.name) && !is_cuda_binding(package.name) &&
         !package.name.starts_with("nvidia-");
}

/// NVIDIA's libraries open each other by name too, so a framework that finds none gets them all.
Strings folders_for_cuda(const std::string& major, const std::vector<CheckedPackage>& packages,
                         const CheckHost& host) {
  Strings folders;
  for (const CheckedPackage& package : packages) {
    if (!is_cuda_package(package.name) || package.cuda().str() != major) continue;
    for (const Library& library : package.binaries.libraries) {
      if (is_cuda_library(library.file_name()))
        add_unique(folders, fs::path(object_in(package, library, host).path).parent_path());
    }
  }
  return folders;
}

std::optional<Finding> judge_gpu_code(const CheckedPackage& package, const Library& library,
                                      Searcher& searcher, const CheckHost& host) {
  const std::string cuda = cuda_of_code(package, library);
  Finding finding{package.name, library.path};
  if (!package.is_for_gpu()) finding.severity = Finding::Severity::doubtful;
  if (host.is_too_old_for(cuda)) {
    finding.cause = cause::OldDriver{cuda, host.gpu.cuda};
    return finding;
  }
  if (host.lacks_dependencies) return std::nullopt;

  Unfound unfound = searcher.unfound_by(package, library);
  // What mends it must not count on the parts that this machine's toolkit happens to have.
  if (!unfound.missing_links.empty()) unfound = searcher.unfound_anywhere_by(package, library);
  cause::GpuUnused unused{Why::missing_libraries, GpuLibrary::of(package.name)->name, cuda,
                          unfound.missing_links};
  append(unused.details, unfound.missing_opened);
  // Python code may yet load what is only opened, from a toolkit that a variable names.
  if (unfound.missing_links.empty()) finding.severity = Finding::Severity::doubtful;
  if (unused.details.empty()) {
    if (unfound.held.empty()) return std::nullopt;
    unused.why = Why::out_of_reach;
    unused.details = each_of(std::views::keys(unfound.held), std::identity());
    unused.folders = unfound.folders();
    // Most programs that have torch import it first.
    if (searcher.are_torchs(unfound)) finding.severity = Finding::Severity::note;
  }
  finding.cause = unused;
  return finding;
}

/// For a package whose binaries need not show its CUDA, since they open the driver themselves.
std::optional<Finding> named_for_newer_cuda(const CheckedPackage& package, const CheckHost& host) {
  const std::string cuda = package.cuda().str();
  const bool is_binding = is_cuda_binding(package.name) && !package.binaries.libraries.empty() &&
                          cuda != host.torch_cuda();
  if (!host.is_too_old_for(cuda) || (!is_gpu_package(package.name) && !is_binding))
    return std::nullopt;
  return Finding{package.name, "", cause::OldDriver{cuda, host.gpu.cuda},
                 is_binding ? Finding::Severity::doubtful : Finding::Severity::broken};
}

/// Some projects install a build for each CUDA, and choose among them when they run.
bool has_twin_that_runs(const CheckedPackage& package, const std::vector<CheckedPackage>& packages,
                        const CheckHost& host) {
  if (cuda_major_in_name(package.name).empty()) return false;
  return std::ranges::any_of(packages, [&](const CheckedPackage& other) {
    const std::string major = cuda_major_in_name(other.name);
    return !major.empty() && !host.is_too_old_for(major) &&
           without_cuda_major(other.name) == without_cuda_major(package.name);
  });
}

}  // namespace

Strings folders_out_of_reach(const std::vector<CheckedPackage>& packages, const CheckHost& host) {
  const CheckHost bare = without_toolkits(host);
  Searcher searcher(packages, bare);
  Strings folders;
  for (const CheckedPackage& package : packages) {
    for (const Library& library : package.binaries.libraries) {
      const bool is_known = is_gpu_code(package, library);
      if (!is_known && !may_open_cuda(package, library)) continue;
      const Unfound unfound = searcher.unfound_by(package, library);
      if (is_known ? unfound.held.empty() : !searcher.counts_on_loader(package, unfound)) continue;
      append(folders, unfound.folders());
      if (is_known)
        append(folders, folders_for_cuda(cuda_of_code(package, library), packages, host));
    }
  }
  sort_unique(folders);
  std::erase_if(folders,
                [&](const std::string& folder) { return searcher.would_hide_a_copy(folder); });
  return folders;
}

void check_gpu_use(const std::vector<CheckedPackage>& packages, const CheckHost& host,
                   Findings& findings) {
  if (host.gpu.cuda_part().gpus.empty()) return;
  Searcher searcher(packages, host);
  for (const CheckedPackage& package : packages) {
    if (!package.judged) continue;
    if (const auto finding = named_for_newer_cuda(package, host)) {
      std::erase_if(findings, [&](const Finding& other) { return other.package == package.name; });
      findings.push_back(*finding);
      continue;
    }
    if (has_twin_that_runs(package, packages, host)) {
      std::erase_if(findings, [&](const Finding& other) {
        return other.package == package.name && other.is<cause::OldDriver>();
      });
    }
    for (const Library& library : package.binaries.libraries) {
      if (!is_gpu_code(package, library)) continue;
      const auto finding = judge_gpu_code(package, library, searcher, host);
      std::erase_if(findings, [&](const Finding& other) {
        return finding && other.package == package.name && !other.is_broken() &&
               other.is<cause::MissingLibrary, cause::LibraryOutOfReach, cause::OldDriver>();
      });
      if (finding) findings.push_back(*finding);
    }
  }
}

}  // namespace provision
