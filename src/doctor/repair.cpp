#include "doctor/repair.h"

#include "binary/finding_text.h"
#include "check/remedy.h"
#include "doctor/package_checks.h"
#include "doctor/prebuilt_remedy.h"
#include "install/found_files.h"
#include "solve/locker.h"
#include "solve/torches.h"
#include "spec/packages.h"

namespace provision {
namespace {

/// A remedy, as it is put to the solver.
struct Mend {
  Requirement requirement;
  /// Even if the version that is there meets it.
  bool reinstall = false;
  std::string reason;
  /// The installed build is the fault, whatever its version.
  bool wants_another_build = false;
  /// The builds from sources that meet it.
  FoundPins found;
};

using Mends = std::vector<Mend>;

class RepairPlanner {
 public:
  RepairPlanner(const Examination& examination, const LockServices& services, Finder& finder)
      : examination_(examination),
        manifest_(finder.project().manifest),
        services_(services),
        prebuilt_(examination, finder) {
    for (const Distribution* distribution : in_effect(examination.installed))
      installed_[distribution->name] = distribution;
  }

  Repair plan() {
    Mends wanted;
    Strings out_of_reach;
    std::set<std::string> seen;
    for (const Finding& finding : examination_.findings) {
      const Remedy remedy = remedy_for(finding);
      auto mend = finding.is_note() ? std::nullopt : mend_for(remedy);
      if (!mend || !seen.insert(mend->requirement.str()).second) continue;
      mend->reason = message_of(finding);
      std::string why = reason_against(*mend);
      if (why.empty() && is_for_sources(*mend)) {
        why = take_from_sources(*mend);
      } else if (remedy.kind == Remedy::Kind::gpu) {
        // Which other version on an index has kernels for this GPU, nothing shows.
        continue;
      }
      if (why.empty()) {
        wanted.push_back(*mend);
      } else {
        out_of_reach.push_back(fmt::format("{}, and {}", mend->reason, why));
      }
    }
    Repair repair = wanted.empty() ? Repair{} : repair_with(wanted);
    append(repair.unsolved, out_of_reach);
    return repair;
  }

 private:
  bool is_for_sources(const Mend& mend) {
    const std::string& name = mend.requirement.name;
    const Distribution* installed = installed_.contains(name) ? installed_.at(name) : nullptr;
    return !follows_torch(name) && prebuilt_.serves(name, installed);
  }

  /// Returns why that cannot be done; empty if it can.
  std::string take_from_sources(Mend& mend) {
    const std::string name = mend.requirement.name;
    const Requirements ranges = constraints({mend});
    std::string why;
    if (mend.wants_another_build || mend.reinstall) {
      // The same version is the smallest change.
      const std::string same = lenient_version(version_of(name)).without_local().str();
      if (const auto again = asking(fmt::format("{}=={}", name, same)))
        mend.found = prebuilt_.find(again->requirement, ranges, why);
    }
    if (mend.wants_another_build) mend.requirement = {name};
    if (mend.found.empty() && !mend.reinstall)
      mend.found = prebuilt_.find(mend.requirement, ranges, why);
    if (mend.found.empty()) return why;
    mend.requirement.specifier = {};
    mend.reinstall = installed_.contains(name);
    return "";
  }

  Repair repair_with(const Mends& wanted) {
    keeps_unlisted_torch_ = examination_.host.torch && !is_torch_on_an_index();
    if (const auto row = solve(wanted)) return changes_in(*row, wanted);

    // Some contradict others, or have no solution. The gravest come first, and get their way.
    Mends taken;
    LockedRow solved;
    Strings unsolved;
    for (const Mend& mend : wanted) {
      taken.push_back(mend);
      if (const auto row = solve(taken)) {
        solved = *row;
      } else {
        taken.pop_back();
        unsolved.push_back(fmt::format("{}, and {}", mend.reason, row.why().what()));
      }
    }
    Repair repair = changes_in(solved, taken);
    repair.unsolved = unsolved;
    return repair;
  }

  /// Why no wheel may take the place of an installed package; empty if one may.
  std::string why_it_stays(const Distribution& distribution) const {
    if (is_editable(distribution))
      return fmt::format("{} is editable, so build it again yourself", distribution.name);
    if (!includes(examination_.environment.visible_sites(), distribution.site))
      return fmt::format("{} is in {}, outside the environment", distribution.name,
                         distribution.site.string());
    return "";
  }

  std::string reason_against(const Mend& mend) const {
    const std::string& name = mend.requirement.name;
    if (!installed_.contains(name)) return "";
    const Distribution& distribution = *installed_.at(name);
    if (std::string why = why_it_stays(distribution); !why.empty()) return why;
    // An index's package of that name and version may be another build altogether.
    if (!mend.reinstall || !mend.requirement.specifier.exact()) return "";
    if (trim(distribution.info_file("INSTALLER")) == "conda")
      return fmt::format("it is conda's, so run `conda install --force-reinstall {}`", name);
    return came_from_url(distribution) ? "it came from a URL, so install that again" : "";
  }

  static bool came_from_url(const Distribution& distribution) {
    return !distribution.info_file("direct_url.json").empty();
  }

  static std::optional<Mend> asking(const std::string& text, bool reinstall = false) {
    const auto requirement = Requirement::parse(text);
    return requirement ? std::optional(Mend{*requirement, reinstall}) : std::nullopt;
  }

  std::string version_of(const std::string& name) const {
    return lenient_version(installed_.at(name)->version).str();
  }

  std::optional<Mend> same_again(const std::string& name) const {
    return asking(fmt::format("{}=={}", name, version_of(name)), true);
  }

  /// For a package that is built for another torch, or asks for one.
  std::optional<Mend> another_build(const std::string& name) const {
    if (name == "torch" || !examination_.host.torch) return std::nullopt;
    // The right one may differ only in its CUDA, which the index's folder settles.
    if (is_torch_companion(name)) return asking(name, true);
    auto mend = asking(fmt::format("{}!={}", name, version_of(name)));
    if (mend) mend->wants_another_build = true;
    return mend;
  }

  std::optional<Mend> mend_for(const Remedy& remedy) const {
    if (remedy.kind == Remedy::Kind::none) return std::nullopt;
    if (remedy.kind == Remedy::Kind::reinstall) return same_again(remedy.package);
    if (remedy.kind == Remedy::Kind::requirement) return asking(remedy.requirement);
    return another_build(remedy.package);
  }

  /// What the packages that stay ask of the others, so that mending one breaks no other.
  Requirements constraints(const Mends& mends) const {
    const MarkerValues markers =
        marker_values(examination_.host.fixed_python, examination_.host.platform);
    Requirements all;
    for (const auto& entry : installed_) {
      if (std::ranges::any_of(
              mends, [&](const Mend& mend) { return mend.requirement.name == entry.first; }))
        continue;
      for (const Requirement& requirement : entry.second->metadata().requirements) {
        if (!requirement.applies(markers) || requirement.name == "torch" ||
            requirement.specifier.empty())
          continue;
        // One that is not met now has a mend of its own, which may have been left out.
        const bool met =
            !installed_.contains(requirement.name) ||
            requirement.specifier.allows(lenient_version(version_of(requirement.name)));
        if (met) all.push_back({.name = requirement.name, .specifier = requirement.specifier});
      }
    }
    return all;
  }

  static bool reinstalls(const Mends& mends, const std::string& name) {
    return std::ranges::any_of(
        mends, [&](const Mend& mend) { return mend.reinstall && mend.requirement.name == name; });
  }

  OrConflict<LockedRow> solve(const Mends& mends) const {
    LockedRow present;
    for (const auto& [name, distribution] : installed_)
      present.packages.push_back({name, version_of(name)});
    LockRequest request{.row = {.name = "the repair", .declared = true},
                        .constraints = constraints(mends),
                        .precedents = {&present},
                        .options = {.no_build = true}};
    for (const Mend& mend : mends) {
      request.requirements.push_back(mend.requirement);
      for (const FoundPin& found : mend.found) {
        if (find_named(request.row.pins, found.pin.name) == nullptr)
          request.row.pins.push_back(found.pin);
      }
    }
    for (const auto& [name, distribution] : installed_) {
      if (name == "torch" || distribution->version.empty() || reinstalls(mends, name)) continue;
      Metadata& metadata = request.installed.emplace_back(distribution->metadata());
      metadata.name = name;
      metadata.version = version_of(name);
      const auto exact = Requirement::parse(fmt::format("{}=={}", name, metadata.version));
      if (exact && !why_it_stays(*distribution).empty()) request.constraints.push_back(*exact);
    }
    request.row.key = examination_.key();
    request.row.host_torch = keeps_unlisted_torch_;
    return lock_row(request, manifest_, services_);
  }

  /// With torch as an index has it, the solver knows which versions go with it. No index has an
  /// image's own.
  bool is_torch_on_an_index() const {
    const Key wanted = examination_.key();
    const TorchRequest request{
        .key = wanted, .filter = {{wanted.python, wanted.platform, examination_.host.glibc}}};
    return !published_torches(request, services_.index_client, Search::until_best).empty();
  }

  static const FoundPin* found_for(const Mends& mends, const std::string& name) {
    for (const Mend& mend : mends) {
      for (const FoundPin& found : mend.found) {
        if (found.pin.name == name) return &found;
      }
    }
    return nullptr;
  }

  std::string describe_pin(const FoundPin& found) const {
    const Pin& pin = found.pin;
    const Key torch{pin.key.torch, pin.key.torch_or_higher, pin.key.backend};
    const std::string build =
        fmt::format("{} for {}, built by {}", found.version, torch.str(), found.builder);
    if (!installed_.contains(pin.name)) return fmt::format("+ {} {}", pin.name, build);
    return fmt::format("~ {} {} -> {}", pin.name, version_of(pin.name), build);
  }

  Repair changes_in(const LockedRow& solved, const Mends& mends) const {
    Repair repair{solved};
    repair.row.host_torch = false;
    repair.row.packages.clear();
    for (const LockedPackage& package : solved.packages) {
      if (const FoundPin* found = found_for(mends, package.name)) {
        repair.steps.push_back(describe_pin(*found));
        repair.row.packages.push_back(package);
        continue;
      }
      if (!installed_.contains(package.name)) {
        repair.steps.push_back(fmt::format("+ {} {}", package.name, package.version));
      } else if (const std::string old = version_of(package.name);
                 lenient_version(old).without_local() !=
                     lenient_version(package.version).without_local() &&
                 package.name != "torch") {
        repair.steps.push_back(fmt::format("~ {} {} -> {}", package.name, old, package.version));
      } else if (reinstalls(mends, package.name)) {
        repair.steps.push_back(fmt::format("= {} {} again", package.name, package.version));
      } else {
        continue;
      }
      if (installed_.contains(package.name) && came_from_url(*installed_.at(package.name)))
        repair.steps.back() += ", now from an index";
      repair.row.packages.push_back(package);
    }
    return repair;
  }

  const Examination& examination_;
  const Manifest& manifest_;
  const LockServices& services_;
  PrebuiltRemedies prebuilt_;
  std::map<std::string, const Distribution*> installed_;
  bool keeps_unlisted_torch_ = false;
};

}  // namespace

Repair Repair::plan(const Examination& examination, const LockServices& services, Finder& finder) {
  return RepairPlanner(examination, services, finder).plan();
}

}  // namespace provision
