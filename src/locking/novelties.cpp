#include "locking/novelties.h"

#include "spec/publisher.h"
#include "util/interrupt.h"
#include "util/parallel.h"
#include "wheel/startup.h"

namespace provision {
namespace {

/// A row of this very run has no text yet.
const LockedRow* row_in_lock_file(const LockedRow& row,
                                  const std::vector<const LockedRow*>& precedents) {
  const auto found = std::ranges::find_if(precedents, [&](const LockedRow* other) {
    return !other->text.empty() && other->alternative == row.alternative;
  });
  return found == precedents.end() ? nullptr : *found;
}

const LockedPackage* same_file_in(const LockedRow& row, const LockedPackage& package) {
  const auto found = std::ranges::find_if(row.packages, [&](const LockedPackage& other) {
    return other.name == package.name && other.source_digest() == package.source_digest();
  });
  return found == row.packages.end() ? nullptr : &*found;
}

std::vector<LockedPackage*> moved_packages(LockedRow& row, const LockedRow& earlier) {
  const auto is_new = [&](const std::string& name) {
    return find_named(earlier.packages, name) == nullptr;
  };
  Strings moved;
  for (const LockedPackage& package : row.packages) {
    if (!is_new(package.name) && same_file_in(earlier, package) == nullptr)
      moved.push_back(package.name);
  }
  return each_of(row.with_new_needs(moved, is_new),
                 [&](const std::string& name) { return find_named(row.packages, name); });
}

Strings startup_files_of(const LockedPackage& package, IndexClient& index_client) {
  if (package.kind != LockedPackage::Kind::wheel) return {};
  return unfamiliar_startup_files(package.name, package.version,
                                  index_client.members_of(package, may_run_at_startup));
}

/// Those of an earlier version that need no consent. One that cannot be had any more shows none.
Strings settled_startup_files(const LockedPackage* old, const LockServices& services) {
  if (old == nullptr) return {};
  try {
    return new_startup_files(old->new_pth, startup_files_of(*old, services.index_client));
  } catch (const Error& error) {
    throw_if_interrupted();
    if (error.code() == Code::failure) throw;
    services.reporter.get().debug(error.what());
    return {};
  }
}

}  // namespace

void note_novelties(LockedRow& row, const std::vector<const LockedRow*>& precedents,
                    const LockServices& services) {
  const LockedRow* earlier = row_in_lock_file(row, precedents);
  if (earlier == nullptr) return;
  for (LockedPackage& package : row.packages) {
    if (const LockedPackage* same = same_file_in(*earlier, package))
      package.new_pth = same->new_pth;
  }
  const std::vector<LockedPackage*> moved = moved_packages(row, *earlier);
  parallel_for(moved.size(), 16, [&](size_t i) {
    LockedPackage& package = *moved[i];
    const Strings files = startup_files_of(package, services.index_client);
    if (files.empty()) return;
    const LockedPackage* old = find_named(earlier->packages, package.name);
    package.new_pth = new_startup_files(settled_startup_files(old, services), files);
  });

  Reporter& reporter = services.reporter;
  for (const LockedPackage* package : moved) {
    if (!package->new_pth.empty())
      reporter.warn(describe_new_startup_files(package->name, package->version, package->new_pth));
    const LockedPackage* old = find_named(earlier->packages, package->name);
    if (old == nullptr || (!old->pinned() && !package->pinned())) continue;
    if (const std::string text = change_of_publisher(package->name, old->origin, package->origin);
        !text.empty())
      reporter.warn(text);
  }
}

}  // namespace provision
