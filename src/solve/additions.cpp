#include "solve/additions.h"

namespace provision {
namespace {

/// No groups means that it is always installed.
Strings either_groups(Strings groups, const Strings& others) {
  if (groups.empty() || others.empty()) return {};
  append(groups, others);
  sort_unique(groups);
  return groups;
}

void add_needs(LockedPackage& package, const Strings& names) {
  append(package.needs, names);
  std::erase(package.needs, package.name);
  sort_unique(package.needs);
}

}  // namespace

void add_for(const Strings& users, const std::vector<LockedPackage>& additions, LockedRow& row) {
  Strings outermost = each_of(additions, &LockedPackage::name);
  // What the row has already is there for others too, who do not need all this.
  for (const LockedPackage& addition : additions) {
    if (find_named(row.packages, addition.name) != nullptr) continue;
    std::erase_if(outermost,
                  [&](const std::string& name) { return includes(addition.needs, name); });
  }
  std::optional<Strings> groups;
  for (LockedPackage& user : row.packages) {
    if (!includes(users, user.name)) continue;
    groups = either_groups(user.groups, groups.value_or(user.groups));
    add_needs(user, outermost);
  }

  for (LockedPackage addition : additions) {
    addition.groups = groups.value_or(Strings{});
    row.glibc = newer_of(row.glibc, addition.glibc_floor());
    LockedPackage* present = find_named(row.packages, addition.name);
    if (present == nullptr) {
      const auto last =
          std::ranges::find(row.packages, LockedPackage::Kind::editable, &LockedPackage::kind);
      row.packages.insert(last, std::move(addition));
      continue;
    }
    addition.groups = present->groups = either_groups(present->groups, addition.groups);
    if (Version::of(present->version) != Version::of(addition.version))
      *present = std::move(addition);
  }
}

}  // namespace provision
