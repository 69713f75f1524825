#include "prebuilt/choice.h"

#include <deque>

#include "prebuilt/shortfall.h"
#include "spec/key_scanner.h"
#include "unit/catch.h"

namespace provision {
namespace {

/// Builds that are each written "NAME VERSION KEY SOURCE".
struct Listed {
  explicit Listed(const Strings& lines) {
    for (const std::string& line : lines) {
      const Strings parts = words(line);
      const Version version = Version::of(parts[1]);
      const Key key = parse_key(parts[2]);
      builds.push_back({.name = parts[0],
                        .full_version = version,
                        .version = version,
                        .key = key,
                        .tags = WheelName::parse("a-1-py3-none-any.whl").value_or(WheelName{}).tags,
                        .source = find_named(sources, parts[3]),
                        .stated = key});
      if (find_named(wants, parts[0]) == nullptr) {
        wants.push_back({parts[0]});
        supplies.push_back({&wants.back()});
      }
      supplies.back().builds.push_back(&builds.back());
    }
  }

  Sources sources{
      {{.name = "team"}, true, 0}, {{.name = "maker"}, false, 1}, {{.name = "vendor"}, false, 2}};
  std::deque<Prebuilt> builds;
  std::deque<Want> wants;
  Supplies supplies;
};

Situation on_hopper(const std::string& newest_cuda, const std::string& present) {
  return {.key = {.python = {3, 12}, .platform = "x86_64"},
          .gpu = {{{"H100", {90}}}, "", newest_cuda},
          .present = {.torch = present}};
}

}  // namespace

TEST_CASE("the best choice has one torch for all its builds") {
  struct Case {
    std::string about;
    Strings listed;
    /// The torch and the versions, or else what keeps the nearest miss from being a choice.
    std::string expected;
    std::string newest_cuda = "13.0";
    std::string present;
    Preference preference = Preference::trust;
  };
  const Strings two_torches{"a 1 torch2.9+cu128 maker", "a 2 torch2.11+cu130 maker"};
  const Strings two_sources{"a 1 torch2.9+cu128 maker", "a 2 torch2.9+cu128 vendor"};
  const std::vector<Case> cases{
      {"the newest torch", two_torches, "2.11: a 2"},
      {"one that the driver runs", two_torches, "2.9: a 1", "12.8"},
      {"the one that is present", two_torches, "2.9: a 1", "13.0", "2.9.1"},
      {"one that all have",
       {"a 1 torch2.9+cu128 maker", "a 1 torch2.10+cu128 maker", "b 1 torch2.9+cu128 maker"},
       "2.9: a 1, b 1"},
      {"trust before version", two_sources, "2.9: a 1"},
      {"version before trust, in an upgrade", two_sources, "2.9: a 2", "13.0", "",
       Preference::version},
      {"the team's before a newer torch",
       {"a 1 torch2.9+cu128 team", "a 2 torch2.10+cu128 maker"},
       "2.9: a 1"},
      {"a final release", {"a 1 torch2.9+cu128 maker", "a 2rc1 torch2.10+cu128 maker"}, "2.9: a 1"},
      {"kernels for the GPU",
       {"a 1 torch2.9+cu128-sm90 maker", "a 2 torch2.9+cu128-sm80 maker"},
       "2.9: a 1"},
      {"no torch in common",
       {"a 1 torch2.9+cu128 maker", "b 1 torch2.10+cu128 maker"},
       "a the nearest build, 1 from maker, is for torch 2.9"},
      {"another Python",
       {"a 1 torch2.9+cu128-py3.11 maker"},
       "a the nearest build, 1 from maker, is for Python 3.11"}};
  for (const Case& c : cases) {
    INFO(c.about);
    const Listed listed(c.listed);
    const Situation situation = on_hopper(c.newest_cuda, c.present);
    const std::vector<Choice> choices = choices_for(situation, listed.supplies, c.preference);
    if (choices.empty()) {
      CHECK(NearestMiss::of(situation, listed.supplies).blockers.at(0).describe() == c.expected);
      continue;
    }
    const Strings builds = each_of(choices[0].builds, [](const Prebuilt* build) {
      return build->name + " " + build->version.str();
    });
    CHECK(choices[0].torch_key.torch + ": " + join(builds, ", ") == c.expected);
  }
}

}  // namespace provision
