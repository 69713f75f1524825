#include "index/file_choice.h"

#include <map>
#include <set>

#include "wheel/metadata.h"

namespace provision {
namespace {

/// Orders the files of one version. Lower is better, and an earlier field counts for more.
struct FileRank {
  bool yanked = false;
  bool sdist = false;
  Version newer_glibc;
  int tags = 0;
  /// Less for a later build number.
  int64_t build_age = 0;
  /// Only so that the order of a mirror's page does not matter.
  std::string_view name;

  auto operator<=>(const FileRank&) const = default;
};

class FileChooser {
 public:
  FileChooser(const std::string& name, const ReleaseFilter& filter, Mismatches* passed_over)
      : name_(name), filter_(filter), widest_(filter.runtime), passed_over_(passed_over) {
    widest_.glibc = newer_of(widest_.glibc, filter.newest_glibc);
  }

  void consider(const IndexFile& file) {
    const auto wheel = WheelName::parse(file.name);
    const auto version = wheel ? Version::parse(wheel->version) : sdist_version(file.name, name_);
    if (!version || (wheel && (wheel->name != name_ || filter_.only_sdists))) return;
    if (cutoff_.excludes(file.upload_time) && !filter_.settled.contains(file.name)) {
      pass_over(Part::upload_time, *version, file, "", cutoff_.time());
      return;
    }
    if (wheel) with_wheels_.insert(*version);
    const auto rank = wheel ? rank_of(*wheel, *version, file) : FileRank{.sdist = true};
    if (!rank) return;
    if (!allows_python(file.requires_python)) {
      pass_over(Part::python, *version, file, file.requires_python, widest_.python.str());
      return;
    }

    any_wheel_fits_ = any_wheel_fits_ || wheel;
    Best candidate{*rank, &file, wheel && !wheel->tags.machine().empty()};
    candidate.rank.yanked = file.yanked.has_value();
    candidate.rank.name = file.name;
    const auto [entry, first] = best_.try_emplace(*version, candidate);
    if (!first && candidate.rank < entry->second.rank) entry->second = candidate;
  }

  std::vector<Release> releases(const IndexRef& index) const {
    std::vector<Release> found;
    for (const auto& [version, best] : best_) {
      // An older wheel is better than compiling what its publisher compiles for other systems.
      if (best.rank.sdist && any_wheel_fits_ && with_wheels_.contains(version) &&
          filter_.any_form != version) {
        pass_over(Part::sdist, version, *best.file, "", "");
        continue;
      }
      found.push_back(
          {name_, version, index, *best.file, best.rank.sdist, best.native, best.rank.newer_glibc});
    }
    return found;
  }

 private:
  struct Best {
    FileRank rank;
    const IndexFile* file = nullptr;
    bool native = false;
  };

  std::optional<FileRank> rank_of(const WheelName& wheel, const Version& version,
                                  const IndexFile& file) const {
    const auto fit = wheel.tags.rank(widest_);
    if (!fit || !wheel.stray.empty()) {
      if (passed_over_ != nullptr) explain_unfit_tags(wheel, version, file);
      return std::nullopt;
    }
    FileRank rank{.tags = *fit,
                  .build_age = -static_cast<int64_t>(Version::of(wheel.build).part(0))};
    if (const auto plain_fit = wheel.tags.rank(filter_.runtime)) {
      rank.tags = *plain_fit;
    } else {
      rank.newer_glibc = Version::of(wheel.tags.glibc());
    }
    return rank;
  }

  void explain_unfit_tags(const WheelName& wheel, const Version& version,
                          const IndexFile& file) const {
    const Tags& tags = wheel.tags;
    const bool for_this_system =
        tags.foreign_system().empty() && refines(widest_.platform, tags.machine());
    if (!for_this_system) {
      pass_over(Part::system, version, file, "", widest_.platform);
    } else if (!tags.allows_python(widest_.python)) {
      const PythonVersion exact = tags.exact_python();
      pass_over(Part::python, version, file, exact.empty() ? join(tags.pythons, ".") : exact.str(),
                widest_.python.str());
    } else if (!wheel.stray.empty()) {
      pass_over(Part::label, version, file, wheel.stray, "");
    } else {
      pass_over(Part::glibc, version, file, tags.glibc(), widest_.glibc);
    }
  }

  bool allows_python(const std::string& requires_python) {
    const auto [allowed, fresh] = python_allowed_.try_emplace(requires_python);
    if (fresh) allowed->second = python_satisfies(widest_.python, requires_python);
    return allowed->second;
  }

  void pass_over(Part part, const Version& version, const IndexFile& file,
                 const std::string& wanted, const std::string& had) const {
    if (passed_over_ != nullptr)
      passed_over_->push_back({Mismatch::Of::file, part, wanted, had, file.name, name_, version});
  }

  const std::string& name_;
  const ReleaseFilter& filter_;
  const Cutoff& cutoff_ = filter_.cooling_off.of(name_);
  Runtime widest_;
  Mismatches* passed_over_;
  std::map<Version, Best, std::greater<>> best_;
  std::set<Version> with_wheels_;
  std::map<std::string, bool> python_allowed_;
  bool any_wheel_fits_ = false;
};

}  // namespace

std::vector<Release> choose_files(const IndexFiles& files, const IndexRef& index,
                                  const std::string& name, const ReleaseFilter& filter,
                                  Mismatches* passed_over) {
  FileChooser chooser(name, filter, passed_over);
  for (const IndexFile& file : files) chooser.consider(file);
  return chooser.releases(index);
}

}  // namespace provision
