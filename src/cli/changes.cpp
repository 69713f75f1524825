#include "cli/changes.h"

namespace provision {

std::string format_changes(const PackageChanges& changes) {
  std::string text;
  for (const PackageChange& change : changes) {
    if (change.from.empty()) {
      text += fmt::format("  + {} {}", change.name, change.to);
    } else if (change.to.empty()) {
      text += fmt::format("  - {} {}", change.name, change.from);
    } else if (change.from == change.to) {
      text += fmt::format("  ~ {} {}", change.name, change.to);
    } else {
      text += fmt::format("  ~ {} {} → {}", change.name, change.from, change.to);
    }
    text += change.remarks.empty() ? "\n" : fmt::format(" ({})\n", join(change.remarks, ", "));
  }
  return text;
}

Json changes_json(const PackageChanges& changes) {
  Json list = Json::array();
  for (const PackageChange& change : changes) {
    list.push_back({{"name", change.name},
                    {"from", text_or_null(change.from)},
                    {"to", text_or_null(change.to)}});
  }
  return list;
}

}  // namespace provision
