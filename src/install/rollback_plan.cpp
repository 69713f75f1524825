#include "install/rollback_plan.h"

#include <span>
#include <unordered_map>
#include <unordered_set>

#include "install/activation.h"
#include "install/edits.h"
#include "install/other_installers.h"
#include "install/ownership.h"
#include "install/toolkit_links.h"
#include "util/hash.h"

namespace provision {
namespace {

using Distributions = std::vector<const Distribution*>;

/// Tells whether putting an old file back would destroy somebody's later work.
class LaterWork {
 public:
  LaterWork(const Environment& environment, const Distributions& staying,
            const Distributions& leaving, const Strings& removals)
      : environment_(environment), staying_(staying), removed_(removals.begin(), removals.end()) {
    for (const Distribution* distribution : leaving) {
      if (!distribution->receipt) continue;
      for (const FileEntry& file : distribution->receipt->files)
        installed_.emplace(distribution->locate(file.path), file.sha256);
    }
  }

  bool is_in_the_way_of(const NewFile& old) {
    if (is_provisions_own(old.target) || removed_.contains(old.target)) return false;
    if (has_file_above(old.target)) return true;
    if (!path_exists(old.target)) return false;
    if (is_real_folder(old.target)) {
      return std::ranges::any_of(list_files(old.target), [&](const std::string& file) {
        return !removed_.contains(fmt::format("{}/{}", old.target, file));
      });
    }
    return !is_bytecode(old.target) && !is_expendable(old);
  }

 private:
  bool is_provisions_own(const std::string& path) const {
    return path.starts_with((environment_.state() / "").native()) ||
           path == environment_.inheritance_file();
  }

  bool has_file_above(const fs::path& path) {
    const std::string folder = path.parent_path();
    if (!environment_.owns(folder) || removed_.contains(folder)) return false;
    if (const auto known = blocked_.find(folder); known != blocked_.end()) return known->second;
    return blocked_[folder] = has_file_above(folder) || is_file(folder);
  }

  /// A file that stays only because another package also lists it may still be the one that was
  /// installed over that package's, or be a copy of one that is kept elsewhere.
  bool is_expendable(const NewFile& old) {
    if (!is_file(old.target)) return false;
    const std::string sha256 = sha256_of_file(old.target);
    if (is_file(environment_.displaced() / sha256)) return true;
    if (!is_link(old.source) && sha256_of_file(old.source) == sha256) return true;
    const auto installed = installed_.find(old.target);
    return installed != installed_.end() && installed->second == sha256 &&
           !stays_recorded(old.target, sha256);
  }

  bool stays_recorded(const std::string& path, const std::string& sha256) {
    if (!recorded_) {
      recorded_.emplace();
      for (const Distribution* distribution : staying_) {
        for (const FileEntry& file : distribution->recorded_files())
          recorded_->emplace(distribution->locate(file.path), file.sha256);
      }
    }
    return recorded_->contains({path, sha256});
  }

  const Environment& environment_;
  const Distributions& staying_;
  std::optional<std::set<std::pair<std::string, std::string>>> recorded_;
  std::unordered_set<std::string> removed_;
  std::unordered_map<std::string, std::string> installed_;
  std::unordered_map<std::string, bool> blocked_;
};

/// In the order to put them back, metadata last.
std::vector<NewFile> old_files(const Journal& journal) {
  std::vector<NewFile> files;
  for (size_t step = journal.steps().size(); step-- > 0;) {
    if (journal.steps()[step].kind != Step::Kind::take) continue;
    NewFile file{.target = journal.steps()[step].path,
                 .source = journal.taken(step),
                 .method = NewFile::Method::copy};
    if (!is_link(file.source)) {
      file.stamp = stamp_of(file.source).value_or(Stamp{});
      file.method = NewFile::Method::link;
    }
    files.push_back(std::move(file));
  }
  // A file that was merely in the way was taken late, and still goes back before any metadata.
  std::ranges::stable_partition(
      files, [](const NewFile& file) { return !has(file.target, ".dist-info/"); });
  return files;
}

bool placed(const Journal& journal, const fs::path& file) {
  return std::ranges::any_of(journal.steps(), [&](const Step& step) {
    return step.kind == Step::Kind::place && step.path == file;
  });
}

/// Where a transaction keeps the file that it took from this path, if it took one.
std::optional<fs::path> taken_from(const Journal& journal, const fs::path& file) {
  for (size_t i = 0; i < journal.steps().size(); ++i) {
    const Step& step = journal.steps()[i];
    if (step.kind == Step::Kind::take && step.path == file) return journal.taken(i);
  }
  return std::nullopt;
}

State state_before(const Journal& journal, const Environment& environment) {
  if (!placed(journal, State::path(environment))) return State::of(environment);
  const auto old_file = taken_from(journal, State::path(environment));
  return old_file ? State::parse(read_file(*old_file), environment) : State{};
}

/// The links that a transaction has made, alone or with their folder, or all if it brought the
/// toolkit.
Strings toolkit_links_to_undo(const Journal& journal, const Environment& environment) {
  const fs::path home = environment.with(State::of(environment).variables).toolkit_home();
  if (home != environment.with(state_before(journal, environment).variables).toolkit_home())
    return toolkit_links_in(home);
  return those(toolkit_links_in(home), [&](fs::path path) {
    while (environment.owns(path.native()) && !placed(journal, path)) path = path.parent_path();
    return environment.owns(path.native());
  });
}

/// Takes the variables back. What mended the venv itself, after a loss or a move, stays mended.
Strings restore_activation(const Environment& environment, const Journal& journal,
                           Changes& changes) {
  const State now = State::of(environment);
  const State old = state_before(journal, environment);
  if (old.variables == now.variables) return {};

  const size_t first = changes.additions.size();
  Strings warnings = change_activation(environment.with(old.variables),
                                       {environment.prefix, now.variables}, changes);
  if (!old.python.empty() && old.python != environment.executable) return warnings;
  // The scripts that were there may have been another tool's, or edited.
  for (NewFile& file : std::span(changes.additions).subspan(first)) {
    const auto script = taken_from(journal, file.target);
    if (script && stamp_of(*script).value_or(Stamp{}).size > 0)
      file = {.target = file.target, .source = *script, .method = NewFile::Method::copy};
  }
  return warnings;
}

/// A warning for each package, or for nobody's files, that keeps some of these paths.
Strings warnings_for(const std::set<std::string>& kept, const Distributions& staying,
                     const Environment& environment) {
  if (kept.empty()) return {};
  std::map<std::string, std::string> owners;
  for (const Distribution* distribution : staying) {
    for (const FileEntry& file : distribution->recorded_files()) {
      if (const std::string path = distribution->locate(file.path); kept.contains(path))
        owners[path] = distribution->name;
    }
  }
  std::map<std::string, Strings> by_owner;
  for (const std::string& path : kept) by_owner[owners[path]].push_back(path);
  Strings warnings;
  for (const auto& [owner, paths] : by_owner) {
    warnings.push_back(
        fmt::format("kept {}, which {} since that apply; what was there before it is in {}",
                    join_some(paths, 3),
                    owner.empty() ? "something else has written" : owner + " has installed",
                    environment.displaced().string()));
  }
  return warnings;
}

}  // namespace

RollbackPlan RollbackPlan::of(const Environment& environment, const Inventory& inventory,
                              const PreviousTransaction& previous) {
  RollbackPlan plan{.packages = previous.packages};
  Distributions leaving;
  std::set<std::string> reinstalled;
  for (const Distribution& distribution : inventory.distributions) {
    if (!includes(previous.packages, distribution.name)) {
      plan.staying.push_back(&distribution);
    } else if (!distribution.receipt && distribution.is_anothers()) {
      plan.staying.push_back(&distribution);
      reinstalled.insert(distribution.name);
      std::erase(plan.packages, distribution.name);
      plan.warnings.push_back(fmt::format("kept {} {}, which {} has installed since that apply",
                                          distribution.name, distribution.version,
                                          trim(distribution.info_file("INSTALLER"))));
    } else {
      leaving.push_back(&distribution);
    }
  }
  plan.changes.removals = Ownership(environment, plan.staying, leaving).removals();
  for (const fs::path& file : {environment.inheritance_file(), State::path(environment)}) {
    if (placed(previous.journal, file)) plan.changes.removals.push_back(file);
  }
  append(plan.changes.removals, toolkit_links_to_undo(previous.journal, environment));

  std::set<std::string> superseded = paths_taken_from(reinstalled, previous.journal);
  for (const std::string& name : reinstalled) superseded.insert(Receipt::path(environment, name));
  for (const std::string& path : activation_files(environment)) superseded.insert(path);
  for (const char* name : {"python", "python3"}) superseded.insert(environment.scripts / name);
  append(plan.warnings, restore_activation(environment, previous.journal, plan.changes));
  append(plan.warnings,
         keep_edits(environment, inventory, leaving, Comparison::stamps, 1, plan.changes));
  LaterWork later_work(environment, plan.staying, leaving, plan.changes.removals);
  std::set<std::string> kept;
  for (NewFile& file : old_files(previous.journal)) {
    // No list says whose the bytecode was, and Python makes it again.
    if (superseded.contains(file.target) || (!reinstalled.empty() && is_bytecode(file.target)))
      continue;
    if (later_work.is_in_the_way_of(file)) {
      kept.insert(file.target);
      const std::string name =
          is_link(file.source) ? sha256_of(file.target) : sha256_of_file(file.source);
      file.target = environment.displaced() / name;
    }
    plan.changes.additions.push_back(std::move(file));
  }
  append(plan.warnings, warnings_for(kept, plan.staying, environment));
  return plan;
}

}  // namespace provision
