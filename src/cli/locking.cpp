#include "cli/locking.h"

#include "cli/changes.h"

namespace provision {
namespace {

std::string describe_row(const ChangedRow& changed, const Lock& lock) {
  const LockedRow& row = *find_named(lock.rows, changed.name);
  std::string text = row.name + "\n";
  if (!changed.earlier_name.empty()) text += fmt::format("  was {}\n", changed.earlier_name);
  if (!row.alternative.empty()) text += fmt::format("  {}\n", row.key.str());
  for (const std::string& line : changed.needs) text += fmt::format("  {}\n", line);
  if (row.packages.empty() && changed.packages.empty()) return text + "  no packages\n";
  if (row.alternative.empty()) return text + format_changes(changed.packages);
  if (const LockedRow* base = find_named(lock.rows, row.base_name())) {
    for (const std::string& line : describe_substitutes(*base, row))
      text += fmt::format("  {}\n", line);
  }
  return text;
}

}  // namespace

std::string describe_changed_rows(const Locked& locked) {
  std::string text;
  for (const ChangedRow& row : locked.changed_rows) text += describe_row(row, locked.outcome.lock);
  for (const std::string& row : locked.ended_rows) text += fmt::format("{}\n  removed\n", row);
  return text;
}

}  // namespace provision
