#include "check/release_search.h"

#include <fmt/format.h>

#include <random>

#include "unit/catch.h"

namespace provision {
namespace {

/// Newest first, as a library with five majors has them.
std::vector<Version> long_history() {
  std::vector<Version> versions;
  for (int major = 5; major >= 1; --major) {
    for (int minor = 19; minor >= 0; --minor) {
      for (int patch = 2; patch >= 0; --patch)
        versions.push_back(Version::of(fmt::format("{}.{}.{}", major, minor, patch)));
    }
  }
  return versions;
}

/// Those from `oldest` to `newest` work. Returns the best that was found, and the number of tries.
std::pair<std::string, int> search_for(const std::string& oldest, const std::string& newest,
                                       const std::vector<Version>& guides) {
  using Result = ReleaseSearch::Result;
  ReleaseSearch search(long_history(), guides);
  int tries = 0;
  for (; const auto version = search.next(); ++tries) {
    const Result too_old = *version < Version::of(oldest) ? Result::other : Result::works;
    search.learn(*version, *version > Version::of(newest) ? Result::same : too_old);
  }
  return {search.best().value_or(Version()).str(), tries};
}

}  // namespace

TEST_CASE("the newest release that works is found in few tries") {
  struct Case {
    std::string oldest;
    std::string newest;
    std::string guide;
    int most_tries;
  };
  const std::vector<Case> cases{{"4.2.0", "4.19.2", "4.5.1", 3},  {"4.2.0", "4.19.2", "", 2},
                                {"4.2.0", "4.11.2", "4.5.1", 9},  {"5.3.0", "5.17.2", "", 9},
                                {"2.4.0", "2.9.2", "2.5.0", 10},  {"2.4.0", "2.9.2", "", 12},
                                {"4.2.0", "4.11.0", "4.5.1", 12}, {"4.2.0", "4.4.2", "4.9.0", 12}};
  for (const Case& c : cases) {
    INFO(c.newest << " from " << c.guide);
    const auto [best, tries] = search_for(c.oldest, c.newest, {Version::of(c.guide)});
    CHECK(best == c.newest);
    CHECK(tries <= c.most_tries);
  }
}

TEST_CASE("a search from any release that works ends at the newest that does") {
  const std::vector<Version> versions = long_history();
  std::mt19937 chance(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp): it is to repeat.
  for (int round = 0; round < 200; ++round) {
    std::array<size_t, 3> places{chance() % 300, chance() % 300, chance() % 300};
    std::ranges::sort(places);
    const std::string newest = versions[places[0]].str();
    const auto [best, tries] = search_for(versions[places[2]].str(), newest, {versions[places[1]]});
    CHECK(best == newest);
    CHECK(tries <= 16);
  }
}

TEST_CASE("a search in which nothing works ends") {
  CHECK(search_for("0.1", "0.2", {}).first.empty());
}

}  // namespace provision
