#pragma once

// The binary check. It refuses only what is certain to fail; docs/binary-check.md has the rules.

#include "binary/gpu_check.h"
#include "binary/loader.h"

namespace provision {

/// A package of the environment to be.
struct CheckedPackage {
  std::string name;
  std::string version;
  Findings findings;
  /// Where its files can be read now, and which they are.
  fs::path root;
  const FileEntries* files = nullptr;
  /// The site-packages folder that they will be in.
  fs::path site;
  /// False for a package that is there only to supply libraries.
  bool judged = false;
};

struct CheckHost {
  Loader::Options loader;
  /// Empty when checking for no machine in particular. System libraries are then taken as given.
  fs::path python;
  fs::path prefix;
  std::string glibc;
  GpuHost gpu;
};

std::vector<Issue> check_binaries(const std::vector<CheckedPackage>& packages,
                                  const CheckHost& host);

/// The one file whose path ends in `file` must hold `text`.
struct Fingerprint {
  std::string file;
  std::string text;

  bool operator==(const Fingerprint&) const = default;
};

/// Throws an integrity error unless the fingerprint holds.
void check_fingerprint(const CheckedPackage& package, const Fingerprint& fingerprint);

}  // namespace provision
