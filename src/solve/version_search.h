#pragma once

#include "solve/adjustments.h"
#include "solve/glibc_floor.h"
#include "solve/lock_services.h"

namespace provision {

/// What stays the same while a row's versions are searched for.
struct SearchTerms {
  const Row& row;
  /// The packages that have one possible version.
  const Nodes& fixed;
  Demands demands;
  /// Versions to keep where they still fit.
  std::map<std::string, std::string> preferences;
  std::map<std::string, std::string> second_choices;
  /// Packages that may stay as they are, whether or not an index has them.
  const std::vector<Metadata>& installed;
  Adjustments& adjustments;
  /// The metadata of a release, which for an sdist may take a build.
  std::function<Metadata(const Release&)> describe;
  Runtime runtime;
  std::string manifest_name;
  /// What packages may need without raising the row's floor.
  std::string glibc_floor;
  Limits limits;
  /// Torch is the solver's to choose, and is not being kept back.
  bool torch_gives_way = false;
};

/// Finds the versions of a row's packages among one set of offers.
class VersionSearch {
 public:
  VersionSearch(SearchTerms terms, Offers& offers, const Solver& solver)
      : terms_(std::move(terms)), offers_(offers), solver_(solver), floor_(terms_.glibc_floor) {}

  using Answer = Either<Solution, Unsolvable>;
  /// Throws a conflict if the fixed packages contradict each other.
  Answer run();

  /// The versions that somebody asked for in a search that failed.
  struct Wish {
    /// Empty for the manifest.
    std::string dependent;
    Requirement requirement;
  };
  std::vector<Wish> wishes() const;
  /// The limits that could not be met, and have given way.
  const Limits& waived() const { return waived_; }
  const GlibcFloor& floor() const { return floor_; }

 private:
  Requirements simplified(const Requirements& requirements) const;
  void require_possible(const Node* dependent, const Requirement& requirement) const;
  bool needs_solver() const;
  Version offered_version(const Release& release) const;
  const Release& release_of(const std::string& name, const Version& version) const;
  const Metadata* installed(const std::string& name, const Version& version) const;
  Metadata metadata_of(const std::string& name, const Version& version);
  std::vector<Offer> offers_of(const std::string& name, const GlibcFloor& floor) const;
  Answer solve_once(const GlibcFloor& floor, const Requirements& bounds);
  bool enforce_limits_broken_by(const Solution& solution);
  Answer solve_within_limits(const GlibcFloor& floor, const Requirements& bounds);
  const Requirement* torch_in(const Metadata& metadata) const;
  bool escapes_torch(const Release& chosen, const Solution& solution,
                     const GlibcFloor& floor) const;
  Answer solve_within(const GlibcFloor& floor);
  bool loses_use_of_torch(const Solution& before, const Solution& after) const;
  Answer solve_for_low_floor();

  SearchTerms terms_;
  Offers& offers_;
  const Solver& solver_;
  GlibcFloor floor_;
  /// The limits that a solution has broken. The solver sees these as requirements.
  Limits enforced_;
  Limits waived_;
  std::mutex mutex_;
  std::map<std::pair<std::string, Version>, Metadata> described_;
};

}  // namespace provision
