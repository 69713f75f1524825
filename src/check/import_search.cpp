#include "check/import_search.h"

#include "binary/finding_text.h"
#include "check/release_search.h"
#include "check/remedy.h"

namespace provision {
namespace {

using Result = ReleaseSearch::Result;

/// For one package: until a release works, and in all.
constexpr int most_misses = 10;
constexpr int most_tries_of_one = 16;
/// For a part of a package, and for newer releases where nothing shows that one would help.
constexpr int fewer_misses = 5;
/// For a package that nothing but its place among the importer's dependencies speaks against.
constexpr int most_misses_on_a_guess = 2;
/// Another torch is gigabytes to fetch, so a try that takes one counts as this many.
constexpr int cost_of_torch = 3;

const cause::ImportFailed& failure_of(const Finding& finding) {
  return std::get<cause::ImportFailed>(finding.cause);
}

Requirement compared(const std::string& name, const char* comparison, const Version& version) {
  return {.name = name,
          .specifier = Specifier::parse(comparison + version.str()).value_or(Specifier{})};
}

Version version_in(const LockedRow& row, const std::string& name) {
  const LockedPackage* package = find_named(row.packages, name);
  return package == nullptr ? Version() : lenient_version(package->version).without_local();
}

/// The user's own code changes with no new version, and can state what it needs.
bool can_hold_limit(const std::string& name, const LockedRow& row) {
  const LockedPackage* package = find_named(row.packages, name);
  return package != nullptr && package->kind != LockedPackage::Kind::editable;
}

bool is_same_fault(const cause::ImportFailed& a, const cause::ImportFailed& b,
                   const std::string& moved) {
  const bool may_differ_in_place = !a.missing.empty() || a.callers.at(0) == moved;
  return a.missing == b.missing && a.importer == b.importer && a.error_type == b.error_type &&
         (may_differ_in_place || a.place == b.place);
}

/// A failure that lies between other packages shows that the import has got past this one's.
Result result_of(const std::optional<Finding>& now, const Finding& before,
                 const VersionMove& move) {
  if (!now) return Result::works;
  const cause::ImportFailed& failure = failure_of(*now);
  if (is_same_fault(failure_of(before), failure, move.package)) return Result::same;
  const bool blames_another = !failure.provider.empty() && failure.provider != move.beside;
  if (failure.provider == move.package || (failure.importer == move.package && !blames_another))
    return Result::other;
  return Result::works;
}

/// How many are broken, and how many doubtful.
std::pair<ptrdiff_t, ptrdiff_t> weight_of(const Findings& findings) {
  return {std::ranges::count(findings, Finding::Severity::broken, &Finding::severity),
          std::ranges::count(findings, Finding::Severity::doubtful, &Finding::severity)};
}

/// Whether nothing that worked is lost, except a part for the sake of a whole package.
bool is_better(const Findings& now, const Findings& before) {
  const bool mends_a_package = weight_of(now).first < weight_of(before).first;
  const auto is_new_loss = [&](const Finding& finding) {
    const auto had_it = [&](const Finding& old) {
      return old.package == finding.package && old.severity <= finding.severity;
    };
    return (finding.is_broken() || (!finding.is_note() && !mends_a_package)) &&
           std::ranges::none_of(before, had_it);
  };
  return weight_of(now) < weight_of(before) && std::ranges::none_of(now, is_new_loss);
}

/// A row, and how the import that is being mended fails there, if it does.
struct Stage {
  ImportingVersions versions;
  std::optional<Finding> failure;
};

class ImportSearch {
 public:
  explicit ImportSearch(const ImportSearchServices& services) : services_(services) {}

  std::optional<ImportingVersions> run(const LockedRow& row, Findings findings) {
    std::optional<ImportingVersions> best;
    Findings least = findings;
    ImportingVersions current{row};
    while (const auto failed = next_to_mend(findings)) {
      try {
        const auto mended = mend({current, failed});
        if (!mended) continue;
        current = *mended;
        findings = services_.try_all(current.row, findings);
      } catch (const Error& error) {
        // What has been mended is not given up for the sake of a part.
        if (!best || weight_of(least).first > 0 || !cuts_search_short(error)) throw;
        services_.reporter.get().info(fmt::format("No more versions are tried: {}", error.what()));
        break;
      }
      if (!is_better(findings, least)) continue;
      least = findings;
      best = current;
    }
    services_.settle_on(best ? best->row : row);
    return best;
  }

 private:
  /// The gravest that has not had its turn.
  std::optional<Finding> next_to_mend(Findings findings) {
    std::ranges::stable_sort(findings, {}, &Finding::severity);
    for (const Finding& finding : findings) {
      if (tries_ < most_import_tries && remedy_for(finding).kind == Remedy::Kind::versions &&
          had_turn_.insert(reason_for_limit(finding)).second)
        return finding;
    }
    return std::nullopt;
  }

  /// One move may only bring the next failure to light, and is given up unless that yields too.
  std::optional<ImportingVersions> mend(const Stage& stage) {
    if (!stage.failure) return stage.versions;
    const LockedRow& row = stage.versions.row;
    const Remedy remedy = remedy_for(*stage.failure);
    if (remedy.kind != Remedy::Kind::versions) return std::nullopt;
    if (!remedy.requirement.empty() && find_named(row.packages, remedy.requirement) == nullptr) {
      const auto next = with_package(stage, remedy.requirement);
      return next ? mend(*next) : std::nullopt;
    }
    for (const VersionMove& move : moves_for(*stage.failure, row)) {
      const auto next = after(stage, move);
      if (auto mended = next ? mend(*next) : std::nullopt) return mended;
    }
    return std::nullopt;
  }

  /// Whatever stops the same import now is as grave as what did before.
  std::optional<Finding> try_again(const LockedRow& row, const Finding& failed) const {
    std::optional<Finding> now = services_.try_again(row, failed);
    if (now) now->severity = failed.severity;
    return now;
  }

  static Limit limit_on(const std::string& name, Requirement requirement, const Stage& stage) {
    const LockedPackage& package = *find_named(stage.versions.row.packages, name);
    return {.name = name,
            .version = package.version,
            .sha256 = package.digest_for_limits(),
            .requirement = std::move(requirement),
            .reason = reason_for_limit(stage.failure.value()),
            .is_from_import = true};
  }

  std::optional<Stage> with_package(const Stage& stage, const std::string& name) {
    const Finding& failed = stage.failure.value();
    const std::string& importer = failure_of(failed).importer;
    if (!can_hold_limit(importer, stage.versions.row)) return std::nullopt;
    services_.reporter.get().info(fmt::format("Trying {} with {}", failed.package, name));
    ++tries_;
    Limits limits = stage.versions.limits;
    limits.push_back(limit_on(importer, {name}, stage));
    const auto row = services_.solve(
        limits, {compared(importer, "==", version_in(stage.versions.row, importer))});
    if (!row || find_named(row->packages, name) == nullptr) return std::nullopt;
    return Stage{{*row, limits}, try_again(*row, failed)};
  }

  std::vector<Release> releases_of(const std::string& name, const LockedRow& row) const {
    const LockedPackage* package = find_named(row.packages, name);
    return package == nullptr ? std::vector<Release>{} : services_.releases(row, *package);
  }

  /// Empty where the index does not say.
  std::string upload_time_of(const std::string& name, const LockedRow& row) const {
    for (const Release& release : releases_of(name, row)) {
      if (release.version.without_local() == version_in(row, name)) return release.file.upload_time;
    }
    return "";
  }

  bool is_allowed_in(const Stage& stage, const std::string& name, const Version& version) const {
    const auto forbids = [&](const Requirement& requirement) {
      return requirement.name == name && !requirement.specifier.allows(version);
    };
    return std::ranges::none_of(services_.stated, forbids) &&
           std::ranges::none_of(stage.versions.limits, [&](const Limit& limit) {
             return forbids(limit.requirement.value());
           });
  }

  /// The releases that a move could take.
  struct Choice {
    std::vector<Version> newer;
    std::vector<Version> older;
    std::vector<Version> guides;
    /// The package is from after the one that it has to suit, as far as upload times show.
    bool is_later = true;
    bool has_times = false;
  };

  Choice choice_for(const Stage& stage, const VersionMove& move) const {
    const LockedRow& row = stage.versions.row;
    const Version installed = version_in(row, move.package);
    const std::string time = upload_time_of(move.beside, row);
    Choice choice{.is_later = time.empty() || upload_time_of(move.package, row) > time,
                  .has_times = !time.empty()};
    std::optional<Version> of_that_day;
    for (const Release& release : releases_of(move.package, row)) {
      const Version version = release.version.without_local();
      if (version == installed || version.is_prerelease() || release.sdist || release.file.yanked ||
          !is_allowed_in(stage, move.package, release.version))
        continue;
      add_unique(version > installed ? choice.newer : choice.older, version);
      const std::string& uploaded = release.file.upload_time;
      if (!of_that_day && !uploaded.empty() && uploaded <= time) of_that_day = version;
    }
    // Packages that check each other's versions are often released as twins.
    if (failure_of(stage.failure.value()).missing.empty() && !move.is_guess)
      choice.guides.push_back(version_in(row, move.beside));
    if (of_that_day && (choice.is_later || *of_that_day > installed))
      choice.guides.push_back(*of_that_day);
    return choice;
  }

  /// The row with the newest release of the package that gets the import past its failure.
  std::optional<Stage> after(const Stage& stage, const VersionMove& move) {
    const LockedRow& row = stage.versions.row;
    if (!can_hold_limit(move.beside, row)) return std::nullopt;
    const Choice choice = choice_for(stage, move);
    if (move.is_guess && !choice.is_later) return std::nullopt;

    std::optional<Stage> found;
    if (!choice.newer.empty() && !move.is_guess) {
      std::vector<Version> guides{choice.newer[0]};
      append(guides, choice.guides);
      found = newest_that_works(stage, move, {choice.newer, guides},
                                choice.has_times && choice.is_later ? 1 : fewer_misses);
    }
    // Where it is the older of the two already, still older releases are a long shot.
    int misses = stage.failure.value().is_broken() ? most_misses : fewer_misses;
    if (move.is_guess || !choice.is_later) misses = most_misses_on_a_guess;
    if (move.is_guess && !choice.guides.empty()) misses = 1;
    if (!found) found = newest_that_works(stage, move, {choice.older, choice.guides}, misses);
    if (!found) return std::nullopt;

    const Version working = version_in(found->versions.row, move.package);
    const Limit limit = limit_on(move.beside, range_for(working, stage, move), stage);
    add_unique(found->versions.limits, limit);
    add_unique(found->versions.row.limits, limit);
    return found;
  }

  /// What keeps the package at a release that works.
  Requirement range_for(const Version& working, const Stage& stage, const VersionMove& move) const {
    const LockedRow& row = stage.versions.row;
    std::set<Version> newer{version_in(row, move.package)};
    if (working > *newer.begin()) return compared(move.package, ">=", working);
    for (const Release& release : releases_of(move.package, row)) {
      const Version version = release.version.without_local();
      if (version > working && !version.is_prerelease()) newer.insert(version);
    }
    // An importer's next release may well suit its provider, where a dropped name seldom returns.
    constexpr size_t most_listed = 12;
    const cause::ImportFailed& failure = failure_of(stage.failure.value());
    const bool is_importer =
        move.package == failure.importer &&
        (move.beside == failure.provider || includes(failure.near, move.beside));
    if (!is_importer || newer.size() > most_listed)
      return compared(move.package, "<", *newer.begin());
    const Strings clauses =
        each_of(newer, [](const Version& version) { return "!=" + version.str(); });
    return {.name = move.package,
            .specifier = Specifier::parse(join(clauses, ",")).value_or(Specifier{})};
  }

  std::optional<Stage> newest_that_works(const Stage& stage, const VersionMove& move,
                                         ReleaseSearch search, int misses) {
    const Finding& failed = stage.failure.value();
    const LockedRow& row = stage.versions.row;
    const Requirement stays = compared(move.beside, "==", version_in(row, move.beside));
    std::optional<Stage> best;
    for (int own = 0; own < (best ? most_tries_of_one : misses) && tries_ < most_import_tries;) {
      const std::optional<Version> version = search.next();
      if (!version) break;
      services_.reporter.get().info(fmt::format("Trying {} with {} {}", failure_of(failed).module,
                                                move.package, version->str()));
      const auto other =
          services_.solve(stage.versions.limits, {compared(move.package, "==", *version), stays});
      const bool moves_torch = other && version_in(*other, "torch") != version_in(row, "torch");
      own += moves_torch ? cost_of_torch : 1;
      tries_ += moves_torch ? cost_of_torch : 1;
      // A part that fails for no clear reason is not worth another torch.
      const bool costs_too_much =
          moves_torch && !failed.is_broken() && failure_of(failed).missing.empty();
      if (!other || costs_too_much || version_in(*other, move.package) != *version) {
        search.learn(*version, Result::other);
        continue;
      }
      const std::optional<Finding> now = try_again(*other, failed);
      Result result = result_of(now, failed, move);
      // A release that brings a fault of its own is no gain over one that has none.
      if (best && !best->failure && now) result = Result::other;
      search.learn(*version, result);
      if (result == Result::works) best = Stage{{*other, stage.versions.limits}, now};
    }
    return best;
  }

  const ImportSearchServices& services_;
  int tries_ = 0;
  std::set<std::string> had_turn_;
};

}  // namespace

bool cuts_search_short(const Error& error) {
  return error.code() == Code::network || error.is_disk_full();
}

std::optional<ImportingVersions> find_importing_versions(const LockedRow& row,
                                                         const Findings& findings,
                                                         const ImportSearchServices& services) {
  return ImportSearch(services).run(row, findings);
}

}  // namespace provision
