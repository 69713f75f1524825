#include "solve/toolkit.h"

#include "solve/additions.h"
#include "solve/cuda_use.h"
#include "solve/flavouring.h"
#include "solve/locker.h"
#include "spec/cuda.h"
#include "spec/kernels.h"

namespace provision {
namespace {

/// Solves for the toolkit alone, held to what the row has.
class ToolkitLocker {
 public:
  ToolkitLocker(const LockedRow& row, const LockRequest& request, const Manifest& manifest,
                const LockServices& services)
      : row_(row), request_(request), manifest_(manifest), services_(services) {
    services_.reporter = silent_;
  }

  /// Throws a conflict if there is none.
  std::vector<LockedPackage> lock(const Version& release, bool with_ninja) {
    std::vector<LockedPackage> parts;
    Requirements roots;
    if (is_toolkit_in_wheels(release)) {
      roots = {toolkit_requirement(release)};
      if (!is_on_index(roots[0].name))
        throw Conflict(fmt::format("the index has no {}", roots[0].name));
      if (is_on_index(cuobjdump_requirement(release).name))
        roots.push_back(cuobjdump_requirement(release));
    } else {
      parts = archives(release);
    }
    for (const std::string& name : with_ninja ? build_tools() : Strings{}) {
      if (const LockedPackage* present = find_named(row_.packages, name)) {
        parts.push_back(*present);
      } else if (!includes(request_.row.without, name) && is_on_index(name)) {
        roots.push_back({name});
      }
    }
    if (!roots.empty()) append(parts, solve(roots));
    return parts;
  }

 private:
  bool is_on_index(const std::string& name) const {
    return services_.index_client.has_package(manifest_.index_for(name), name);
  }

  /// torch's extension builder imports setuptools, and not every torch requires it.
  Strings build_tools() const {
    const bool has_torch = row_.host_torch || find_named(row_.packages, "torch") != nullptr;
    return has_torch ? Strings{"ninja", "setuptools"} : Strings{"ninja"};
  }

  std::vector<LockedPackage> archives(const Version& release) const {
    const std::string listed = archives_release(release);
    if (listed.empty())
      throw Conflict(fmt::format("no archives are known of CUDA {}", release.str()));
    for (const LockedRow* precedent : request_.precedents) {
      if (precedent->key.platform != row_.key.platform ||
          toolkit_release_among(precedent->versions()) != Version::of(listed).prefix(2))
        continue;
      std::vector<LockedPackage> kept = those(precedent->packages, [](const LockedPackage& each) {
        return each.kind == LockedPackage::Kind::archive;
      });
      if (!kept.empty()) return kept;
    }
    IndexClient& index = services_.index_client;
    if (services_.no_default_sources &&
        index.url_of({IndexRef::nvidia_name}).str().starts_with(nvidia_archives_url))
      throw Conflict("it comes from NVIDIA's archives, which --no-default-sources rules out");
    try {
      return index.toolkit_archives(listed, row_.key.platform);
    } catch (const Error& error) {
      if (error.code() != Code::network) throw;
      throw error.with_hint(fmt::format("name a mirror of NVIDIA's archives with --index {}=URL",
                                        IndexRef::nvidia_name));
    }
  }

  /// What the row's packages ask of the compiler's parts, and the versions of all else.
  Requirements held() const {
    Requirements asked = request_.requirements;
    append(asked, request_.row.requirements);
    for (const auto& [name, group] : request_.groups) append(asked, group);
    const MarkerValues markers = marker_values(row_.key.python, row_.key.platform);
    Requirements limits = request_.constraints;
    const auto take = [&](const Requirements& requirements, const Strings& extras) {
      for (const Requirement& each : requirements) {
        if (is_compiler_part(each.name) && each.applies(markers, extras))
          limits.push_back({.name = each.name, .specifier = each.specifier});
      }
    };
    take(asked, {});
    for (const LockedPackage& package : row_.packages) {
      if (const auto metadata = std::ranges::any_of(package.needs, is_compiler_part)
                                    ? services_.store.known_metadata(package.sha256)
                                    : std::nullopt;
          metadata && !is_compiler_part(package.name))
        take(metadata->requirements, metadata->extras);
      if (is_compiler_part(package.name) && package.origin.is_index() && !package.pinned())
        continue;
      if (const auto exact = Requirement::parse(package.name + "==" + before(package.version, "+")))
        limits.push_back(*exact);
    }
    return limits;
  }

  std::vector<LockedPackage> solve(const Requirements& roots) const {
    LockRequest own{.row = {.name = "the CUDA toolkit",
                            .key = {.python = row_.key.python, .platform = row_.key.platform},
                            .declared = true,
                            .without = request_.row.without},
                    .requirements = roots,
                    .constraints = held(),
                    .precedents = request_.precedents,
                    .options = request_.options,
                    .overrides = request_.overrides,
                    .newest_glibc = request_.newest_glibc};
    own.options.no_build = true;
    const OrConflict<LockedRow> solved = lock_row(
        own, {.name = "the toolkit", .glibc = manifest_.glibc, .indexes = manifest_.indexes},
        services_);
    if (solved) return solved->packages;
    // The notes after the solver's own account would take these terms for the manifest's.
    const std::string account = before(after(solved.why().what(), "\n\n"), "\n\n");
    throw Conflict(fmt::format("its parts cannot be had beside the row's versions\n\n{}",
                               account.empty() ? solved.why().what() : account));
  }

  const LockedRow& row_;
  const LockRequest& request_;
  const Manifest& manifest_;
  Reporter silent_;
  LockServices services_;
};

/// As much of it as the row settles, such as 13.0 or 13.
Version release_of(const LockedRow& row) {
  const Backend cuda = row.key.backend.is_cuda() ? row.key.backend : cuda_major_of(row);
  if (cuda.empty()) return Version::of(std::to_string(newest_cuda_major()));
  const Version runtime = runtime_release_among(row.versions(), cuda.version().part(0));
  return runtime.empty() ? cuda.version() : runtime;
}

}  // namespace

Strings compiling_at_first_use(const LockedRow& row) {
  Strings names;
  for (const LockedPackage& package : row.packages) {
    const auto has_shown_it = [&](const Limit& limit) {
      return limit.wants_toolkit && limit.is_on(package);
    };
    if (KernelFacts::of(package.name).compiles_at_first_use(package.pinned()) ||
        std::ranges::any_of(row.limits, has_shown_it))
      names.push_back(package.name);
  }
  return names;
}

OrConflict<LockedRow> with_toolkit(LockedRow row, const Strings& users, const LockRequest& request,
                                   const Manifest& manifest, const LockServices& services) {
  if (row.host_torch && !row.key.backend.is_cuda())
    return Conflict("nothing says which CUDA the host's torch has, and so which toolkit suits it",
                    "state it in the row's key, as in key = \"cu128\"");
  const Version release = release_of(row);
  const bool with_ninja = users.empty() || std::ranges::any_of(users, [](const std::string& user) {
                            return KernelFacts::of(user).uses_ninja;
                          });
  const auto parts = or_conflict(
      [&] { return ToolkitLocker(row, request, manifest, services).lock(release, with_ninja); });
  if (!parts) {
    return parts.why()
        .within(fmt::format("no toolkit of CUDA {} can be locked", release.str()))
        .with_hint("state no other version of its parts, or use the host's with nvcc = false");
  }
  add_for(users, *parts, row);
  row.key.fill_from({.backend = Backend::cuda(release.prefix(1).str())});
  return row;
}

OrConflict<LockedRow> with_toolkit_if_reachable(const LockedRow& row, const Strings& users,
                                                const LockRequest& request,
                                                const Manifest& manifest,
                                                const LockServices& services) {
  try {
    return with_toolkit(row, users, request, manifest, services);
  } catch (const Error& error) {
    if (error.code() != Code::network || is_toolkit_in_wheels(release_of(row))) throw;
    return Conflict(error.what(), error.hint());
  }
}

OrConflict<LockedRow> with_toolkit_if_wanted(const LockedRow& row, const LockRequest& request,
                                             const Manifest& manifest,
                                             const LockServices& services) {
  const Nvcc nvcc = request.row.nvcc;
  if (nvcc == Nvcc::never || row.key.backend.excludes_cuda()) return row;
  if (nvcc == Nvcc::always && !request.is_spare)
    return with_toolkit(row, {}, request, manifest, services);
  if (nvcc == Nvcc::always) {
    OrConflict<LockedRow> whole = with_toolkit_if_reachable(row, {}, request, manifest, services);
    if (!whole)
      services.reporter.get().warn(fmt::format("{} is left out: {}; {}", row.name,
                                               whole.why().headline(), whole.why().hint()));
    return whole;
  }

  Strings users = compiling_at_first_use(row);
  for (const Requirement& root : roots_of(request)) {
    if (is_nvcc_package(root.name) && find_named(row.packages, root.name) != nullptr)
      users.push_back(root.name);
  }
  if (users.empty() || !cuda_major_of(row).is_cuda() ||
      std::ranges::any_of(request.row.without, is_nvcc_package))
    return row;
  OrConflict<LockedRow> whole = with_toolkit_if_reachable(row, users, request, manifest, services);
  if (whole) return whole;
  services.reporter.get().warn(
      fmt::format("{} has no CUDA toolkit for {}: {}\n  {}; `provision lock --refresh` tries again",
                  row.name, join_some(users, 3), whole.why().what(), whole.why().hint()));
  return row;
}

}  // namespace provision
