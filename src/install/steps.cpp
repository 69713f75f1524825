#include "install/steps.h"

#include <set>
#include <unordered_map>
#include <unordered_set>

#include "util/error.h"

namespace provision {
namespace {

std::string_view parent_of(std::string_view path) {
  return path.substr(0, path.rfind('/'));
}

class Planner {
 public:
  explicit Planner(const Environment& environment) : environment_(environment) {}

  void take(const std::string& path) {
    if (gone_.contains(path) || !path_exists(path) || is_real_folder(path)) return;
    require_inside(parent_of(path));
    gone_.insert(path);
    result.steps.push_back({Step::Kind::take, path});
  }

  /// A dist-info goes even if no file is left in it, since its name alone counts as a package.
  void remove(const std::string& path) {
    if (path.ends_with(".dist-info") && !gone_.contains(path) && is_real_folder(path))
      clear_folder(path);
    take(path);
  }

  /// Removes the folders that the steps from `first` on leave empty.
  void remove_emptied_folders(size_t first) {
    std::set<std::string, std::greater<>> folders;
    for (size_t i = first; i < result.steps.size(); ++i) {
      std::string_view folder = parent_of(result.steps[i].path);
      while (may_remove(folder) && folders.emplace(folder).second) folder = parent_of(folder);
    }
    for (const std::string& folder : folders) {
      const auto goes = [&](const std::string& name) {
        return gone_.contains(fmt::format("{}/{}", folder, name));
      };
      if (gone_.contains(folder) || !is_real_folder(folder) ||
          !std::ranges::all_of(list_folder(folder), goes))
        continue;
      gone_.insert(folder);
      result.steps.push_back({Step::Kind::remove_folder, folder});
    }
  }

  void add(const NewFile& file) {
    const std::string_view target = file.target;
    if (const auto [earlier, fresh] = added_.try_emplace(target, result.files.size()); !fresh) {
      result.files[earlier->second].file = &file;
      return;
    }
    const Arrival folder = arrival_of(parent_of(target));
    if (folder.step == none) {
      if (arrivals_.contains(target) && arrivals_[target].step != none) throw clash(target);
      if (!gone_.contains(file.target) && is_real_folder(file.target)) clear_folder(file.target);
      result.files.push_back({&file, std::to_string(place(file.target))});
    } else {
      result.files.push_back(
          {&file, fmt::format("{}{}", folder.step, target.substr(folder.length))});
    }
  }

  Steps result;

 private:
  static constexpr size_t none = SIZE_MAX;

  /// The step that brings a folder, and the length of that step's own path.
  struct Arrival {
    size_t step = none;
    size_t length = 0;
  };

  static Error clash(std::string_view path) {
    return {Code::integrity, fmt::format("{} would be both a file and a folder", path),
            "two packages conflict there; remove one of them"};
  }

  /// A package's folder that is a link to a checkout, say, holds files that are not ours to change.
  void require_inside(std::string_view folder) {
    for (; may_remove(folder) && seen_.emplace(folder).second; folder = parent_of(folder)) {
      if (gone_.contains(std::string(folder)) || !is_link(folder)) continue;
      const std::string target = real_path(folder);
      if (is_within(target, real_path(root_of(folder)).native())) continue;
      throw Error(
          Code::failure,
          fmt::format(
              "{} is a link to {}, outside the environment, and files there would be changed",
              folder, target),
          "remove the link; to work on a checkout, list it in `editable`");
    }
  }

  /// site-packages may itself be a link to another disk.
  fs::path root_of(std::string_view path) const {
    for (const fs::path& site : environment_.sites()) {
      if (is_within(path, site.native())) return site;
    }
    return environment_.prefix;
  }

  /// False outside the environment, and for the folders that make it one.
  bool may_remove(std::string_view folder) const {
    const auto holds = [&](const fs::path& root) { return is_within(root.native(), folder); };
    return environment_.owns(folder) && !holds(environment_.purelib) &&
           !holds(environment_.platlib) && !holds(environment_.scripts) &&
           !holds(environment_.state());
  }

  Arrival arrival_of(std::string_view folder) {
    if (!environment_.owns(folder)) return {};
    if (const auto known = arrivals_.find(folder); known != arrivals_.end()) return known->second;
    if (added_.contains(folder)) throw clash(folder);
    Arrival arrival = arrival_of(parent_of(folder));
    const std::string path(folder);
    if (arrival.step == none && (gone_.contains(path) || !is_folder(path)))
      arrival = {place(path), folder.size()};
    return arrivals_[folder] = arrival;
  }

  /// Takes away a file that is in the way, and adds the step that puts something there.
  size_t place(const std::string& path) {
    require_inside(parent_of(path));
    take(path);
    result.steps.push_back({Step::Kind::place, path});
    return result.steps.size() - 1;
  }

  void clear_folder(const std::string& folder) {
    if (!may_remove(folder)) throw clash(folder);
    require_inside(parent_of(folder));
    for (const std::string& name : list_folder(folder)) {
      const std::string path = fmt::format("{}/{}", folder, name);
      if (added_.contains(path)) throw clash(folder);
      if (!gone_.contains(path) && is_real_folder(path)) clear_folder(path);
      take(path);
    }
    gone_.insert(folder);
    result.steps.push_back({Step::Kind::remove_folder, folder});
  }

  const Environment& environment_;
  std::unordered_set<std::string> gone_;
  std::unordered_set<std::string> seen_;
  std::unordered_map<std::string_view, Arrival> arrivals_;
  std::unordered_map<std::string_view, size_t> added_;
};

}  // namespace

Steps Steps::of(const Environment& environment, const Changes& changes) {
  Planner planner(environment);
  // Metadata leaves with its folder before anything else, so that none outlasts its files.
  for (const bool metadata : {true, false}) {
    const size_t first = planner.result.steps.size();
    for (const std::string& path : changes.removals) {
      if ((has(path, ".dist-info/") || has(path, ".egg-info")) == metadata) planner.remove(path);
    }
    planner.remove_emptied_folders(first);
  }
  for (const NewFile& file : changes.additions) planner.add(file);
  return std::move(planner.result);
}

}  // namespace provision
