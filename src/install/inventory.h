#pragma once

#include "install/environment.h"
#include "spec/arch.h"
#include "spec/own_projects.h"
#include "util/json.h"
#include "wheel/metadata.h"
#include "wheel/record.h"

namespace provision {

/// What provision knows about a package that it installed or adopted. One FileTable for each
/// package, in STATE/packages/NAME, with these fields as a JSON header.
struct Receipt {
  static constexpr int format = 1;

  std::string name;
  /// The dist-info folder's name. Paths in `files` are relative to its parent, as in RECORD.
  std::string dist_info;
  /// The wheel's SHA256, or for a source package, a digest of what it was built from.
  std::string identity;
  /// Somebody else installed it, so it stays when the lock no longer has it.
  bool adopted = false;
  FileEntries files;

  static fs::path path(const Environment& environment, const std::string& name) {
    return environment.state() / "packages" / name;
  }
  /// By name, and with no files, which take long to read.
  static std::map<std::string, Receipt> headers_in(const Environment& environment);
  std::string str() const;
};

/// An installed package, whoever installed it.
struct Distribution {
  std::string name;
  std::string version;
  fs::path site;
  /// The dist-info or egg-info's name.
  std::string info;
  std::optional<Receipt> receipt;

  /// Nothing unless `info` is named like a package's metadata.
  static std::optional<Distribution> at(const fs::path& site, const std::string& info);

  std::string info_file(std::string_view file) const;
  /// Whether its INSTALLER file names another tool.
  bool is_anothers() const;
  /// Whether provision installed it, and so may remove it.
  bool is_ours() const { return receipt && !receipt->adopted; }
  /// With just name and version if METADATA is absent or malformed.
  Metadata metadata() const;
  /// What its RECORD, or an egg's installed-files.txt, lists.
  FileEntries recorded_files() const;
  /// The absolute form of a path in RECORD.
  std::string locate(const std::string& path) const;
};

std::vector<Distribution> list_distributions(const std::vector<fs::path>& sites);

struct Inventory {
  std::vector<Distribution> distributions;
  /// Receipts of packages that another tool has since removed or replaced.
  Strings orphaned_receipts;
  /// The packages that conda has installed, whoever has changed their files since.
  Strings of_conda;

  static Inventory of(const Environment& environment);
};

/// STATE/state.json: the last apply.
struct State {
  static constexpr int format = 1;

  std::string row;
  /// A digest of the packages and host that last passed the binary check, what that
  /// found, and the packages that it took on trust.
  std::string checked;
  Json findings = Json::array();
  Strings skipped;
  /// The interpreter that installed scripts name, which shows when the environment has moved.
  std::string python;
  Strings groups;
  /// What activating it sets.
  Variables variables;
  /// The manifest that was applied: a URL, or a path from the environment's prefix.
  std::string manifest;
  OwnProjects projects = OwnProjects::editable;
  /// Those for which its device packages were chosen; empty if it has all, or none.
  Archs gpus;

  /// That field alone, which is needed before an environment is opened.
  static std::string manifest_of(const fs::path& prefix);
  static fs::path path(const Environment& environment) {
    return environment.state() / "state.json";
  }
  /// Throws if a newer provision wrote it.
  static State of(const Environment& environment);
  static State parse(std::string_view text, const Environment& environment);
  std::string str() const;
};

/// Where this Python keeps the bytecode of a `.py` file.
std::string bytecode_of(std::string_view source, const PythonVersion& python);

}  // namespace provision
