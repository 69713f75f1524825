#include "solve/flavouring.h"

namespace provision {
namespace {

/// Whether the manifest has said where this library comes from, or which flavour it is.
bool is_left_as_written(const GpuLibrary& library, const LockRequest& request,
                        const Manifest& manifest) {
  const Row& row = request.row;
  // What a group says does not hold for those who go without the group.
  LockRequest always = request;
  always.groups.clear();
  Requirements said = roots_of(always);
  if (find_named(said, library.name) == nullptr) said = roots_of(request);
  append(said, request.overrides);
  for (const Pin& pin : row.pins) said.push_back({.name = pin.name, .url = "pinned"});
  // `cupy` beside `cupy-cuda12x` means that package too, and not the index's source archive.
  const bool stands_alone =
      includes(each_of(library.flavour_for(Backend::cpu()), &Requirement::name), library.name);
  const auto states_it = [&](const Requirement& each) {
    return library.is_stated_by(each) &&
           (stands_alone || each.name == library.name || !each.url.empty());
  };
  const bool has_own_build =
      !library.source.empty() && (!manifest.index_of(library.name).empty() ||
                                  find_named(manifest.builds, library.name) != nullptr);
  return std::ranges::any_of(said, states_it) || has_own_build ||
         includes(row.without, library.name) || includes(row.absent, library.name) ||
         !library.serves(row.key.platform);
}

/// All that the manifest asks of one name's versions.
Requirement asked_of(const std::string& name, const LockRequest& request,
                     const MarkerValues& markers) {
  const bool is_overridden = find_named(request.overrides, name) != nullptr;
  Requirements said = is_overridden ? request.overrides : roots_of(request);
  append(said, request.constraints);
  Requirement asked{name};
  for (const Requirement& each : said) {
    if (each.name == name && each.applies(markers)) asked = both_of(asked, each);
  }
  return asked;
}

/// The build that is locked stays while it is listed.
void put_locked_first(std::vector<ListedBuild>& builds, const std::string& name,
                      const LockRequest& request) {
  if (request.options.upgrades(name)) return;
  for (const LockedRow* row : request.precedents | std::views::reverse) {
    const LockedPackage* old = find_named(row->packages, name);
    if (old == nullptr) continue;
    std::ranges::stable_partition(builds, [&](const ListedBuild& build) {
      return build.version == lenient_version(old->version).without_local();
    });
    std::ranges::stable_partition(builds, [&](const ListedBuild& build) {
      return Url::of(build.address()).stored() == old->origin.url();
    });
  }
}

}  // namespace

Requirements roots_of(const LockRequest& request) {
  Requirements roots = request.requirements;
  append(roots, request.row.requirements);
  for (const auto& [name, group] : request.groups) append(roots, group);
  const MarkerValues markers = marker_values(request.row.key.python, request.row.key.platform);
  return those(roots, [&](const Requirement& root) { return root.applies(markers); });
}

Flavouring::Flavouring(const LockRequest& request, const Manifest& manifest,
                       const LockServices& services, const Strings& as_written)
    : request_(request), markers_(marker_values(request.row.key.python, request.row.key.platform)) {
  const Requirements roots = roots_of(request);
  for (const GpuLibrary& library : GpuLibrary::all()) {
    if (find_named(roots, library.name) == nullptr || includes(as_written, library.name) ||
        is_left_as_written(library, request, manifest))
      continue;
    Plain plain{&library};
    if (is_served(plain, asked_of(library.name, request, markers_), manifest, services))
      plain_[library.name] = std::move(plain);
  }
}

/// False where the manifest asks for versions from before the library had its flavours, or for one
/// that its source has not built.
bool Flavouring::is_served(Plain& plain, const Requirement& asked, const Manifest& manifest,
                           const LockServices& services) const {
  const Key& key = request_.row.key;
  const GpuLibrary& library = *plain.library;
  if (!library.source.empty()) {
    const ListingRequest wanted{library.name,
                                {library.source},
                                each_of(std::views::keys(library.flavours), std::identity()),
                                key,
                                "pass --no-default-sources to compile the index's package"};
    plain.builds = those(services.list_builds(wanted), [&](const ListedBuild& build) {
      return asked.specifier.allows(build.version);
    });
    put_locked_first(plain.builds, library.name, request_);
    return !plain.builds.empty();
  }
  if (asked.specifier.empty()) return true;
  const ReleaseFilter filter{.runtime = {key.python, key.platform, usual_glibc},
                             .newest_glibc = any_glibc};
  return std::ranges::any_of(majors_of(library), [&](const Backend& major) {
    const Requirement wanted = both_of(library.flavour_for(major)[0], asked);
    return std::ranges::any_of(
        services.index_client.releases(manifest.index_for(wanted.name), wanted.name, filter),
        [&](const Release& release) { return wanted.specifier.allows(release.version); });
  });
}

Requirements Flavouring::flavour_of(const Plain& plain, const Backend& backend) const {
  Requirements own = own_flavour_of(plain, backend);
  return own.empty() && backend.is_for_other_gpus() ? own_flavour_of(plain, Backend::cpu()) : own;
}

Requirements Flavouring::own_flavour_of(const Plain& plain, const Backend& backend) const {
  Requirements flavour = plain.library->flavour_for(backend);
  const Requirements& sharing = plain.library->beside_torch;
  if (shares_with_torch_ && !sharing.empty() && !flavour.empty() && backend.is_cuda())
    return sharing;
  if (flavour.empty() || plain.library->source.empty()) return flavour;
  const auto build = std::ranges::find_if(plain.builds, [&](const ListedBuild& each) {
    return each.backend.shortened(1) == backend.shortened(1);
  });
  // The index's own serves the CPU.
  if (build == plain.builds.end()) return backend.is_cpu() ? flavour : Requirements{};
  flavour[0].url = build->address();
  return flavour;
}

const GpuLibrary* Flavouring::lacking(const Backend& major) const {
  for (const auto& [name, plain] : plain_) {
    if (flavour_of(plain, major).empty()) return plain.library;
  }
  return nullptr;
}

Backends Flavouring::majors_of(const GpuLibrary& library) const {
  const auto plain = plain_.find(library.name);
  return those(each_of(std::views::keys(library.flavours), std::identity()),
               [&](const Backend& each) {
                 return each.is_cuda() &&
                        (plain == plain_.end() || !flavour_of(plain->second, each).empty());
               });
}

bool Flavouring::share_with_torch(bool shares) {
  shares_with_torch_ = shares;
  return std::ranges::any_of(
      plain_, [](const auto& entry) { return !entry.second.library->beside_torch.empty(); });
}

std::string Flavouring::taken_too_early(const LockedRow& row) const {
  for (const auto& [name, plain] : plain_) {
    const LockedPackage* package = find_named(row.packages, row.name_of(name));
    const std::string asked = asked_of(name, request_, markers_).specifier.str();
    if (package != nullptr && lenient_version(package->version).is_prerelease() &&
        std::ranges::none_of(asked, is_alpha))
      return package->name;
  }
  return "";
}

Strings Flavouring::names() const {
  return each_of(std::views::keys(plain_), std::identity());
}

Requirements Flavouring::flavoured(const Requirements& roots, const Backend& backend) const {
  Requirements result;
  for (Requirement root : roots) {
    const auto plain = plain_.find(root.name);
    if (plain == plain_.end() || !root.applies(markers_) ||
        plain->second.library->is_stated_by(root)) {
      result.push_back(std::move(root));
      continue;
    }
    Requirements flavour = flavour_of(plain->second, backend);
    if (flavour.empty()) continue;
    // Its extras are those of the package that was written.
    if (flavour[0].name != root.name && backend.excludes_cuda()) root.extras.clear();
    flavour[0] = both_of(flavour[0], root);
    append(result, flavour);
  }
  return result;
}

LockRequest Flavouring::request_for(const Backend& backend) const {
  LockRequest request = request_;
  request.requirements = flavoured(request.requirements, backend);
  request.row.requirements = flavoured(request.row.requirements, backend);
  for (auto& [name, group] : request.groups) group = flavoured(group, backend);
  for (const auto& [name, plain] : plain_) {
    const Requirements flavour = flavour_of(plain, backend);
    if (flavour.empty()) continue;
    request.cuda.flavoured.push_back(flavour[0].name);
    for (Requirements* list : {&request.constraints, &request.overrides}) {
      for (Requirement& each : *list) {
        if (each.name == name) each.name = flavour[0].name;
      }
    }
  }
  return request;
}

std::map<std::string, std::string> Flavouring::flavours_for(const Backend& backend) const {
  std::map<std::string, std::string> flavours;
  for (const auto& [name, plain] : plain_) {
    const Requirements flavour = flavour_of(plain, backend);
    flavours[name] = flavour.empty() ? "" : Requirement{flavour[0].name, flavour[0].extras}.str();
  }
  return flavours;
}

}  // namespace provision
