#pragma once

#include "host/host.h"
#include "rows/row.h"
#include "solve/torches.h"

namespace provision {

/// How a package's builds must serve a situation's GPUs.
enum class GpuRule {
  /// One build serves them all.
  all,
  /// They may be in different machines, so each may have a build of its own.
  each,
  /// They are those that a derived row's pins happen to have. One build serves all the common ones
  /// that its torch does.
  kept,
  /// The same, and one of them is enough.
  any
};

/// One environment that builds are wanted for: a row, on some hardware.
struct Situation {
  /// For messages: "this host (…)", or "the row NAME".
  std::string name;
  /// Python and platform are always set. It has no GPU part.
  Key key;
  GpuHost gpu;
  GpuRule gpu_rule = GpuRule::all;
  /// `kept` may give way to `any`.
  bool may_lose_gpus = true;
  /// Empty for any.
  std::string glibc;
  /// What requirements ask of torch.
  std::vector<Specifier> torch_ranges;
  /// The torch that is installed or locked, which stays if it can.
  Key present;
  /// The backend to stay nearest to.
  Backend usual_backend;
  /// Series of torch that have been ruled out.
  Strings refused_torches;

  /// Packages that are there already, and need no build.
  Strings present_packages;
  /// An installed torch that binaries can be checked against.
  std::optional<InstalledTorch> installed;
  /// The row that it stands for, with the pins that it has.
  Row row;
  /// Null unless that is declared.
  const DeclaredRow* declared = nullptr;
  /// Whether this host could install the row.
  bool is_for_host = false;

  bool has_incidental_gpus() const { return gpu_rule >= GpuRule::kept; }
  TorchRequest torch_request() const;
  /// Equal for situations that have the same row and hardware.
  using Id = std::pair<std::string, Key>;
  Id id() const;
};

using Situations = std::vector<Situation>;

/// A package to find builds of.
struct Want {
  std::string name;
  std::vector<Specifier> versions;
  /// Only the manifest's own pins will do.
  bool frozen = false;
  /// Sources that may serve it although they are the community's.
  Strings trusted;
  Cutoff cutoff;
};

using Wants = std::vector<Want>;

}  // namespace provision
