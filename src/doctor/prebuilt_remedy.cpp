#include "doctor/prebuilt_remedy.h"

#include "prebuilt/shortfall.h"

namespace provision {
namespace {

Situation situation_in(const Examination& examination) {
  const Host& host = examination.host;
  Situation situation{.name = "this environment",
                      .key = examination.key(),
                      .gpu = host.gpu,
                      .glibc = host.glibc,
                      .installed = host.torch,
                      .row = {.host_torch = true}};
  if (host.torch && !host.torch->ngc_release.empty()) situation.key.torch = host.torch->ngc_release;
  situation.gpu = host.gpu.part_for(situation.key.backend);
  situation.row.key = situation.key;
  for (const Distribution& distribution : examination.installed)
    situation.present_packages.push_back(distribution.name);
  return situation;
}

}  // namespace

PrebuiltRemedies::PrebuiltRemedies(const Examination& examination, Finder& finder)
    : finder_(finder), situation_(situation_in(examination)) {}

bool PrebuiltRemedies::serves(const std::string& name, const Distribution* installed) {
  if (!situation_.installed || name == "torch") return false;
  const auto names_it = [&](const Source& source) {
    return !source.packages.empty() && source.may_hold(name);
  };
  // PyPI takes no local versions, such as +cu128.
  const bool is_from_elsewhere = installed != nullptr && has(installed->version, "+");
  return (is_from_elsewhere && std::ranges::any_of(finder_.sources(), names_it)) ||
         finder_.is_for_pinning(name, {situation_});
}

FoundPins PrebuiltRemedies::find(const Requirement& requirement, const Requirements& ranges,
                                 std::string& why) {
  Wants wants{{requirement.name, {requirement.specifier}}};
  for (const Requirement& range : ranges) {
    if (range.name == requirement.name) wants[0].versions.push_back(range.specifier);
  }
  if (const auto choice = finder_.settle(situation_, wants)) {
    FoundPins pins;
    add_pins_of(*choice, finder_, finder_.project().location.folder, finder_.reporter(), pins);
    return pins;
  }
  const NearestMiss miss = NearestMiss::of(situation_, finder_.supplies(wants, {situation_}));
  why = "no source has a build for " + situation_.key.str();
  if (!miss.blockers.empty()) why += ": " + miss.blockers[0].predicate();
  if (finder_.foresee(situation_, wants, Finder::Community::included))
    why += "; the community has one, which --community allows";
  return {};
}

}  // namespace provision
