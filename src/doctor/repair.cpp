#include "doctor/repair.h"

#include "binary/finding_text.h"
#include "doctor/package_checks.h"
#include "doctor/prebuilt_remedy.h"
#include "install/found_files.h"
#include "resolve/locker.h"
#include "resolve/torch_choice.h"
#include "spec/packages.h"

namespace provision {
namespace {

/// What one finding calls for.
struct Remedy {
  Requirement requirement;
  /// Even if the version that is there meets it.
  bool reinstall = false;
  std::string reason;
  /// The installed build is the fault, whatever its version.
  bool wants_another_build = false;
  /// The builds from sources that meet it.
  FoundPins found;
};

using Remedies = std::vector<Remedy>;

class RepairPlanner {
 public:
  RepairPlanner(const Examination& examination, const Project& project,
                const LockServices& services, Finder& finder)
      : examination_(examination),
        manifest_(project.manifest),
        services_(services),
        prebuilt_(examination, project, finder, services.reporter) {
    for (const Distribution* distribution : in_effect(examination.installed))
      installed_[distribution->name] = distribution;
  }

  Repair plan() {
    Remedies wanted;
    Strings out_of_reach;
    std::set<std::string> seen;
    for (const Finding& finding : examination_.findings) {
      auto remedy = finding.is_note() ? std::nullopt : remedy_for(finding);
      if (!remedy || !seen.insert(remedy->requirement.str()).second) continue;
      remedy->reason = message_of(finding);
      std::string why = obstacle_to(*remedy);
      if (why.empty() && is_for_sources(*remedy)) {
        why = take_from_sources(*remedy);
      } else if (finding.is<cause::NoKernels, cause::DriverNotLinked>()) {
        // Which other version on an index has kernels for this GPU, nothing shows.
        continue;
      }
      if (why.empty()) {
        wanted.push_back(*remedy);
      } else {
        out_of_reach.push_back(fmt::format("{}, and {}", remedy->reason, why));
      }
    }
    Repair repair = wanted.empty() ? Repair{} : repair_with(wanted);
    append(repair.unsolved, out_of_reach);
    return repair;
  }

 private:
  bool is_for_sources(const Remedy& remedy) {
    const std::string& name = remedy.requirement.name;
    const Distribution* installed = installed_.contains(name) ? installed_.at(name) : nullptr;
    return !follows_torch(name) && prebuilt_.serves(name, installed);
  }

  /// Returns why that cannot be done; empty if it can.
  std::string take_from_sources(Remedy& remedy) {
    const std::string name = remedy.requirement.name;
    const Requirements limits = constraints({remedy});
    std::string why;
    if (remedy.wants_another_build || remedy.reinstall) {
      // The same version is the smallest change.
      const std::string same = lenient_version(version_of(name)).without_local().str();
      if (const auto again = asking(fmt::format("{}=={}", name, same)))
        remedy.found = prebuilt_.find(again->requirement, limits, why);
    }
    if (remedy.wants_another_build) remedy.requirement = {name};
    if (remedy.found.empty() && !remedy.reinstall)
      remedy.found = prebuilt_.find(remedy.requirement, limits, why);
    if (remedy.found.empty()) return why;
    remedy.requirement.specifier = {};
    remedy.reinstall = installed_.contains(name);
    return "";
  }

  Repair repair_with(const Remedies& wanted) {
    keeps_unlisted_torch_ = examination_.host.torch && !is_torch_on_an_index();
    std::string why;
    if (const auto row = solve(wanted, why)) return changes_in(*row, wanted);

    // Some contradict others, or have no solution. The gravest come first, and get their way.
    Remedies taken;
    LockedRow solved;
    Strings unsolved;
    for (const Remedy& remedy : wanted) {
      taken.push_back(remedy);
      if (const auto row = solve(taken, why)) {
        solved = *row;
      } else {
        taken.pop_back();
        unsolved.push_back(fmt::format("{}, and {}", remedy.reason, why));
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

  std::string obstacle_to(const Remedy& remedy) const {
    const std::string& name = remedy.requirement.name;
    if (!installed_.contains(name)) return "";
    const Distribution& distribution = *installed_.at(name);
    if (std::string why = why_it_stays(distribution); !why.empty()) return why;
    // An index's package of that name and version may be another build altogether.
    if (!remedy.reinstall || !remedy.requirement.specifier.exact()) return "";
    if (trim(distribution.info_file("INSTALLER")) == "conda")
      return fmt::format("it is conda's, so run `conda install --force-reinstall {}`", name);
    return came_from_url(distribution) ? "it came from a URL, so install that again" : "";
  }

  static bool came_from_url(const Distribution& distribution) {
    return !distribution.info_file("direct_url.json").empty();
  }

  static std::optional<Remedy> asking(const std::string& text, bool reinstall = false) {
    const auto requirement = Requirement::parse(text);
    return requirement ? std::optional(Remedy{*requirement, reinstall}) : std::nullopt;
  }

  std::string version_of(const std::string& name) const {
    return lenient_version(installed_.at(name)->version).str();
  }

  std::optional<Remedy> same_again(const std::string& name) const {
    return asking(fmt::format("{}=={}", name, version_of(name)), true);
  }

  /// For a package that is built for another torch, or asks for one.
  std::optional<Remedy> another_build(const std::string& name) const {
    if (name == "torch" || !examination_.host.torch) return std::nullopt;
    // The right one may differ only in its CUDA, which the index's folder settles.
    if (is_torch_companion(name)) return asking(name, true);
    auto remedy = asking(fmt::format("{}!={}", name, version_of(name)));
    if (remedy) remedy->wants_another_build = true;
    return remedy;
  }

  std::optional<Remedy> remedy_for(const Finding& finding) const {
    using Supplier = cause::MissingLibrary::Supplier;
    if (finding.is<cause::MissingFiles, cause::TwoVersions>()) return same_again(finding.package);
    if (const auto* unmet = std::get_if<cause::UnmetRequirement>(&finding.cause))
      return unmet->name == "torch" ? another_build(finding.package) : asking(unmet->requirement);
    if (const auto* mixed = std::get_if<cause::MixedCuda>(&finding.cause))
      return mixed->overwrites.empty() ? std::nullopt : same_again(mixed->overwrites);
    const auto* missing = std::get_if<cause::MissingLibrary>(&finding.cause);
    if (finding.is<cause::DamagedFile>() ||
        (missing != nullptr && missing->supplier == Supplier::own_wheel))
      return same_again(finding.package);
    if (finding.is<cause::OldNumpyAbi>()) return asking("numpy<2");
    if (!finding.is_broken()) return std::nullopt;

    if (finding.is<cause::WrongMachine, cause::WrongPython>()) return same_again(finding.package);
    const bool other_build = missing != nullptr && (missing->supplier == Supplier::torch ||
                                                    missing->supplier == Supplier::cuda);
    if (other_build ||
        finding.is<cause::MissingSymbols, cause::DriverNotLinked, cause::NoKernels>())
      return another_build(finding.package);
    return std::nullopt;
  }

  /// What the packages that stay ask of the others, so that mending one breaks no other.
  Requirements constraints(const Remedies& remedies) const {
    const MarkerValues markers =
        marker_values(examination_.host.fixed_python, examination_.host.platform);
    Requirements all;
    for (const auto& entry : installed_) {
      if (std::ranges::any_of(remedies, [&](const Remedy& remedy) {
            return remedy.requirement.name == entry.first;
          }))
        continue;
      for (const Requirement& requirement : entry.second->metadata().requirements) {
        if (!requirement.applies(markers) || requirement.name == "torch" ||
            requirement.specifier.empty())
          continue;
        // One that is not met now has a remedy of its own, which may have been left out.
        const bool met =
            !installed_.contains(requirement.name) ||
            requirement.specifier.allows(lenient_version(version_of(requirement.name)));
        if (met) all.push_back({.name = requirement.name, .specifier = requirement.specifier});
      }
    }
    return all;
  }

  static bool reinstalls(const Remedies& remedies, const std::string& name) {
    return std::ranges::any_of(remedies, [&](const Remedy& remedy) {
      return remedy.reinstall && remedy.requirement.name == name;
    });
  }

  /// Nothing, with the reason in `why`, if there is no solution.
  std::optional<LockedRow> solve(const Remedies& remedies, std::string& why) const {
    LockedRow present;
    for (const auto& [name, distribution] : installed_)
      present.packages.push_back({name, version_of(name)});
    LockRequest request{.row = {.name = "the repair", .declared = true},
                        .constraints = constraints(remedies),
                        .precedents = {&present},
                        .options = {.no_build = true}};
    for (const Remedy& remedy : remedies) {
      request.requirements.push_back(remedy.requirement);
      for (const FoundPin& found : remedy.found) {
        if (find_named(request.row.pins, found.pin.name) == nullptr)
          request.row.pins.push_back(found.pin);
      }
    }
    for (const auto& [name, distribution] : installed_) {
      if (name == "torch" || distribution->version.empty() || reinstalls(remedies, name)) continue;
      Metadata& metadata = request.installed.emplace_back(distribution->metadata());
      metadata.name = name;
      metadata.version = version_of(name);
      const auto exact = Requirement::parse(fmt::format("{}=={}", name, metadata.version));
      if (exact && !why_it_stays(*distribution).empty()) request.constraints.push_back(*exact);
    }
    request.row.key = key();
    request.row.host_torch = keeps_unlisted_torch_;
    try {
      return lock_row(request, manifest_, services_);
    } catch (const Error& error) {
      if (error.code() != Code::incompatible) throw;
      why = error.what();
      return std::nullopt;
    }
  }

  Key key() const {
    const Host& host = examination_.host;
    Key key = host.torch ? host.torch->key : Key{};
    key.fill_from({.python = host.fixed_python, .platform = host.platform});
    return key;
  }

  /// With torch as an index has it, the solver knows which versions go with it. No index has an
  /// image's own.
  bool is_torch_on_an_index() const {
    const Key wanted = key();
    const TorchRequest request{
        .key = wanted, .filter = {{wanted.python, wanted.platform, examination_.host.glibc}}};
    return !torch_builds(request, services_.index_client, Search::until_best).empty();
  }

  static const FoundPin* found_for(const Remedies& remedies, const std::string& name) {
    for (const Remedy& remedy : remedies) {
      for (const FoundPin& found : remedy.found) {
        if (found.pin.name == name) return &found;
      }
    }
    return nullptr;
  }

  std::string describe_step(const FoundPin& found) const {
    const Pin& pin = found.pin;
    const Key torch{pin.key.torch, pin.key.torch_or_higher, pin.key.backend};
    const std::string build =
        fmt::format("{} for {}, built by {}", found.version, torch.str(), found.builder);
    if (!installed_.contains(pin.name)) return fmt::format("+ {} {}", pin.name, build);
    return fmt::format("~ {} {} -> {}", pin.name, version_of(pin.name), build);
  }

  Repair changes_in(const LockedRow& solved, const Remedies& remedies) const {
    Repair repair{solved};
    repair.row.host_torch = false;
    repair.row.packages.clear();
    for (const LockedPackage& package : solved.packages) {
      if (const FoundPin* found = found_for(remedies, package.name)) {
        repair.steps.push_back(describe_step(*found));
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
      } else if (reinstalls(remedies, package.name)) {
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

Repair Repair::plan(const Examination& examination, const Project& project,
                    const LockServices& services, Finder& finder) {
  return RepairPlanner(examination, project, services, finder).plan();
}

}  // namespace provision
