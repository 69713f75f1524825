#pragma once

#include "index/namesakes.h"
#include "rows/row.h"
#include "solve/solver.h"
#include "spec/gpu_libraries.h"

namespace provision {

struct LockOptions {
  bool upgrade_all = false;
  Strings upgrade;
  /// In place of the manifest's, whose exceptions still hold.
  Cutoff exclude_newer;
  bool no_build = false;
  /// Fresh rows are solved again too.
  bool refresh = false;

  CoolingOff cooling_off(const Manifest& manifest) const {
    CoolingOff rule = manifest.cooling_off;
    if (!exclude_newer.empty()) rule.usual = exclude_newer;
    return rule;
  }
  bool upgrades(const std::string& name) const {
    return upgrade_all || includes(with_flavours(upgrade), name);
  }
};

/// A wheel that a source of prebuilt ones lists.
struct ListedBuild {
  Version version;
  Backend backend;
  IndexFile file;

  /// With its hash, if the source states one.
  std::string address() const {
    return file.url.str() + (file.sha256.empty() ? "" : "#sha256=" + file.sha256);
  }
};

/// Which wheels to ask the sources for.
struct ListingRequest {
  std::string package;
  Strings sources;
  Backends backends;
  /// For its Python and platform.
  Key key;
  /// What else the user can do if a source is down.
  std::string way_round;
  /// A listing from the cache that lacks this version is read again.
  Version version;
};

/// What locking needs from the layers above it.
struct LockServices {
  IndexClient& index_client;
  Namesakes& namesakes;
  Store& store;
  Cache& cache;
  Uv& uv;
  std::reference_wrapper<Reporter> reporter;
  Solver solver;
  /// The metadata of an sdist, git or editable package, which may take a build with the row's
  /// torch. Fills in what the package lacks: its commit, or its hash and size.
  std::function<Metadata(LockedPackage& package, const Row& row)> describe_unbuilt;
  /// Fills in what each source package of a locked row is built with.
  std::function<void(LockedRow& row, const std::vector<const LockedRow*>& precedents,
                     const LockOptions& options)>
      lock_builds;
  /// The best first.
  std::function<std::vector<ListedBuild>(const ListingRequest& request)> list_builds;
  /// Only indexes whose address the user has given may be asked for a toolkit's archives.
  bool no_default_sources = false;
};

}  // namespace provision
