#include "install/ownership.h"

#include <set>

#include "spec/packages.h"
#include "util/hash.h"

namespace provision {
namespace {

FileEntries files_of(const Distribution& distribution) {
  return distribution.receipt ? distribution.receipt->files : distribution.recorded_files();
}

bool matters(const std::string& path) {
  return !is_bytecode(path) && !is_namespace_marker(path);
}

/// Another user may have imported the package, and bytecode without its source does no harm.
bool may_change(const fs::path& bytecode_folder) {
  return is_allowed(bytecode_folder, Use::read) && is_allowed(bytecode_folder, Use::write);
}

void add_bytecode(Strings& paths) {
  std::map<fs::path, std::set<std::string>> modules;
  for (const fs::path path : paths) {
    if (path.extension() == ".py") modules[path.parent_path() / "__pycache__"].insert(path.stem());
  }
  for (const auto& [folder, stems] : modules) {
    if (!may_change(folder)) continue;
    for (const std::string& name : list_folder(folder)) {
      if (stems.contains(before(name, ".cpython-"))) paths.push_back(folder / name);
    }
  }
}

}  // namespace

Ownership::Ownership(const Environment& environment,
                     const std::vector<const Distribution*>& staying,
                     const std::vector<const Distribution*>& leaving)
    : environment_(environment), leaving_(leaving) {
  for (const Distribution* distribution : staying) {
    for (FileEntry& file : files_of(*distribution)) {
      std::string path = distribution->locate(file.path);
      staying_.emplace(std::move(path), Claim{distribution, std::move(file)});
    }
  }
}

Strings Ownership::disturbed(const std::vector<Layout>& arriving) const {
  Strings names;
  const auto compare = [&](const std::string& path, const FileEntry& entry) {
    const auto [first, end] = staying_.equal_range(path);
    for (auto at = first; at != end; ++at) {
      const Claim& claim = at->second;
      if (claim.owner->receipt && !is_bytecode(path) &&
          (claim.entry.shadowed || claim.entry.sha256 != entry.sha256))
        add_unique(names, claim.owner->name);
    }
  };
  if (staying_.empty()) return names;
  for (const Distribution* distribution : leaving_) {
    for (const FileEntry& file : files_of(*distribution))
      compare(distribution->locate(file.path), file);
  }
  for (const Layout& layout : arriving) {
    for (size_t i = 0; i < layout.files.size(); ++i)
      compare(layout.files[i].target, layout.entries[i]);
  }
  return names;
}

Strings Ownership::removals() const {
  Strings paths;
  for (const Distribution* distribution : leaving_) {
    // Without METADATA no tool counts it as installed. An egg-info may be a plain file.
    const fs::path info = distribution->site / distribution->info;
    append(paths, Strings{info / "METADATA", info});
    for (const std::string& file : list_files(info)) paths.push_back(info / file);
    // Another tool may have replaced what the receipt describes, so both count.
    FileEntries files = distribution->recorded_files();
    if (distribution->receipt) append(files, distribution->receipt->files);
    for (const FileEntry& file : files) {
      std::string path = distribution->locate(file.path);
      if (is_bytecode(path) && !may_change(fs::path(path).parent_path())) continue;
      if (environment_.owns(path) && !staying_.contains(path) && path != environment_.executable)
        paths.push_back(std::move(path));
    }
    if (distribution->receipt) paths.push_back(Receipt::path(environment_, distribution->name));
  }
  add_bytecode(paths);
  return paths;
}

Strings Ownership::keep_displaced(const std::vector<Layout>& arriving, Changes& changes) const {
  const fs::path folder = environment_.displaced();
  const auto loser = [&](const std::string& path, const FileEntry& winner) -> const Claim* {
    const auto found = staying_.find(path);
    const bool loses = found != staying_.end() && !is_bytecode(path) &&
                       !found->second.entry.sha256.empty() &&
                       found->second.entry.sha256 != winner.sha256;
    return loses ? &found->second : nullptr;
  };
  const auto is_at = [](const Claim& claim, const fs::path& path) {
    return is_file(path) && sha256_of_file(path) == claim.entry.sha256;
  };
  const auto copy = [&](const fs::path& from, const fs::path& to) {
    changes.additions.push_back({.target = to,
                                 .source = from,
                                 .stamp = stamp_of(File::open_read(from)),
                                 .method = NewFile::Method::copy});
  };
  if (staying_.empty()) return {};
  std::set<std::string> still_taken;
  for (const Layout& layout : arriving) {
    for (size_t i = 0; i < layout.files.size(); ++i) {
      const std::string& path = layout.files[i].target;
      if (!staying_.contains(path)) continue;
      still_taken.insert(path);
      if (const Claim* claim = loser(path, layout.entries[i]);
          claim != nullptr && is_at(*claim, path))
        copy(path, folder / claim->entry.sha256);
    }
  }
  Strings warnings;
  for (const Distribution* distribution : leaving_) {
    for (const FileEntry& file : files_of(*distribution)) {
      const std::string path = distribution->locate(file.path);
      const Claim* claim = loser(path, file);
      if (claim == nullptr || still_taken.contains(path) || is_at(*claim, path)) continue;
      if (is_at(*claim, folder / claim->entry.sha256)) {
        copy(folder / claim->entry.sha256, path);
      } else if (matters(file.path)) {
        add_unique(
            warnings,
            fmt::format(
                "{0} had overwritten files of {1}, which may not work now; install {1} again",
                distribution->name, claim->owner->name));
      }
    }
  }
  return warnings;
}

Strings Ownership::settle(std::vector<Layout>& arriving) const {
  std::map<std::pair<std::string, std::string>, Strings> conflicts;
  std::unordered_map<std::string_view, std::pair<const Layout*, size_t>> winners;
  std::vector<Layout*> winners_first;
  for (size_t n = arriving.size(); n-- > 0;) winners_first.push_back(&arriving[n]);
  std::ranges::stable_sort(winners_first, std::greater(), &Layout::precedence);
  for (Layout* each : winners_first) {
    Layout& layout = *each;
    for (size_t i = 0; i < layout.files.size(); ++i) {
      FileEntry& entry = layout.entries[i];
      const auto [winner, fresh] = winners.try_emplace(layout.files[i].target, &layout, i);
      if (!fresh) {
        const auto [other, position] = winner->second;
        const FileEntry& theirs = other->entries[position];
        if (theirs.sha256 != entry.sha256 && matters(entry.path))
          conflicts[{layout.name, other->name}].push_back(entry.path);
        entry = {entry.path, theirs.sha256, theirs.stamp, theirs.sha256 != entry.sha256,
                 theirs.checksum};
        layout.files[i] = other->files[position];
      } else if (const auto claim = staying_.find(layout.files[i].target);
                 claim != staying_.end()) {
        if (claim->second.entry.sha256 != entry.sha256 && matters(entry.path))
          conflicts[{claim->second.owner->name, layout.name}].push_back(entry.path);
      }
    }
  }
  Strings warnings;
  for (const auto& [pair, paths] : conflicts) {
    if (Edition::of(pair.second).holds(Edition::of(pair.first))) continue;
    warnings.push_back(
        fmt::format("{0} and {1} conflict: both have {2}, with different contents; those of {1} "
                    "are used, so {0} may not work",
                    pair.first, pair.second, join_some(paths, 3)));
  }
  return warnings;
}

}  // namespace provision
