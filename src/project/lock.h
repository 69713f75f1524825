#pragma once

#include "project/alternative.h"
#include "project/manifest.h"
#include "spec/image_name.h"
#include "spec/own_projects.h"
#include "util/containers.h"

namespace provision {

struct LockedPackage {
  enum class Kind {
    wheel,
    sdist,
    git,
    editable,
    /// One of NVIDIA's parts of a toolkit, which is made into a wheel with nothing compiled.
    archive
  };

  std::string name;
  std::string version;
  Kind kind = Kind::wheel;

  Origin origin;

  std::string file;
  uint64_t size = 0;
  std::string sha256;
  /// For a pin or a large wheel, `digest_of_record`, by which installed files can be held to the
  /// lock without the wheel.
  std::string record;
  /// For git: what was asked for, and what that was.
  std::string revision;
  std::string commit;
  std::string subdirectory;

  // A pin has a key, and these.
  std::optional<Key> key;
  Strings mirrors;
  GpuCode gpu;
  std::string ptx_cuda;
  std::string glibc;
  std::optional<Fingerprint> contains;

  /// The packages of its row that it requires.
  Strings needs;
  /// The groups that need it. Empty if the row does in any case.
  Strings groups;
  /// The files that run when Python starts, and that came with an upgrade (wheel/startup.h).
  Strings new_pth;
  /// For a source package, what it is built with.
  std::vector<LockedPackage> build;

  /// For an editable project, its `dependency_digest`, which stands in where its folder is absent.
  std::string dependencies;
  /// It is an editable project that is installed as any other package. The file does not keep this.
  bool is_copied = false;
  /// For a GPU package, the CUDA major that its metadata shows. The file does not keep this.
  Backend stated_cuda;

  bool pinned() const { return key.has_value(); }
  /// Whether Python runs it from its own folder.
  bool runs_in_place() const { return kind == Kind::editable && !is_copied; }
  bool is_built_from_source() const { return kind != Kind::wheel && kind != Kind::archive; }
  bool is_wanted_with(const Strings& asked_groups) const {
    return groups.empty() || std::ranges::find_first_of(groups, asked_groups) != groups.end();
  }
  std::string kind_name() const;
  /// What fixes its contents: a file's hash, or a commit. Empty for an editable project.
  const std::string& source_digest() const { return kind == Kind::git ? commit : sha256; }
  /// The same as a SHA256, which every package has.
  std::string digest_for_limits() const;
  /// The oldest glibc that both its binaries and its tags allow.
  std::string glibc_floor() const;
  /// The CUDA major that its name, version or metadata shows, and whether it is of no use without a
  /// driver for that.
  Backend cuda() const;
  bool needs_driver() const;
};

/// What a package's binaries or its import have shown, and its metadata does not say.
struct Limit {
  std::string name;
  std::string version;
  std::string sha256;
  /// It works only with one of these: a package such as "numpy<2", or a row of this CUDA major.
  /// A bare name brings that package in. One with versions holds only if it is there anyway.
  std::optional<Requirement> requirement;
  std::string cuda;
  std::string reason;
  /// An import has shown it. That says nothing certain of other releases, so it gives way where it
  /// cannot be met, and the next import decides.
  bool is_from_import = false;
  /// In place of a requirement: it compiles kernels at first use, and so wants a CUDA toolkit.
  bool wants_toolkit = false;

  bool operator==(const Limit& other) const;
  bool is_about_torch() const {
    return !is_from_import && !wants_toolkit && (!requirement || requirement->name == "torch");
  }
  /// What is known of one file of a release is taken to hold for its others. That is not so for
  /// `is_about_torch`, nor for a pin or a commit.
  bool is_on(const LockedPackage& package) const;
};

using Limits = std::vector<Limit>;

/// The packages that one needs although it does not require them.
Requirements added_by(const Limits& limits, const LockedPackage& package);

struct LockedRow {
  std::string name;
  /// With everything that the manifest left open filled in.
  Key key;
  /// Of the manifest values that it came from.
  std::string digest;
  bool host_torch = false;
  /// The oldest glibc on which all of it runs.
  std::string glibc;
  /// In install order.
  std::vector<LockedPackage> packages;
  Alternative alternative;
  Limits limits;
  /// What the row has taken for each plain name of a GPU library, as "cupy-cuda12x[ctk]" for
  /// "cupy". Empty where it goes without.
  std::map<std::string, std::string> flavours;
  /// The manifest's `CoolingOff` when its versions were chosen.
  std::string cooling_off;
  /// Of the lists of a pyproject.toml in `requires-files`. It stands in where that file is absent.
  std::string own_digest;
  /// As read from the file. A row that has this is written back byte for byte.
  std::string text;

  /// A row's name is no part of its digest, so a fresh entry may be under an earlier name.
  LockedRow renamed(const std::string& new_name) const;
  std::string base_name() const { return alternative.base_name_of(name); }
  /// Whether it holds a file that one of these is about, and was locked without knowing of it.
  bool lacks_any_of(const Limits& known) const;
  /// The declared row that it was made from; null if there is none.
  const DeclaredRow* declared_in(const Manifest& manifest) const;
  /// `[env]`, with the row's own `env` over it.
  Variables variables_in(const Manifest& manifest) const;
  Nvcc nvcc_in(const Manifest& manifest) const { return manifest.nvcc_of(declared_in(manifest)); }
  Strings editable_names() const;
  PackageVersions versions() const;
  bool has_torch_of_pytorch_index() const;
  /// The package that it has for a name of the manifest's.
  std::string name_of(const std::string& written) const;
  /// An upgrade: the `moved` packages, and those that are new because such a one needs them.
  Strings with_new_needs(Strings moved,
                         const std::function<bool(const std::string&)>& is_new) const;
  /// What is installed when these groups are asked for.
  LockedRow with_groups(const Strings& groups, OwnProjects projects = OwnProjects::editable) const;
  /// Without the device packages for other GPUs than these, if there are any.
  LockedRow for_gpus(const Archs& gpus) const;
  /// With only those device packages that are pinned, or that pass the test.
  LockedRow with_devices(const std::function<bool(const std::string&)>& is_kept) const;

  // `package` is one of this row's.
  size_t position_of(const LockedPackage& package) const { return &package - packages.data(); }
  /// Whether it is torch, or one that torch needs.
  bool is_under_torch(const LockedPackage& package) const;
  /// Of packages that share a path, the higher has it: torch's own, then pins, then the fullest
  /// build of one project. Of equals, the later.
  int precedence_of(const LockedPackage& package) const;
};

/// A derived row that could not be completed. Recording it keeps the lock from looking stale.
struct DroppedRow {
  std::string name;
  std::string digest;
};

/// What the name of a base image stood for when it was locked.
struct LockedBase {
  std::string name;
  /// "sha256:…", of its list of platforms where it has one.
  std::string digest;
  /// The manifest does not name it.
  bool is_from_option = false;

  bool operator==(const LockedBase&) const = default;
};

/// A parsed wheels.lock.
struct Lock {
  /// A lock is written in the oldest format that can hold it: 2 has groups, and 3 toolkits
  /// and what is new for AMD's and Intel's GPUs.
  static constexpr int format = 3;
  static constexpr uint64_t most_bytes = 128'000'000;

  std::vector<DroppedRow> dropped;
  std::vector<LockedRow> rows;
  std::vector<LockedBase> bases;
  /// It is both sides of a conflict (project/lock_merge.h).
  bool is_merge = false;

  static Lock parse(std::string_view bytes, const std::string& name);
  /// For one side of a conflict, in which a row may have a package twice.
  static Lock parse_side(const std::string& text, const std::string& name);
  std::string str() const;

  /// In place of one of its name, and if it is the manifest's, of the one that was before.
  void put(const LockedBase& base);
  /// A name that states its digest needs no entry.
  bool lacks_base(const ImageName& base) const {
    return base.digest.empty() && find_named(bases, base.str()) == nullptr;
  }
  /// Of all its rows, sorted.
  Strings package_names() const;
  bool was_dropped(const std::string& digest) const;
};

/// Lines such as "~ numpy 2.1.0 -> 2.2.0". `before` may be null.
Strings describe_changes(const LockedRow* before, const LockedRow& after);
/// As "vllm 0.19.1, not 0.36.0", for each package that nothing else needs and that an alternative
/// has in another version than its base row, or goes without.
Strings describe_substitutes(const LockedRow& base, const LockedRow& alternative);
/// One line for each unpinned package that rows hold in different versions.
Strings describe_differences(const Lock& lock);

}  // namespace provision
