#include "doctor/repair_solver.h"

#include "doctor/package_checks.h"
#include "rows/alternatives.h"
#include "solve/locker.h"
#include "solve/toolkit.h"
#include "solve/torches.h"
#include "spec/fit.h"
#include "spec/packages.h"

namespace provision {
namespace {

const Mend* mend_of(const Mends& mends, const std::string& name) {
  const auto found =
      std::ranges::find_if(mends, [&](const Mend& mend) { return mend.requirement.name == name; });
  return found == mends.end() ? nullptr : &*found;
}

bool reinstalls(const Mends& mends, const std::string& name) {
  return std::ranges::any_of(mends, [&](const Mend& mend) {
    const auto is_it = [&](const FoundPin& found) { return found.pin.name == name; };
    return (mend.reinstall && mend.requirement.name == name) ||
           std::ranges::any_of(mend.found, is_it);
  });
}

/// Another torch brings its own builds of these, even of the same version. Those of two CUDAs also
/// overwrite each other's files.
bool goes_with_torch(const std::string& name) {
  return comes_with_torch(name) || is_torch_companion(name);
}

bool is_on_compiler_part(const Requirement& requirement) {
  return is_compiler_part(requirement.name);
}

}  // namespace

Strings removals_of(const Mends& mends) {
  Strings names;
  for (const Mend& mend : mends) append(names, mend.removals);
  sort_unique(names);
  return names;
}

bool came_from_url(const Distribution& distribution) {
  return !distribution.info_file("direct_url.json").empty();
}

bool is_condas(const Distribution& distribution) {
  return trim(distribution.info_file("INSTALLER")) == "conda";
}

RepairSolver::RepairSolver(const Examination& examination, const Manifest& manifest,
                           const LockServices& services)
    : examination_(examination),
      manifest_(manifest),
      services_(services),
      keeps_unlisted_torch_(
          lazy([this] { return examination_.host.torch && !is_torch_on_an_index(); })) {
  for (const Distribution* distribution : in_effect(examination.installed))
    installed_[distribution->name] = distribution;
}

const Distribution* RepairSolver::installed(const std::string& name) const {
  return installed_.contains(name) ? installed_.at(name) : nullptr;
}

std::string RepairSolver::version_of(const std::string& name) const {
  return lenient_version(installed_.at(name)->version).str();
}

std::string RepairSolver::why_it_stays(const Distribution& distribution) const {
  if (is_editable(distribution))
    return fmt::format("{} is editable, so build it again yourself", distribution.name);
  if (!includes(examination_.environment.visible_sites(), distribution.site))
    return fmt::format("{} is in {}, outside the environment", distribution.name,
                       distribution.site.string());
  return "";
}

std::vector<Release> RepairSolver::releases_of(const std::string& name) const {
  const Key key = examination_.key();
  const IndexRef index = manifest_.index_for(name);
  std::vector<Release> releases =
      services_.index_client.releases(index.is_pytorch() ? IndexRef::pypi() : index, name,
                                      {{key.python, key.platform, examination_.host.glibc}});
  const Distribution* own = installed(name);
  if (own == nullptr) return releases;
  const auto is_installed = [&](const Release& release) {
    return release.version.without_local() == lenient_version(own->version).without_local();
  };
  const bool may_move = why_it_stays(*own).empty() && !came_from_url(*own) &&
                        std::ranges::any_of(releases, is_installed);
  return may_move ? releases : std::vector<Release>{};
}

Requirements RepairSolver::requirements_of(const Distribution& distribution) const {
  const MarkerValues markers =
      marker_values(examination_.host.fixed_python, examination_.host.platform);
  return those(distribution.metadata().requirements,
               [&](const Requirement& requirement) { return requirement.applies(markers); });
}

Requirements RepairSolver::constraints(const Mends& mends) const {
  const bool moves_torch = std::ranges::any_of(mends, &Mend::moves_torch);
  const Strings removals = removals_of(mends);
  Requirements all;
  for (const auto& [name, distribution] : installed_) {
    if (mend_of(mends, name) != nullptr || includes(removals, name) ||
        (moves_torch && goes_with_torch(name)))
      continue;
    for (const Requirement& requirement : requirements_of(*distribution)) {
      if (requirement.name == "torch" || requirement.specifier.empty()) continue;
      // One that is not met now has a mend of its own, which may have been left out.
      const bool met = !installed_.contains(requirement.name) ||
                       requirement.specifier.allows(lenient_version(version_of(requirement.name)));
      if (met) all.push_back({.name = requirement.name, .specifier = requirement.specifier});
    }
  }
  return all;
}

/// They are solved for with the rest, and keep their versions if they can.
Mends RepairSolver::dependents_in_the_way(const Mends& mends) const {
  const bool moves_torch = std::ranges::any_of(mends, &Mend::moves_torch);
  const auto is_in_the_way = [&](const Requirement& requirement) {
    if (requirement.specifier.empty()) return false;
    if (moves_torch && goes_with_torch(requirement.name))
      return requirement.name == "torch" || follows_torch(requirement.name);
    const Mend* mend = mend_of(mends, requirement.name);
    return mend != nullptr && mend->moves_dependents;
  };
  Mends dependents;
  for (const auto& [name, distribution] : installed_) {
    if (mend_of(mends, name) == nullptr && name != "torch" &&
        ((moves_torch && is_torch_companion(name)) ||
         std::ranges::any_of(requirements_of(*distribution), is_in_the_way)))
      dependents.push_back({{name}});
  }
  return dependents;
}

/// With torch as an index has it, the solver knows which versions go with it. No index has an
/// image's own.
bool RepairSolver::is_torch_on_an_index() const {
  const Key wanted = examination_.key();
  const TorchRequest request{.key = wanted,
                             .filter = {{wanted.python, wanted.platform, examination_.host.glibc}}};
  return !published_torches(request, services_.index_client, Search::until_best).empty();
}

/// Lets the solver take any torch that this host can run.
void RepairSolver::free_torch(LockRequest& request, LockedRow& present) const {
  const Host& host = examination_.host;
  const Backend backend = request.row.key.backend;
  Row& row = request.row;
  row.key = {.python = row.key.python, .platform = row.key.platform};
  row.host_torch = false;
  if (backend.excludes_cuda() && host.gpu.gpus.empty()) {
    row.key.backend = backend;
  } else {
    row = with_backend_for(host, row);
    row.alternative.gpus = host.gpu.archs();
  }
  request.requirements.push_back({"torch"});
  std::erase_if(request.installed, [](const Metadata& each) { return goes_with_torch(each.name); });
  // A torch that its dependents do not want is the newcomer, and gives way to them.
  if (std::ranges::any_of(examination_.findings, [](const Finding& finding) {
        const auto* unmet = std::get_if<cause::UnmetRequirement>(&finding.cause);
        return unmet != nullptr && unmet->name == "torch";
      }))
    std::erase_if(present.packages, [](const LockedPackage& each) { return each.name == "torch"; });
}

OrConflict<LockedRow> RepairSolver::solve(Mends mends) const {
  LockedRow whole{.name = "the repair", .key = examination_.key()};
  const Strings removals = removals_of(mends);
  for (const auto& [name, distribution] : installed_) {
    if (includes(removals, name)) continue;
    whole.packages.push_back(
        {.name = name,
         .version = version_of(name),
         .needs = each_of(requirements_of(*distribution), &Requirement::name)});
  }
  const auto toolkit = std::ranges::find_if(mends, &Mend::adds_toolkit);
  if (toolkit != mends.end()) {
    const Strings users{toolkit->requirement.name};
    std::erase_if(mends, std::mem_fn(&Mend::adds_toolkit));
    OrConflict<LockedRow> rest = solve(mends);
    if (!rest) return rest;
    const LockRequest request{.constraints = those(constraints(mends), is_on_compiler_part),
                              .precedents = {&whole}};
    return with_toolkit(*rest, users, request, manifest_, services_);
  }
  if (mends.empty()) return whole;

  append(mends, dependents_in_the_way(mends));
  LockedRow present = whole;
  LockRequest request{.row = {.name = whole.name, .key = whole.key, .declared = true},
                      .constraints = constraints(mends),
                      .precedents = {&present},
                      .options = {.no_build = true}};
  for (const Mend& mend : mends) {
    request.requirements.push_back(mend.requirement);
    append(request.requirements, mend.also);
    if (!mend.cuda.empty()) {
      if (mend.cuda.is_cuda()) request.cuda.major = mend.cuda;
      request.cuda.flavoured.push_back(mend.requirement.name);
    }
    for (const FoundPin& found : mend.found) {
      if (find_named(request.row.pins, found.pin.name) == nullptr)
        request.row.pins.push_back(found.pin);
    }
  }
  for (const auto& [name, distribution] : installed_) {
    if (name == "torch" || distribution->version.empty() || reinstalls(mends, name) ||
        includes(removals, name))
      continue;
    Metadata& metadata = request.installed.emplace_back(distribution->metadata());
    metadata.name = name;
    metadata.version = version_of(name);
    const auto exact = Requirement::parse(fmt::format("{}=={}", name, metadata.version));
    if (exact && !why_it_stays(*distribution).empty()) request.constraints.push_back(*exact);
  }
  if (std::ranges::any_of(mends, &Mend::moves_torch)) {
    free_torch(request, present);
  } else {
    request.row.host_torch = keeps_unlisted_torch_.get();
  }

  OrConflict<LockedRow> solved = lock_row(request, manifest_, services_);
  if (!solved) return solved;
  solved->host_torch = false;
  solved->alternative = {};
  for (const LockedPackage& package : whole.packages) {
    if (find_named(solved->packages, package.name) == nullptr) solved->packages.push_back(package);
  }
  return solved;
}

LockedRow RepairSolver::changes_in(LockedRow row, const Mends& mends) const {
  const auto is_other_version = [&](const LockedPackage& package) {
    return !installed_.contains(package.name) ||
           lenient_version(version_of(package.name)).without_local() !=
               lenient_version(package.version).without_local();
  };
  const LockedPackage* torch = find_named(row.packages, "torch");
  const bool has_other_torch =
      torch != nullptr && !torch->file.empty() &&
      (is_other_version(*torch) || !agree(row.key.backend, examination_.key().backend));
  std::erase_if(row.packages, [&](const LockedPackage& package) {
    if (has_other_torch && goes_with_torch(package.name) && !package.file.empty()) return false;
    return !reinstalls(mends, package.name) && !is_other_version(package);
  });
  return row;
}

}  // namespace provision
