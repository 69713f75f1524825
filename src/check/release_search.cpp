#include "check/release_search.h"

namespace provision {
namespace {

/// Of the positions from `first` to before `end`, those that hold the last release of a major
/// version; if there are none, of a minor; and else all. Names are seldom dropped within a series.
std::vector<size_t> ends_of_series(const std::vector<Version>& versions, size_t first, size_t end) {
  std::vector<size_t> found;
  for (size_t parts = 1; parts <= 3 && found.empty(); ++parts) {
    for (size_t i = first; i < end; ++i) {
      if (parts == 3 || (i > 0 && versions[i].prefix(parts) != versions[i - 1].prefix(parts)))
        found.push_back(i);
    }
  }
  return found;
}

}  // namespace

ReleaseSearch::ReleaseSearch(std::vector<Version> versions, const std::vector<Version>& guides)
    : versions_(std::move(versions)) {
  for (const Version& guide : guides) {
    const auto found = std::ranges::find(versions_, guide);
    if (found != versions_.end()) guides_.push_back(found - versions_.begin());
  }
}

void ReleaseSearch::learn(const Version& version, Result result) {
  results_[std::ranges::find(versions_, version) - versions_.begin()] = result;
}

std::optional<Version> ReleaseSearch::best() const {
  for (const auto& [position, result] : results_) {
    if (result == Result::works) return versions_[position];
  }
  return std::nullopt;
}

std::optional<size_t> ReleaseSearch::next_above(size_t working) const {
  const auto known = results_.find(working);
  const size_t first = known == results_.begin() ? 0 : std::prev(known)->first + 1;
  if (first == working) return std::nullopt;
  const std::vector<size_t> ends = ends_of_series(versions_, first, working);
  // Once only one series is left, its first release is the likeliest to have brought the fault.
  const auto is_of_one = [&](size_t parts) {
    return versions_[first].prefix(parts) == versions_[working - 1].prefix(parts) &&
           versions_[working].prefix(parts) != versions_[first].prefix(parts);
  };
  return is_of_one(1) || is_of_one(2) ? working - 1 : ends[ends.size() / 2];
}

std::optional<size_t> ReleaseSearch::next_while_none_works() const {
  for (const size_t guide : guides_) {
    if (!results_.contains(guide)) return guide;
  }
  // What is newer than a release with the same fault is taken to have it too.
  size_t first = 0;
  for (const auto& [position, result] : results_) {
    if (result == Result::same) first = position + 1;
  }
  for (auto wall = results_.lower_bound(first); wall != results_.end(); ++wall) {
    const std::vector<size_t> ends = ends_of_series(versions_, first, wall->first);
    if (!ends.empty()) return ends[ends.size() / 2];
    first = wall->first + 1;
  }
  // Each step back is longer than the last.
  const std::vector<size_t> ends = ends_of_series(versions_, first, versions_.size());
  if (ends.empty()) return middle_of_widest_gap();
  return ends[std::min(results_.size() + 1, ends.size()) - 1];
}

/// A release from before a name was there fails as one from after it has gone, so those that work
/// may have been stepped over.
std::optional<size_t> ReleaseSearch::middle_of_widest_gap() const {
  std::pair<size_t, size_t> widest;
  size_t first = 0;
  for (const auto& [position, result] : results_) {
    if (position - first > widest.second - widest.first) widest = {first, position};
    first = position + 1;
  }
  const std::vector<size_t> ends = ends_of_series(versions_, widest.first, widest.second);
  return ends.empty() ? std::nullopt : std::optional(ends[ends.size() / 2]);
}

std::optional<Version> ReleaseSearch::next() const {
  const auto working = best();
  const auto position = working
                            ? next_above(std::ranges::find(versions_, *working) - versions_.begin())
                            : next_while_none_works();
  return position ? std::optional(versions_[*position]) : std::nullopt;
}

}  // namespace provision
