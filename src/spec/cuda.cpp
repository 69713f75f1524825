#include "spec/cuda.h"

#include <fmt/format.h>

#include "spec/version.h"

namespace provision {
namespace {

struct Release {
  const char* cuda;
  const char* driver;
};

/// The one table of drivers. The first release of each major is also that major's floor.
const std::vector<Release>& releases() {
  static const std::vector<Release> table{
      {"11.0", "450.80.02"}, {"11.1", "455.23"},    {"11.2", "460.27.03"}, {"11.3", "465.19.01"},
      {"11.4", "470.42.01"}, {"11.5", "495.29.05"}, {"11.6", "510.39.01"}, {"11.7", "515.43.04"},
      {"11.8", "520.61.05"}, {"12.0", "525.60.13"}, {"12.1", "530.30.02"}, {"12.2", "535.54.03"},
      {"12.3", "545.23.06"}, {"12.4", "550.54.14"}, {"12.5", "555.42.02"}, {"12.6", "560.28.03"},
      {"12.8", "570.26"},    {"12.9", "575.51.03"}, {"13.0", "580"},       {"13.1", "590.44.01"},
      {"13.2", "595.45.04"}, {"13.3", "610.43.02"}, {"13.4", "615"},       {"13.5", "620"}};
  return table;
}

}  // namespace

std::string minimum_driver(std::string_view cuda) {
  return paired_driver(Version::of(cuda).prefix(1).str());
}

std::string paired_driver(std::string_view cuda) {
  for (const Release& release : releases()) {
    if (Version::of(release.cuda) == Version::of(cuda)) return release.driver;
  }
  return "";
}

std::string cuda_of_driver(std::string_view driver) {
  const Version version = Version::of(driver);
  if (version.empty() || version.part(0) > Version::of(releases().back().driver).part(0)) return "";
  std::string newest = "10.2";
  for (const Release& release : releases()) {
    // "570" alone names a branch, and stands for its released drivers.
    const Version paired = Version::of(release.driver);
    if (version >= paired.prefix(version.release.size())) newest = release.cuda;
  }
  return newest;
}

uint64_t newest_cuda_major() {
  return Version::of(releases().back().cuda).part(0);
}

std::vector<std::string> cuda_releases_like(std::string_view cuda) {
  std::vector<std::string> found{fmt::format("{}.0", Version::of(cuda).part(0))};
  for (const Release& release : releases()) {
    if (Version::of(release.cuda) > Version::of(found.front())) found.emplace_back(release.cuda);
  }
  return found;
}

bool cuda_has_dropped(std::string_view cuda, const Arch& gpu) {
  return Version::of(cuda).part(0) >= 13 && gpu.runs_cuda() && gpu.number < 75;
}

std::string cuda_of_ptx(int major, int minor) {
  // ISA 8.5 served both 12.5 and 12.6, so the later ones lag by one.
  return fmt::format("{}.{}", major + 4, major == 8 && minor > 5 ? minor + 1 : minor);
}

std::string describe_driver(const std::string& oldest) {
  return oldest.empty() ? "a newer driver" : fmt::format("driver {} or newer", oldest);
}

}  // namespace provision
