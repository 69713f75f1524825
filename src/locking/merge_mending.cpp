#include "locking/merge_mending.h"

#include "project/toml_merge.h"
#include "util/process.h"
#include "util/text_file.h"

namespace provision {
namespace {

/// The versions of a file that git keeps until its conflict is resolved.
enum class GitStage { ancestor = 1, ours = 2, theirs = 3 };

std::optional<std::string> staged_text(const fs::path& path, const std::string& name,
                                       GitStage stage) {
  const fs::path git = find_program("git");
  if (git.empty()) return std::nullopt;
  const Outcome outcome = run(
      {.arguments = {git, "show",
                     fmt::format(":{}:./{}", static_cast<int>(stage), path.filename().string())},
       .folder = path.parent_path()});
  return outcome.ok() ? std::optional(decode_text(outcome.out, name)) : std::nullopt;
}

/// Returns what the file holds afterwards; empty if it does not exist.
std::string mend_conflicted_file(const fs::path& path, const std::string& name,
                                 const std::function<void(const std::string&)>& validate,
                                 Reporter& reporter) {
  std::string bytes = read_contents(path, Manifest::most_bytes).value_or("");
  if (!MergeSides::of(decode_text(bytes, name), name)) return bytes;
  const auto merged = [&](const FileContents& current) {
    TextFile file(current.value_or(""), name);
    const auto sides = MergeSides::of(file.text(), name);
    if (!sides) return current;
    const auto base = sides->base ? sides->base : staged_text(path, name, GitStage::ancestor);
    try {
      if (!base) throw Error(Code::usage, "git does not have the common ancestor");
      const std::string text = merge_toml(*sides, *base, name);
      validate(text);
      file.apply({{0, file.text().size(), text}});
    } catch (const Error& error) {
      throw error.within(fmt::format("{} has a merge conflict that provision cannot decide", name))
          .with_hint("resolve it there, and run `provision lock` again, which mends the lock");
    }
    bytes = file.bytes();
    return FileContents(bytes);
  };
  update_file(path, merged, reporter);
  reporter.info(fmt::format("{} has the changes of both sides now", name));
  return bytes;
}

}  // namespace

void restore_dropped_packages(Project& project) {
  const std::string name = project.location.lock_name();
  for (const GitStage stage : {GitStage::ours, GitStage::theirs}) {
    const auto text = staged_text(project.location.lock_path(), name, stage);
    if (!text || MergeSides::of(*text, name)) continue;
    for (const LockedRow& row : Lock::parse_side(*text, name).rows) {
      LockedRow* merged = find_named(project.lock.rows, row.name);
      if (merged == nullptr) continue;
      // git may have given one side's rule to both.
      if (row.cooling_off != merged->cooling_off) merged->cooling_off.clear();
      for (const LockedPackage& package : row.packages) {
        if (find_named(merged->packages, package.name) == nullptr)
          merged->packages.push_back(package);
      }
    }
  }
}

void mend_conflicted_lists(const Location& location, Reporter& reporter) {
  if (location.is_remote()) return;
  const std::string manifest = mend_conflicted_file(
      location.path(), location.name,
      [&](const std::string& text) { Manifest::parse(text, location.name); }, reporter);
  const std::string own = OwnFile::of(Manifest::parse(manifest, location.name)).path;
  if (own.empty() || looks_like_url(own)) return;
  mend_conflicted_file(
      location.local_path(own), own, [&](const std::string& text) { Pyproject::parse(text, own); },
      reporter);
}

}  // namespace provision
