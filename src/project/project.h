#pragma once

#include "net/http.h"
#include "project/foreign_lock.h"
#include "project/lock.h"
#include "project/pyproject.h"
#include "project/requirements_file.h"
#include "util/file_update.h"

namespace provision {

/// Where a manifest is: on disk, or at a URL.
struct Location {
  /// A file: URL for one on disk.
  Url url;
  /// What messages call it.
  std::string name;
  /// Where `.venv` goes, and relative paths start: beside it, or for a URL, the current folder. A
  /// cached environment's manifest has that of the project or the script which it stands for.
  fs::path folder;

  /// From a command-line argument: a file, a folder, a URL, or nothing for ./wheels.toml.
  static Location of(const std::string& argument);

  bool is_remote() const { return !url.is_file(); }
  /// Throws a usage error for a remote manifest, which cannot be edited.
  fs::path path() const;
  std::string lock_name() const;
  fs::path lock_path() const { return (is_remote() ? folder : path().parent_path()) / lock_name(); }
  /// Where a path that the manifest or lock gives is on this machine.
  fs::path local_path(const std::string& relative) const;
  /// The address of a path that the manifest or lock gives.
  Url resolve(const std::string& relative) const;
};

/// What `provision bundle` leaves beside its manifest, in bundle.json.
struct BundleIndex {
  static constexpr int format = 1;

  /// Of the manifest as bundled. While it matches, the bundle's lock is taken as it is.
  std::string manifest_sha256;
  /// The path, inside the bundle, of the wheel built for each source package's identity.
  std::map<std::string, std::string> built;
  /// The text of a lock, whose rows are all that each editable project is built with.
  std::string build_tools;
  /// The path of each packed Python, by `python_name`.
  std::map<std::string, std::string> pythons;
  /// Of the copy of provision; empty if it has none.
  std::string program_sha256;

  /// Nothing if there is no bundle at `folder`.
  static std::optional<BundleIndex> fetch(const Url& folder, Http& http);
  std::string str() const;
  /// Where a bundle keeps a file.
  static std::string path_of(const std::string& sha256, const std::string& file_name);
  /// The hash in such a path; empty if it is none.
  static std::string hash_in(const std::string& path);
  static std::string python_name(const PythonVersion& version, const std::string& platform);
};

/// The bundles among `mirrors` that this run may reach, each with its address.
std::vector<std::pair<Url, BundleIndex>> reachable_bundles(const std::vector<Url>& mirrors,
                                                           Http& http);

/// What the command line says of groups.
struct GroupChoice {
  Strings with;
  Strings without;
  bool takes_defaults = true;
  bool takes_all = false;
};

/// What becomes of a lock that has conflict marks.
enum class Conflicts { refuse, take_both_sides };

/// Sorted lines with no secrets. Locks hash this.
std::string describe_requirements(const Requirements& requirements);

/// The path, as the manifest has it, of the editable project of this name; empty if there is none.
std::string editable_called(const std::string& package, const Manifest& manifest,
                            const Location& location);

/// A manifest with all the files that it names, and its lock.
struct Project {
  Location location;
  Manifest manifest;
  std::string manifest_bytes;
  Lock lock;
  /// Empty if there is no lock yet.
  std::string lock_bytes;
  /// What `Location::lock_path` held, which shows whether another process has written it since.
  FileContents local_lock;
  std::optional<BundleIndex> bundle;

  /// Its `OwnFile`, if it has one that is here.
  std::optional<Pyproject> own;
  /// Whether the index has no wheel of a package, and a build would compile CUDA.
  std::function<bool(const std::string&)> needs_pin;
  /// Otherwise a row of version 0.2.0, which knew nothing of `own`'s groups, is still fresh.
  bool needs_own_groups = false;

  // The manifest's own, together with those of its requirements files and of `own`.
  Requirements requirements;
  Requirements constraints;
  std::vector<Editable> editables;
  /// The requirements as the manifest and those files write them, apart from `own`'s.
  Requirements listed_requirements;
  /// Of what `own` and the editable projects require, and the same without `own`'s groups.
  std::string editable_digest;
  std::string groupless_digest;
  /// The part of that of an `own` which `requires-files` names.
  std::string listed_own_digest;
  /// The part of that of each project, by its path.
  std::map<std::string, std::string> dependency_digests;
  /// An editable project need not be there, since it is not installed, nor need `own`.
  /// `read_inputs` then takes the lock's word for their dependencies.
  bool may_lack_editables = false;
  /// The "FILE:LINE" of each requirement in those files that has an address, by name.
  std::map<std::string, std::string> places;

  /// The options of those files that name an index, or a place of links.
  std::vector<RequirementsFile::Option> named_indexes;

  /// Their lines that give hashes for a package of an index.
  std::vector<RequirementsFile::Entry> hashed;

  /// Whether `read_inputs` says which lines are not used as pip would.
  bool warns_of_lines = true;

  /// Reads the manifest and the lock.
  static Project load(const Location& given, Http& http, Conflicts conflicts = Conflicts::refuse);
  /// The same, or an empty project where a local manifest does not exist.
  static Project load_or_empty(const Location& location, Http& http);
  /// Reads `own` again, for a manifest that has changed.
  void read_own(Http& http);
  /// Reads requirements files and editable projects, which only locking needs.
  void read_inputs(Http& http);
  /// What `versions-from` names.
  std::optional<ForeignLock> read_foreign_lock(Http& http) const;
  /// Its own, and those of its rows and groups.
  Requirements all_requirements() const;
  /// What it asks of versions in a row with these requirements of its own, and this key.
  Requirements stated_versions(const Requirements& of_row, const Key& key) const;
  /// Those and the overrides that name an address, as typed, with any credentials.
  Requirements addressed_requirements() const;
  /// Throws an integrity error if the row has a file that those lines do not allow.
  void require_stated_hashes(const LockedRow& row) const;
  /// Whether this is a bundle whose manifest has not been edited.
  bool is_sealed_bundle() const;

  /// Whether it has an `OwnFile` that is not here, as in a bundle or a Dockerfile.
  bool lacks_own() const { return !own && !OwnFile::of(manifest).path.empty(); }
  /// Whether `own` is also an editable project.
  bool is_own_installed() const;
  /// With the packages of `own`'s extras in place of a requirement on those.
  Requirements expanded(const Requirements& list) const;
  /// `own`'s dependencies, with the extras that `editable` chooses.
  Requirements own_requirements() const;
  /// An error if only `own`'s `[tool.uv.sources]` says where it comes from, so that the index would
  /// be asked for a namesake.
  std::optional<Error> unimported_source(const Requirement& requirement) const;
  /// What is locked of the manifest's groups, and of those of `own` that have other names. The
  /// latter go without a package that still needs a pin or a source, which would stop every lock.
  Groups groups() const;
  /// Where `own` is not here, the lock tells its groups.
  Strings group_names() const;
  /// Throws a usage error unless each is one of those.
  void require_groups(const Strings& names) const;
  /// The choice of just these, as far as it still has them.
  GroupChoice exactly(const Strings& names) const;
  /// The groups to install into an environment that keeps the `installed` ones.
  Strings choose_groups(const GroupChoice& choice, const Strings& installed = {});

 private:
  void read_requirements_file(const std::string& name, Http& http);
  void digest_editables();
  Groups own_groups() const;
  Groups written_groups() const;
  std::string own_digest() const;
  bool awaits_pin(const Requirement& requirement) const;
  void require_whole(const Strings& names) const;
};

}  // namespace provision
