#pragma once

#include "prebuilt/blame.h"
#include "prebuilt/inspector.h"
#include "prebuilt/listings.h"
#include "prebuilt/situations.h"

namespace provision {

struct FinderOptions {
  Inspector::Depth depth = Inspector::Depth::binaries;
  Preference preference = Preference::trust;
  Refresh refresh = Refresh::manifests_own;
  bool community = false;
  /// The only sources to read; all if it is empty.
  Strings from;
  Strings skipped;
  /// Whether to ask the indexes which torches there are.
  bool asks_indexes = true;
  /// Whether a choice must lock with the rest of its row.
  bool tries_locks = true;
  /// What the new pins get, beside what their package's pins have.
  bool deps = true;
  bool overrides = false;
};

/// Finds builds of several packages for one torch. It chooses by what it knows, learns more of what
/// it has chosen, and chooses again until nothing changes.
class Finder {
 public:
  /// The locker's project must have read its inputs, and outlive this object.
  Finder(Session& session, ProjectLocker locker, FinderOptions options);
  Finder(const Finder&) = delete;
  Finder& operator=(const Finder&) = delete;

  const Project& project() const { return project_; }
  const Here& here() const { return here_.get(); }
  Reporter& reporter() const { return session_.reporter; }
  const Sources& sources() const { return sources_; }
  const FinderOptions& options() const { return options_; }
  Listings& listings() { return listings_; }
  TorchSupply& torches() { return torches_; }

  /// Whether `add` pins this name, and does not leave it to the index: one of the manifest's
  /// sources holds it, or the catalogue says that PyPI has no usable wheel of it.
  bool is_for_pinning(const std::string& name, const Situations& situations);

  /// Only the first of those two reasons.
  bool is_in_own_sources(const std::string& name, const Situations& situations);

  enum class Community { as_allowed, included };
  /// Reads the sources, unless it has. The manifest's pins come first.
  Supplies supplies(const Wants& wants, const Situations& situations,
                    Community community = Community::as_allowed);

  /// What a search has come to.
  struct Outcome : std::optional<Choice> {
    /// Why it refused torches that every package has a build for, best first.
    Mismatches refused_torches;
    /// It stopped after too many builds had failed.
    bool gave_up = false;
  };
  /// It has no choice if no torch serves them all. What the builds require, and `is_for_pinning`,
  /// comes too.
  Outcome settle(const Situation& situation, const Wants& wants,
                 Community community = Community::as_allowed);
  /// The same without fetching a wheel.
  Outcome foresee(const Situation& situation, const Wants& wants,
                  Community community = Community::as_allowed);

 private:
  Outcome search(const Situation& situation, const Wants& wants, Community community,
                 Inspector::Depth depth);
  /// The same with the situation's GPU rule as it is. It gives up after `most_failures` builds of
  /// one package.
  Outcome search_within(const Situation& situation, const Wants& wants, Community community,
                        Inspector::Depth depth, size_t most_failures);
  /// The choice with the dependencies that are for pinning. Nothing, with a mismatch noted in one
  /// of its builds, if it cannot be completed or locked.
  std::optional<Choice> completed(const Choice& choice, const Situation& situation,
                                  const Wants& wants, Community community, size_t most_failures);
  std::optional<std::pair<Prebuilt*, Requirement>> next_dependency(const Choice& choice,
                                                                   const Situation& situation,
                                                                   const Wants& wants);
  bool may_be_on_index(const std::string& name) const;
  bool can_be_tried(const Choice& choice, const Situation& situation);
  Pin flags_of(const std::string& package) const;
  Outcome first_with_a_torch(const std::vector<Choice>& choices, const Situation& situation,
                             const Wants& wants);
  bool read_further(const std::optional<Choice>& best, const Situation& situation,
                    const Wants& wants, Community community);
  /// Returns the builds that have turned out not to do.
  std::vector<const Prebuilt*> review(const Choice& choice, const Situation& situation,
                                      const Wants& wants);
  bool may_use(const Source& source, const Want& want, Community community) const;

  Session& session_;
  ProjectLocker locker_;
  const Project& project_;
  Lazy<Here> here_;
  FinderOptions options_;
  Sources sources_;
  Listings listings_;
  TorchSupply torches_;
  Inspector inspector_;
  std::deque<Prebuilt> pinned_;
};

}  // namespace provision
