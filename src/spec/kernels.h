#pragma once

#include <map>

#include "spec/gpu.h"

namespace provision {

/// An entry of kernels.toml, which explains the fields.
struct KernelFacts {
  enum class Compiles { never, always, unless_pinned };

  struct Prebuilt {
    Strings sources;
    std::string for_all;
    std::string for_each;
    std::map<int, std::string> by_major;
    Strings pinned_with;

    bool has_part(const std::string& package) const;
  };

  std::string name;
  Compiles compiles = Compiles::never;
  bool uses_ninja = true;
  Specifier versions;
  int oldest_gpu = 0;
  std::vector<int> not_for;
  std::vector<int> named_only;
  std::vector<int> built_apart;
  std::optional<Prebuilt> prebuilt;

  static const std::vector<KernelFacts>& all();
  /// For a package that is not listed, facts that say nothing.
  static const KernelFacts& of(const std::string& package);

  bool compiles_at_first_use(bool is_pinned) const {
    return compiles == Compiles::always || (compiles == Compiles::unless_pinned && !is_pinned);
  }
  /// An empty version stands for whichever release would be built.
  bool is_about(const Version& version) const {
    return version.empty() || versions.allows(version.without_local());
  }
  /// Whether any build of a release can work on a GPU.
  bool supports(const Version& version, const Arch& gpu) const;
  /// Whether the build that holds this code can.
  bool supports(const Version& version, const Arch& gpu, const GpuCode& code) const;
};

/// Whether it holds another package's kernels, which that one compiles where these do not serve.
bool is_prebuilt_kernels(const std::string& package);

}  // namespace provision
