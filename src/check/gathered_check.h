#pragma once

#include "binary/check.h"
#include "host/host.h"
#include "install/inventory.h"
#include "project/lock.h"
#include "store/store.h"

namespace provision {

/// Gathers the packages of an environment, present or to be, and runs the binary check on them.
class BinaryCheck {
 public:
  /// `site` is where the wheels will be installed. `skipped` packages are taken on trust.
  BinaryCheck(Store& store, unsigned threads, fs::path site, Strings skipped)
      : store_(store), threads_(threads), site_(std::move(site)), skipped_(std::move(skipped)) {}

  // What is added must outlive this object.

  /// Takes the place of an installed package of that name. `package` is one of the row's.
  void add(const LockedRow& row, const LockedPackage& package, const CachedWheel& wheel,
           std::optional<int> precedence = {});
  void add(const LockedRow& row, const LockedPackage& package, const Distribution& installed);
  /// For a package outside the row, which only supplies libraries, unless it is torch.
  void add_outsider(const Distribution& installed);
  /// For a package that is judged by what is on disk, in its source folder if it is editable.
  void add_examined(const Distribution& installed);

  /// Reads the binaries of what has been added so far. Optional, since `packages` does the rest.
  void read_binaries();
  /// Nothing can be added after this. Throws an integrity error if a fingerprint does not hold.
  const std::vector<CheckedPackage>& packages();

  /// Has the environment's activation add the folders of NVIDIA's libraries that its packages need.
  void bring_within_reach(Environment& environment, const Host& host);

  /// Checks for a Python on this host, as this process's variables would start it.
  Findings run(CheckHost host);
  /// Checks for any machine that suits the key, with no help from a CUDA toolkit. If `gpu` names
  /// no GPU, those of the key count.
  Findings run_anywhere(const Key& key, const GpuHost& gpu = {});
  /// The same for packages that are there without their dependencies, apart from torch.
  Findings run_beside_torch(const Key& key, const GpuHost& gpu);
  /// The oldest CUDA release whose driver runs the kernels on all of the host's GPUs, or where it
  /// has none, on some GPU. Newer PTX and zstd put that above the first of the backend's major.
  std::string oldest_cuda(const Backend& backend, const GpuHost& host);

 private:
  /// It has either `wheel` or `installed`.
  struct Member {
    std::string name;
    bool judged = false;
    /// Its place in the row, which is the order of the findings.
    size_t position = SIZE_MAX;
    /// Of two packages with one path, the higher has it.
    int precedence = -1;
    const LockedPackage* locked = nullptr;
    const CachedWheel* wheel = nullptr;
    const Distribution* installed = nullptr;
    /// Where `installed_files` are.
    fs::path root;
    FileEntries installed_files;
    std::optional<Binaries> binaries;
  };

  /// Checks only the kernels.
  Findings run_on_gpus(const GpuHost& gpu);
  CheckHost any_host(const Key& key, const GpuHost& gpu) const;
  Member& add_member(const LockedRow& row, const LockedPackage& package);
  Binaries read_installed(Member& member) const;
  void drop_overwritten_libraries();
  CheckedPackage package_of(Member& member) const;

  Store& store_;
  unsigned threads_;
  fs::path site_;
  Strings skipped_;
  std::optional<std::vector<CheckedPackage>> packages_;
  std::vector<Member> members_;
};

/// Whether a wheel's modules need one of the common system libraries, and this machine lacks it.
bool lacks_system_library(const CachedWheel& wheel, Store& store, const Environment& environment);

/// A Python on this host, with what this process's variables do to its loader and its driver.
CheckHost check_host_of(const Environment& environment, const Host& host);

}  // namespace provision
