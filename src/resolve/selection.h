#pragma once

#include "host/host.h"
#include "resolve/rows.h"

namespace provision {

/// A row with what the lock knows about it.
struct Candidate {
  Row row;
  std::string digest;
  /// Null unless the lock has it, and is fresh.
  const LockedRow* locked = nullptr;

  /// The locked key, which says more, or else the row's.
  const Key& key() const { return locked == nullptr ? row.key : locked->key; }
};

struct Obstacle {
  /// The part that fails: platform, glibc, python, torch, driver, gpu or build.
  std::string field;
  std::string text;
  std::string fix;
};

/// Why a row cannot run on a host; nothing if it can. `unchecked` packages are taken on trust.
std::vector<Obstacle> obstacles(const Candidate& candidate, const Host& host,
                                const Strings& unchecked = {});

/// The rows that fit, best first. Throws an incompatible error that explains each row if none
/// does, and a usage error if the host leaves the choice open.
std::vector<const Candidate*> fitting_rows(const std::vector<Candidate>& candidates,
                                           const Host& host, const Strings& unchecked,
                                           const std::string& manifest);

/// The rows that `--row` names: by name, or else by the parts of a key. Throws if there are none.
std::vector<Candidate> rows_named(const std::vector<Candidate>& candidates,
                                  const std::string& name);

/// The row with the fewest obstacles.
const Candidate* nearest_miss(const std::vector<Candidate>& candidates, const Host& host);

/// The best of the rows that `--row` named. Throws an incompatible error if none can run here;
/// being a CPU row on a GPU host is no obstacle.
const Candidate& require_fit(const std::vector<Candidate>& named, const Host& host,
                             const Strings& unchecked, const std::string& manifest);

/// Throws an incompatible error unless the host's torch is one that the row may keep.
void require_host_torch(const Candidate& candidate, const Host& host);

}  // namespace provision
