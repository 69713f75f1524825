#include "doctor/repair.h"

#include "binary/finding_text.h"
#include "check/remedy.h"
#include "doctor/flavour_mend.h"
#include "doctor/package_checks.h"
#include "doctor/prebuilt_remedy.h"
#include "doctor/repair_solver.h"
#include "spec/packages.h"
#include "sync/tryout.h"

namespace provision {
namespace {

std::optional<Mend> asking(const std::string& text, bool reinstall = false) {
  const auto requirement = Requirement::parse(text);
  return requirement ? std::optional(Mend{*requirement, reinstall}) : std::nullopt;
}

class RepairPlanner {
 public:
  RepairPlanner(const Examination& examination, const LockServices& services, Finder& finder)
      : examination_(examination),
        solver_(examination, finder.project().manifest, services),
        prebuilt_(examination, finder),
        row_(or_throw(solver_.solve({}))) {}

  /// For all that can be seen without running anything.
  void mend_what_was_read() {
    take_torch_for_host();
    Mends wanted = taken_;
    Strings out_of_reach;
    std::set<std::string> seen;
    for (const Finding& finding : examination_.findings) {
      const Remedy remedy = remedy_for(finding);
      auto mend = finding.is_note() ? std::nullopt : mend_for(remedy);
      if (!finding.is_note() && remedy.kind == Remedy::Kind::reach) take_reach(finding);
      if (!finding.is_note() && remedy.kind == Remedy::Kind::flavour) {
        const auto flavour =
            mend_of_flavour(remedy, examination_, cuda_for_repair(examination_, row_.key.backend));
        if (flavour) mend = *flavour;
        if (!flavour)
          add_unique(out_of_reach, fmt::format("{}, and {}", message_of(finding), flavour.why()));
      }
      if (!mend || !seen.insert(mend->requirement.str()).second) continue;
      mend->reason = reason_for_limit(finding);
      std::string why = mend->adds_toolkit ? "" : reason_against(*mend);
      if (why.empty() && !mend->adds_toolkit && is_for_sources(*mend)) {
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
    if (wanted.size() > taken_.size() && take(wanted)) {
      // Some contradict others, or have no solution. The gravest come first, and get their way.
      for (size_t i = taken_.size(); i < wanted.size(); ++i) take_one(wanted[i]);
    }
    append(unsolved_, out_of_reach);
  }

  void mend_imports(const SyncServices& sync, const Strings& skipped, const Requirements& stated) {
    const auto may_yield = [](const Finding& finding) {
      return !finding.is_note() && finding.is<cause::ImportFailed>();
    };
    Findings findings = examination_.trials.findings;
    if (std::ranges::none_of(findings, may_yield)) return;
    const auto differences = [&](const LockedRow& row) { return solver_.changes_in(row, taken_); };
    Tryout tryout(sync, examination_.import_trial(sync.session, skipped), differences);
    if (!differences(row_).packages.empty()) findings = tryout.of_all(row_, findings);

    ImportSearchServices services{
        .releases = [&](const LockedRow& /*row*/,
                        const LockedPackage& package) { return solver_.releases_of(package.name); },
        .stated = stated,
        .solve =
            [&](const Limits& limits, const Requirements& exact) {
              OrConflict<LockedRow> row = solver_.solve(mends_within(limits, exact));
              return row ? std::optional(std::move(*row)) : std::nullopt;
            },
        .reporter = sync.session.reporter};
    tryout.serve(services);
    services.try_all = std::bind_front(&Tryout::of_all_and_dependents, &tryout);
    if (const auto found = find_importing_versions(row_, findings, services)) {
      row_ = found->row;
      taken_ = mends_within(found->limits, {});
      return;
    }
    for (const Finding& finding : findings) {
      if (remedy_for(finding).kind == Remedy::Kind::versions)
        add_unique(unsolved_,
                   reason_for_limit(finding) + ", and no other versions were found to import");
    }
  }

  Repair repair() const {
    Repair repair{.row = solver_.changes_in(row_, taken_).for_gpus(examination_.host.gpu.archs()),
                  .removals = removals_of(taken_),
                  .unsolved = unsolved_};
    const Strings of_flavours = repair.removals;
    for (const LockedPackage& package : repair.row.packages)
      repair.steps.push_back({describe_step(package), reason_for(package, repair.row.packages)});
    for (const std::string& name : tritons_in_the_way(repair.row)) {
      repair.removals.push_back(name);
      repair.steps.push_back({fmt::format("- {} {}", name, solver_.version_of(name)),
                              "the new torch's Triton has the same files"});
    }
    for (const std::string& name : of_flavours) {
      const auto mend = std::ranges::find_if(
          taken_, [&](const Mend& each) { return includes(each.removals, name); });
      repair.steps.push_back({fmt::format("- {} {}", name, solver_.version_of(name)),
                              fmt::format("it gives way to {} for {}", mend->requirement.name,
                                          mend->cuda.describe())});
    }
    const auto flavour =
        std::ranges::find_if(taken_, [](const Mend& mend) { return mend.cuda.is_cuda(); });
    const bool may_need_folders = flavour != taken_.end() && !repair.steps.empty() &&
                                  examination_.environment.kind != Environment::Kind::system;
    repair.sets_library_folders = !why_reach_.empty() || may_need_folders;
    if (repair.sets_library_folders)
      repair.steps.push_back(
          {"= if a package needs NVIDIA's libraries on LD_LIBRARY_PATH, `activate` is written "
           "anew, and a copy is kept",
           why_reach_.empty() ? flavour->reason : why_reach_});
    if (const auto toolkit = std::ranges::find_if(taken_, &Mend::adds_toolkit);
        toolkit != taken_.end()) {
      repair.adds_toolkit = true;
      repair.steps.push_back(
          {"= the toolkit gets the links that builds need, and `activate` and `provision run` set "
           "CUDA_HOME",
           toolkit->reason});
    }
    return repair;
  }

 private:
  /// Returns why they cannot all be had; nothing once they are the plan.
  std::optional<Error> take(const Mends& mends) {
    OrConflict<LockedRow> row = solver_.solve(mends);
    if (!row) return row.why();
    row_ = std::move(*row);
    taken_ = mends;
    return std::nullopt;
  }

  void take_one(const Mend& mend) {
    Mends mends = taken_;
    mends.push_back(mend);
    const std::optional<Error> why = take(mends);
    if (!why) return;
    if (mend.second_best && !solver_.releases_of(mend.second_best->name).empty()) {
      mends.back() = {*mend.second_best, false, mend.reason};
      if (!take(mends)) return;
    }
    unsolved_.push_back(fmt::format("{}, and {}", mend.reason, why->what()));
  }

  void take_torch_for_host() {
    const auto found = std::ranges::find_if(examination_.findings, [](const Finding& finding) {
      return remedy_for(finding).kind == Remedy::Kind::torch_for_host;
    });
    if (found == examination_.findings.end()) return;
    const Mend mend{.requirement = {"torch"}, .reason = message_of(*found), .moves_torch = true};
    if (const std::string why = why_torch_stays(); !why.empty()) {
      unsolved_.push_back(fmt::format("{}, and {}", mend.reason, why));
    } else {
      take_one(mend);
    }
  }

  /// Each vendor's has a name of its own.
  Strings tritons_in_the_way(const LockedRow& arriving) const {
    const Strings tritons = those(each_of(arriving.packages, &LockedPackage::name), is_triton);
    Strings names;
    for (const Distribution* each : in_effect(examination_.installed)) {
      if (!tritons.empty() && is_triton(each->name) && !includes(tritons, each->name) &&
          solver_.why_it_stays(*each).empty())
        names.push_back(each->name);
    }
    return names;
  }

  void take_reach(const Finding& finding) {
    if (examination_.environment.kind == Environment::Kind::system) {
      unsolved_.push_back(message_of(finding) +
                          ", and this Python has no activation to see to that");
    } else {
      why_reach_ = message_of(finding);
    }
  }

  std::string why_torch_stays() const {
    const Distribution* torch = solver_.installed("torch");
    if (torch == nullptr) return "";
    if (is_condas(*torch)) return "it is conda's, so change it with conda";
    if (examination_.key().is_snapshot()) return "it is a snapshot, such as an image's own";
    return solver_.why_it_stays(*torch);
  }

  /// The mends so far, and what the search for versions asks for. What a limit is on stays.
  Mends mends_within(const Limits& limits, const Requirements& exact) const {
    Mends mends = taken_;
    const auto add = [&](const Requirement& requirement, const std::string& reason) {
      const std::string& name = requirement.name;
      const bool stays = solver_.installed(name) != nullptr &&
                         requirement.specifier.allows(lenient_version(solver_.version_of(name)));
      mends.push_back({.requirement = requirement,
                       .reason = reason,
                       .moves_torch = !stays && (name == "torch" || is_torch_companion(name)) &&
                                      why_torch_stays().empty(),
                       .moves_dependents = !stays});
    };
    for (const Limit& limit : limits) {
      add(limit.requirement.value(), limit.reason);
      const auto holder = asking(fmt::format("{}=={}", limit.name, before(limit.version, "+")));
      if (holder && find_named(exact, limit.name) == nullptr) add(holder->requirement, "");
    }
    for (const Requirement& requirement : exact) add(requirement, "");
    return mends;
  }

  bool is_for_sources(const Mend& mend) {
    const std::string& name = mend.requirement.name;
    return !follows_torch(name) && mend.cuda.empty() &&
           prebuilt_.serves(name, solver_.installed(name));
  }

  /// Returns why that cannot be done; empty if it can.
  std::string take_from_sources(Mend& mend) {
    const std::string name = mend.requirement.name;
    const Requirements ranges = solver_.constraints({mend});
    std::string why;
    if (mend.wants_another_build || mend.reinstall) {
      // The same version is the smallest change.
      const std::string same = lenient_version(solver_.version_of(name)).without_local().str();
      if (const auto again = asking(fmt::format("{}=={}", name, same)))
        mend.found = prebuilt_.find(again->requirement, ranges, why);
    }
    if (mend.wants_another_build) mend.requirement = {name};
    if (mend.found.empty() && !mend.reinstall)
      mend.found = prebuilt_.find(mend.requirement, ranges, why);
    if (mend.found.empty()) return why;
    mend.requirement.specifier = {};
    mend.reinstall = solver_.installed(name) != nullptr;
    return "";
  }

  std::string reason_against(const Mend& mend) const {
    for (const std::string& name : mend.removals) {
      const Distribution& leaving = *solver_.installed(name);
      if (is_condas(leaving)) return fmt::format("{} is conda's, so change it with conda", name);
      if (std::string why = solver_.why_it_stays(leaving); !why.empty()) return why;
    }
    const Distribution* distribution = solver_.installed(mend.requirement.name);
    if (distribution == nullptr) return "";
    if (std::string why = solver_.why_it_stays(*distribution); !why.empty()) return why;
    // An index's package of that name and version may be another build altogether.
    if (!mend.reinstall || !mend.requirement.specifier.exact()) return "";
    if (is_condas(*distribution))
      return fmt::format("it is conda's, so run `conda install --force-reinstall {}`",
                         distribution->name);
    return came_from_url(*distribution) ? "it came from a URL, so install that again" : "";
  }

  /// For a package that is built for another torch, or asks for one.
  std::optional<Mend> another_build(const std::string& name) const {
    // It may well suit the torch that is coming.
    if (name == "torch" || !examination_.host.torch ||
        std::ranges::any_of(taken_, &Mend::moves_torch))
      return std::nullopt;
    // The right one may differ only in its CUDA, which the index's folder settles.
    if (is_torch_companion(name)) return asking(name, true);
    auto mend = asking(fmt::format("{}!={}", name, solver_.version_of(name)));
    if (mend) mend->wants_another_build = true;
    return mend;
  }

  std::optional<Mend> mend_for(const Remedy& remedy) const {
    const std::string& name = remedy.package;
    switch (remedy.kind) {
      case Remedy::Kind::reinstall:
        if (comes_with_torch(name) && std::ranges::any_of(taken_, &Mend::moves_torch)) break;
        return asking(fmt::format("{}=={}", name, solver_.version_of(name)), true);
      case Remedy::Kind::requirement: {
        if (comes_with_torch(name) && std::ranges::any_of(taken_, &Mend::moves_torch)) break;
        auto mend = asking(remedy.requirement);
        if (mend && name != "torch")
          mend->second_best =
              Requirement::parse(fmt::format("{}>{}", name, before(solver_.version_of(name), "+")));
        return mend;
      }
      case Remedy::Kind::torch:
      case Remedy::Kind::cuda:
      case Remedy::Kind::gpu:
        return another_build(name);
      case Remedy::Kind::toolkit:
        return Mend{.requirement = {name}, .adds_toolkit = true};
      case Remedy::Kind::none:
      case Remedy::Kind::torch_for_host:
      case Remedy::Kind::flavour:
      case Remedy::Kind::reach:
      case Remedy::Kind::versions:
        break;
    }
    return std::nullopt;
  }

  const FoundPin* found_for(const std::string& name) const {
    for (const Mend& mend : taken_) {
      for (const FoundPin& found : mend.found) {
        if (found.pin.name == name) return &found;
      }
    }
    return nullptr;
  }

  std::string describe_step(const LockedPackage& package) const {
    const std::string& name = package.name;
    const Distribution* installed = solver_.installed(name);
    std::string arriving = package.version;
    const FoundPin* found = found_for(name);
    if (found != nullptr) {
      const Key& key = found->pin.key;
      arriving =
          fmt::format("{} for {}, built by {}", found->version,
                      Key{key.torch, key.torch_or_higher, key.backend}.str(), found->builder);
    }
    if (installed == nullptr) return fmt::format("+ {} {}", name, arriving);
    const std::string old = solver_.version_of(name);
    const bool is_other_torch = name == "torch" && row_.key.backend != examination_.key().backend;
    if (is_other_torch) arriving += " for " + row_.key.backend.describe();
    const bool is_same =
        found == nullptr && !is_other_torch &&
        lenient_version(old).without_local() == lenient_version(package.version).without_local();
    return (is_same ? fmt::format("= {} {} again", name, arriving)
                    : fmt::format("~ {} {} -> {}", name, old, arriving)) +
           (found == nullptr && came_from_url(*installed) ? ", now from an index" : "");
  }

  /// Of a package that is brought in and then held back, the last says most.
  std::string own_reason_for(const std::string& name) const {
    for (const Mend& mend : taken_ | std::views::reverse) {
      if (mend.requirement.name == name && !mend.reason.empty()) return mend.reason;
    }
    return "";
  }

  std::string reason_for(const LockedPackage& own, std::vector<LockedPackage> changes) const {
    if (std::string reason = own_reason_for(own.name); !reason.empty()) return reason;
    std::ranges::stable_partition(
        changes, [&](const LockedPackage& other) { return !own_reason_for(other.name).empty(); });
    for (const LockedPackage& other : changes) {
      if (includes(other.needs, own.name))
        return fmt::format("{} {} needs it", other.name, other.version);
      if (includes(own.needs, other.name) && solver_.installed(own.name) != nullptr)
        return fmt::format("it has to suit {} {}", other.name, other.version);
    }
    const auto toolkit = std::ranges::find_if(taken_, &Mend::adds_toolkit);
    return toolkit == taken_.end() ? "the other changes call for it"
                                   : "it is a part of the toolkit";
  }

  const Examination& examination_;
  RepairSolver solver_;
  PrebuiltRemedies prebuilt_;
  /// The environment as it will be after the mends that have been taken.
  LockedRow row_;
  Mends taken_;
  Strings unsolved_;
  std::string why_reach_;
};

}  // namespace

Repair Repair::plan(const Examination& examination, const LockServices& services,
                    const SyncServices& sync, Finder& finder, const Strings& skipped,
                    const Requirements& stated) {
  RepairPlanner planner(examination, services, finder);
  planner.mend_what_was_read();
  planner.mend_imports(sync, skipped, stated);
  return planner.repair();
}

}  // namespace provision
