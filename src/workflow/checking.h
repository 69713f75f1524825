#pragma once

#include "install/inventory.h"
#include "workflow/destination.h"

namespace provision {

/// Gathers the packages of an environment to be, and runs the binary check on them.
class BinaryCheck {
 public:
  BinaryCheck(Session& session, fs::path site, Strings skipped)
      : session_(session), site_(std::move(site)), skipped_(std::move(skipped)) {}

  // What is added must outlive this object.

  /// Takes the place of an installed package of that name.
  void add(const LockedPackage& package, const CachedWheel& wheel);
  /// `package` is null for one that is outside the row, and only supplies libraries.
  void add(const LockedPackage* package, const Distribution& installed);
  /// Reads the binaries of what has been added so far. Optional, since a run does the rest.
  void read_binaries();

  /// Checks for a Python on this host.
  std::vector<Issue> run(const Environment& environment, const Host& host,
                         std::set<std::string> leaving = {});
  /// Checks for any machine that suits the key, with no help from a CUDA toolkit.
  std::vector<Issue> run_anywhere(const Key& key);

 private:
  /// It has either `wheel` or `installed`.
  struct Member {
    std::string name;
    const LockedPackage* locked = nullptr;
    const CachedWheel* wheel = nullptr;
    const Distribution* installed = nullptr;
    FileEntries installed_files;
    std::optional<Findings> findings;
  };
  Findings read_installed(Member& member) const;
  std::vector<Issue> run(const CheckHost& host);

  Session& session_;
  fs::path site_;
  Strings skipped_;
  std::vector<CheckedPackage> packages_;
  std::vector<Member> members_;
};

/// Throws an incompatible error for the certain issues. Otherwise returns the rest as warnings.
Strings require_no_failure(const std::vector<Issue>& issues, const std::string& row);

struct RowVerdict {
  std::string row;
  std::vector<Issue> issues;
};

/// `provision check`: fetches each row's wheels and checks them, on any machine.
std::vector<RowVerdict> check_rows(Workspace& workspace, const std::vector<LockedRow>& rows,
                                   const Strings& skipped);

}  // namespace provision
