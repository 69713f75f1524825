#include "doctor/package_checks.h"

#include "binary/package_code.h"
#include "install/found_files.h"
#include "spec/packages.h"
#include "util/hash.h"

namespace provision {
namespace {

constexpr auto doubtful = Finding::Severity::doubtful;

/// The folders that Python imports from, its standard library's too.
std::set<fs::path> import_path(const std::vector<CheckedPackage>& packages, const Python& python) {
  std::set<fs::path> folders;
  for (const CheckedPackage& package : packages) folders.insert(package.site);
  if (const auto library = python.paths.find("stdlib"); library != python.paths.end())
    folders.insert(library->second);
  return folders;
}

/// By what there is to import, with or without metadata. onnxruntime-gpu, for one, stands in for
/// onnxruntime.
Finding::Severity severity_of_absence(const std::string& name, PackageCode& code,
                                      const std::set<fs::path>& folders) {
  const auto is_there = [&](const std::string& module) {
    return std::ranges::any_of(folders, [&](const fs::path& folder) {
      return is_file(folder / module / "__init__.py") || is_file(folder / (module + ".py"));
    });
  };
  const auto is_missed = [&](const std::string& module) {
    const auto is_namespace = [&](const fs::path& folder) { return is_folder(folder / module); };
    return !is_there(module) && std::ranges::none_of(folders, is_namespace) &&
           code.always_imports(module);
  };
  const Strings modules = likely_modules(name);
  if (is_there(modules[0])) return Finding::Severity::note;
  return std::ranges::any_of(modules, is_missed) ? Finding::Severity::broken : doubtful;
}

Findings unmet_requirements(const Distribution& distribution, PackageCode& code,
                            const std::set<fs::path>& folders,
                            const std::vector<CheckedPackage>& packages, const Host& host) {
  Findings findings;
  const MarkerValues markers = marker_values(host.fixed_python, host.platform);
  for (Requirement requirement : distribution.metadata().requirements) {
    if (!requirement.applies(markers)) continue;
    requirement.marker.clear();
    requirement.url.clear();
    const CheckedPackage* other = find_named(packages, requirement.name);
    if (other != nullptr &&
        (other->version.empty() || requirement.specifier.allows(lenient_version(other->version))))
      continue;
    // PyPI's torch is "2.10.0" although it is the build that others call "2.10.0+cu128".
    if (requirement.name == "torch" && host.torch &&
        requirement.specifier.allows(lenient_version(host.torch->version)))
      continue;
    findings.push_back(
        {distribution.name, "",
         cause::UnmetRequirement{requirement.str(), requirement.name,
                                 other == nullptr ? "" : other->version},
         other == nullptr ? severity_of_absence(requirement.name, code, folders) : doubtful});
  }
  return findings;
}

/// Images are often stripped of documents and tests, so only code counts.
std::optional<Finding> missing_files(const CheckedPackage& package, PackageCode& code) {
  if (package.files->empty()) return std::nullopt;
  const File site = File::open_read(package.site);
  Strings missing;
  for (const FileEntry& file : *package.files) {
    const bool is_code = file.path.ends_with(".py") || has(after_last(file.path, '/'), ".so");
    if (is_code && !file.path.starts_with("../") && !has(file.path, "/tests/") &&
        !stamp_of(file.path, site))
      missing.push_back(file.path);
  }
  if (missing.empty()) return std::nullopt;
  const auto needed = std::ranges::find_if(
      missing, [&](const std::string& path) { return code.always_runs(path); });
  const bool fatal = needed != missing.end();
  return Finding{package.name, fatal ? *needed : missing[0],
                 cause::MissingFiles{missing.size(), package.files->size()},
                 fatal ? Finding::Severity::broken : doubtful};
}

std::optional<Finding> two_versions(const Distribution& distribution,
                                    const std::vector<Distribution>& installed) {
  Strings versions;
  for (const Distribution& other : installed) {
    if (other.name == distribution.name && other.site == distribution.site &&
        !other.version.empty())
      add_unique(versions, other.version);
  }
  if (versions.size() < 2) return std::nullopt;
  return Finding{distribution.name, "", cause::TwoVersions{versions}, doubtful};
}

/// How much of what its RECORD lists is there, by size.
double share_on_disk(const Distribution& distribution) {
  const FileEntries files = distribution.recorded_files();
  const auto matching = std::ranges::count_if(files, [&](const FileEntry& file) {
    const auto stamp = stamp_of(distribution.locate(file.path));
    return file.sha256.empty() || (stamp && stamp->size == file.stamp.size);
  });
  return files.empty() ? 0 : static_cast<double>(matching) / static_cast<double>(files.size());
}

/// Of these files of `owner`'s, one that is on disk as `other` has it, and not as `owner` does.
/// Empty if there is none.
std::string overwritten_among(const Strings& paths, const CheckedPackage& other,
                              const CheckedPackage& owner) {
  if (other.site != owner.site) return "";
  for (const std::string& path : paths) {
    const auto own = std::ranges::find(*owner.files, path, &FileEntry::path);
    const auto theirs = std::ranges::find(*other.files, path, &FileEntry::path);
    if (theirs == other.files->end() || theirs->sha256 == own->sha256 || theirs->sha256.empty() ||
        own->sha256.empty())
      continue;
    const auto stamp = stamp_of(owner.site / path);
    // Sizes nearly always tell, and these files are large.
    if (stamp && stamp->size == theirs->stamp.size &&
        (own->stamp.size != theirs->stamp.size ||
         sha256_of_file(owner.site / path) == theirs->sha256))
      return path;
  }
  return "";
}

std::string overwritten_library(const CheckedPackage& other, const CheckedPackage& owner) {
  Strings shared;
  for (const Library& library : owner.binaries.libraries) {
    if (std::ranges::count(other.binaries.libraries, library.path, &Library::path) > 0)
      shared.push_back(library.path);
  }
  return overwritten_among(shared, other, owner);
}

/// Beside torch, NVIDIA's libraries have a finding of their own for this.
std::optional<Finding> overwritten(const CheckedPackage& package,
                                   const std::vector<CheckedPackage>& packages,
                                   const GpuHost& gpu) {
  if (is_cuda_package(package.name) && find_named(packages, "torch") != nullptr)
    return std::nullopt;
  const Edition own = Edition::of(package.name);
  for (const CheckedPackage& other : packages) {
    if (&other == &package) continue;
    const Edition theirs = own.family.empty() ? Edition{} : Edition::of(other.name);
    std::string path = overwritten_library(other, package);
    if (path.empty() && own.holds(theirs))
      path = overwritten_among(each_of(*package.files, &FileEntry::path), other, package);
    if (path.empty()) continue;
    Finding finding{package.name, path, cause::Overwritten{other.name, own.holds(theirs)},
                    doubtful};
    if (theirs.holds(own)) finding.severity = Finding::Severity::note;
    if (own.holds(theirs) && own.is_for_gpu && !theirs.is_for_gpu && !gpu.gpus.empty())
      finding.severity = Finding::Severity::broken;
    return finding;
  }
  return std::nullopt;
}

std::optional<Finding> not_found(const Distribution& distribution, const CheckedPackage& package) {
  if (!package.files->empty()) return std::nullopt;
  // A distribution's Python has many packages with no list of files, and nothing to check.
  return Finding{package.name, "",
                 cause::Failure{cause::Failure::Of::reading, "nothing shows where its files are",
                                "import it to see whether it works"},
                 is_editable(distribution) ? doubtful : Finding::Severity::note};
}

Findings mixed_cuda(const std::vector<CheckedPackage>& packages, const Backend& torch) {
  const std::string torch_major = torch.shortened(1).str();
  Findings findings;
  std::map<std::string, Strings> by_major;
  for (const CheckedPackage& package : packages) {
    const std::string major = cuda_major_in_name(package.name);
    if (major.empty() || major == torch_major) continue;
    const auto victim = std::ranges::find_if(packages, [&](const CheckedPackage& other) {
      return is_cuda_package(other.name) && cuda_major_in_name(other.name) != major &&
             !overwritten_library(package, other).empty();
    });
    if (victim != packages.end()) {
      findings.push_back(
          {package.name, "", cause::MixedCuda{major, torch_major, victim->name}, doubtful});
    } else if (is_cuda_package(package.name)) {
      by_major[major].push_back(package.name);
    }
  }
  for (const auto& [major, names] : by_major)
    findings.push_back({names[0], "",
                        cause::MixedCuda{major, torch_major, "", {names.begin() + 1, names.end()}},
                        doubtful});
  return findings;
}

std::optional<Finding> torch_for_other_hardware(const Backend& backend, const GpuHost& gpu) {
  if (gpu.gpus.empty()) return std::nullopt;
  if (backend.is_cpu()) return Finding{"torch", "", cause::CpuTorch{gpu.gpus[0]}, doubtful};
  if (backend.is_cuda() && !gpu.cuda.empty() &&
      backend.version().part(0) > Version::of(gpu.cuda).part(0))
    return Finding{"torch", "", cause::OldDriver{backend.str(), gpu.cuda}};
  return std::nullopt;
}

/// For a library that is installed without its GPU build. An edition for the CPU that another
/// package requires is most often meant as that.
std::optional<Finding> without_gpu_build(const GpuLibrary& library,
                                         const std::vector<Distribution>& installed,
                                         const MarkerValues& markers) {
  const auto is_for_gpu = [&](const Distribution& each) {
    return library.is_gpu_package(each.name) || library.is_stated_by({each.name}) ||
           (each.name == library.name && library.gpu_packages.empty());
  };
  if (std::ranges::any_of(installed, is_for_gpu)) return std::nullopt;
  const cause::GpuUnused unused{cause::GpuUnused::Why::no_gpu_package, library.name};
  // A library with no flavour for the CPU has been built from source.
  if (find_named(installed, library.name) != nullptr &&
      !library.flavour_for(Backend::cpu()).empty())
    return Finding{library.name, "", unused, doubtful};
  for (const std::string& name : library.cpu_packages) {
    if (find_named(installed, name) == nullptr) continue;
    const auto requires_it = [&](const Distribution& other) {
      return std::ranges::any_of(other.metadata().requirements, [&](const Requirement& each) {
        return each.name == name && each.applies(markers);
      });
    };
    return Finding{
        name, "", unused,
        std::ranges::any_of(installed, requires_it) ? Finding::Severity::note : doubtful};
  }
  return std::nullopt;
}

}  // namespace

std::vector<Distribution> list_installed(const std::vector<fs::path>& sites) {
  std::vector<Distribution> installed = list_distributions(sites);
  for (Distribution& distribution : installed) {
    // The egg-info in a source folder has none in its name.
    if (distribution.version.empty()) distribution.version = distribution.metadata().version;
  }
  const auto claim = [](const Distribution& distribution) {
    return std::pair(share_on_disk(distribution), lenient_version(distribution.version));
  };
  for (auto first = installed.begin(); first != installed.end(); ++first) {
    for (auto later = first + 1; later != installed.end() && later->site == first->site; ++later) {
      if (later->name == first->name && claim(*later) > claim(*first)) std::iter_swap(first, later);
    }
  }
  return installed;
}

std::vector<const Distribution*> in_effect(const std::vector<Distribution>& installed) {
  std::map<std::string, const Distribution*> chosen;
  for (const Distribution& distribution : installed)
    chosen.emplace(distribution.name, &distribution);
  return each_of(std::views::values(chosen), std::identity());
}

Findings check_packages(const std::vector<Distribution>& installed,
                        const std::vector<CheckedPackage>& packages, const Host& host,
                        const Python& python, const CheckHost& check_host) {
  const std::set<fs::path> folders = import_path(packages, python);
  Findings findings;
  const auto add = [&](const std::optional<Finding>& finding) {
    if (finding) findings.push_back(*finding);
  };
  for (const Distribution* distribution : in_effect(installed)) {
    const CheckedPackage& package = *find_named(packages, distribution->name);
    PackageCode code(package, check_host);
    add(two_versions(*distribution, installed));
    add(not_found(*distribution, package));
    add(overwritten(package, packages, host.gpu));
    add(missing_files(package, code));
    append(findings, unmet_requirements(*distribution, code, folders, packages, host));
  }
  for (const GpuLibrary& library : GpuLibrary::all()) {
    const bool has_build = !library.majors_for(host.gpu.other_backend()).empty();
    if (!host.gpu.gpus.empty() && has_build && library.serves(host.platform))
      add(without_gpu_build(library, installed, marker_values(host.fixed_python, host.platform)));
  }
  if (!host.torch) return findings;
  const Backend& backend = host.torch->key.backend;
  add(torch_for_other_hardware(backend, host.gpu));
  if (backend.is_cuda()) append(findings, mixed_cuda(packages, backend));
  return findings;
}

Findings hidden_copies(const std::vector<Distribution>& installed,
                       const Surroundings& surroundings) {
  Findings findings;
  for (const Distribution& distribution : installed) {
    const fs::path& first = find_named(installed, distribution.name)->site;
    const auto folder =
        std::ranges::find(surroundings.earlier_folders, first, &Surroundings::Folder::path);
    if (first == distribution.site || folder == surroundings.earlier_folders.end()) continue;
    // Upgrading a system's package is what `pip install --user` is for.
    findings.push_back(
        {distribution.name, "", cause::Hidden{distribution.name, first, folder->variable},
         folder->variable.empty() && !comes_with_torch(distribution.name) ? Finding::Severity::note
                                                                          : doubtful});
  }
  return findings;
}

}  // namespace provision
