#include "project/package_change.h"

namespace provision {

PackageChange PackageChange::arrival(const LockedPackage& package, const std::string& from) {
  PackageChange change{package.name, from, package.version, package.pinned()};
  if (package.runs_in_place()) {
    change.remarks.emplace_back("editable");
  } else if (package.is_built_from_source()) {
    change.remarks.emplace_back("built from source");
  }
  return change;
}

void sort_for_reading(PackageChanges& changes) {
  const auto rank = [](const PackageChange& change) {
    if (change.name == "torch") return 0;
    if (change.is_pin) return 1;
    return change.from.empty() || change.to.empty() ? 3 : 2;
  };
  std::ranges::sort(changes, [&](const PackageChange& a, const PackageChange& b) {
    return rank(a) == rank(b) ? a.name < b.name : rank(a) < rank(b);
  });
}

PackageChanges changes_between(const LockedRow* before, const LockedRow& after) {
  std::map<std::string, const LockedPackage*> unmatched;
  if (before != nullptr) {
    for (const LockedPackage& old : before->packages) unmatched[old.name] = &old;
  }
  PackageChanges changes;
  for (const LockedPackage& package : after.packages) {
    const auto match = unmatched.extract(package.name);
    const LockedPackage* old = match ? match.mapped() : nullptr;
    if (old == nullptr || old->version != package.version) {
      changes.push_back(PackageChange::arrival(package, old == nullptr ? "" : old->version));
    } else if (old->source_digest() != package.source_digest()) {
      changes.push_back(PackageChange::arrival(package, old->version));
      changes.back().remarks.push_back(fmt::format("{} → {}", old->source_digest().substr(0, 12),
                                                   package.source_digest().substr(0, 12)));
    }
  }
  for (const auto& [name, old] : unmatched)
    changes.push_back({name, old->version, "", old->pinned()});
  sort_for_reading(changes);
  return changes;
}

}  // namespace provision
