#pragma once

#include "install/ownership.h"
#include "install/plan.h"
#include "workflow/checking.h"

namespace provision {

struct InstallOptions {
  bool exact = false;
  bool reinstall = false;
  Scrutiny scrutiny = Scrutiny::stamps;
  LinkMode link_mode = LinkMode::clone;
  Strings skip_check;
  /// The image whose torch a `torch = "host"` row keeps.
  std::optional<Image> image;
};

/// Brings one environment to one locked row: plan, fetch, check, commit. Only `commit` writes to
/// the environment.
class Installation {
 public:
  /// Plans: compares receipts and files, and finds what can be adopted. The environment need
  /// not exist yet.
  Installation(Workspace& workspace, Environment environment, const LockedRow& row,
               InstallOptions options);

  const Plan& plan() const { return plan_; }
  /// Warns of what the plan does to packages outside the row, and of what would hide its own.
  void warn_of_side_effects() const;
  /// Downloads and builds what is to be installed.
  void fetch();
  /// Fetches, and throws if the binaries cannot work. A check that passed is not repeated while
  /// neither the packages nor the host have changed.
  void fetch_and_check(const Host& host);
  /// Returns whether anything changed.
  bool commit();
  /// Compiles the modules of what was installed.
  void compile_bytecode() const;

 private:
  void examine(Plan::Item& item);
  bool try_adopt(Plan::Item& item);
  void fetch_missing();
  std::pair<std::vector<const Distribution*>, std::vector<const Distribution*>>
  staying_and_leaving() const;
  void add_staying(BinaryCheck& check, const Distribution& image_torch) const;
  std::string check_digest(const Host& host) const;
  std::string direct_url(const LockedPackage& package) const;
  void change_inheritance(Changes& changes) const;

  Workspace& workspace_;
  Session& session_;
  Environment environment_;
  const LockedRow& row_;
  InstallOptions options_;
  Inventory inventory_;
  /// The image's packages that the environment sees from outside.
  std::vector<Distribution> inherited_;
  State old_state_;
  State state_;
  Plan plan_;
  /// Whether it does more than mend, so that `rollback` should undo it.
  bool advances_ = false;
  /// Whether the environment was at another path when its scripts were written.
  bool moved_ = false;
  /// Receipts to write again, though their packages stay.
  std::vector<const Receipt*> fresh_receipts_;
  std::map<std::string, CachedWheel> wheels_;
  std::vector<Layout> layouts_;
  /// Set by `fetch` if packages change.
  std::optional<Ownership> ownership_;
};

}  // namespace provision
