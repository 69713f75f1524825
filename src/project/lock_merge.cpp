#include "project/lock_merge.h"

#include "util/conflict_marks.h"
#include "util/text_file.h"
#include "wheel/metadata.h"

namespace provision {
namespace {

void take_in_row(LockedRow& ours, const LockedRow& theirs) {
  for (const Limit& limit : theirs.limits) add_unique(ours.limits, limit);
  // Otherwise one side's files would pass for having been chosen under the other's rule.
  if (ours.cooling_off != theirs.cooling_off) ours.cooling_off.clear();
  for (const LockedPackage& package : theirs.packages) {
    const auto is_it = [&](const LockedPackage& own) {
      return own.name == package.name && own.source_digest() == package.source_digest();
    };
    if (std::ranges::none_of(ours.packages, is_it)) ours.packages.push_back(package);
  }
}

}  // namespace

std::optional<Lock> both_sides_of_lock(std::string_view bytes, const std::string& name) {
  const auto sides = MergeSides::of(decode_text(bytes, name), name);
  if (!sides) return std::nullopt;
  Lock lock{.is_merge = true};
  for (const std::string* text : {&sides->ours, &sides->theirs}) {
    const Lock side = Lock::parse_side(*text, name);
    for (const LockedBase& base : side.bases) lock.put(base);
    for (const LockedRow& row : side.rows) {
      LockedRow* same = find_named(lock.rows, row.name);
      if (same == nullptr) {
        lock.rows.push_back(row);
      } else {
        take_in_row(*same, row);
      }
    }
  }
  for (LockedRow& row : lock.rows) {
    row.digest.clear();
    std::ranges::stable_sort(row.packages, std::greater(), [](const LockedPackage& package) {
      return lenient_version(package.version);
    });
  }
  return lock;
}

}  // namespace provision
