#pragma once

// Bringing one environment to one locked row takes four steps, and each needs the result of the one
// before: SyncPlan, `fetch`, `check`, `commit`. Only the last writes to the environment.

#include "check/policy.h"
#include "index/index_client.h"
#include "install/damage.h"
#include "install/layout.h"
#include "install/plan.h"
#include "install/transaction.h"
#include "session/probe.h"

namespace provision {

/// Which of the arriving modules are compiled.
enum class Bytecode { none, needed, all };

struct InstallOptions {
  bool exact = false;
  bool reinstall = false;
  Comparison comparison = Comparison::stamps;
  LinkMode link_mode = LinkMode::clone;
  /// Only a new environment on a local disk can be flushed later. Any other then is at once.
  CommitOptions::Flush flush = CommitOptions::Flush::later;
  /// The packages are imported or tested before the change counts.
  bool is_on_trial = false;
  CheckPolicy check;
  /// The row is only some packages to put into an environment that others look after. They become
  /// theirs, and the rest stays as it is.
  bool partial = false;
  /// If set, only these packages are installed, and only with these identities, with any others
  /// that share their paths. The rest of the environment stays as it is, and so does its state.
  std::optional<std::map<std::string, std::string>> only_restores;
  /// The packages that go in a partial change.
  Strings removals;
  /// Otherwise activation keeps the folders of NVIDIA's libraries that it has.
  bool sets_library_folders = true;
  /// The same for the environment's CUDA toolkit.
  bool sets_toolkit = true;
  /// The image whose torch a `torch = "host"` row keeps.
  std::optional<BaseImage> image;
  /// The groups that the row was narrowed to, for the environment to remember.
  Strings groups;
  /// The same for the GPUs.
  Archs gpus;
  OwnProjects projects = OwnProjects::editable;
  Bytecode bytecode = Bytecode::none;
  /// What activating the environment is to set. If absent, what it sets already.
  std::optional<Variables> variables;
  /// The manifest that the environment is to belong to. If absent, the one that it does already.
  std::optional<std::string> owner;
  /// Other versions are tried where the check finds limits.
  bool may_move = false;
  /// The plan will not be carried out, so no wheel is fetched to make it.
  bool only_predicts = false;
};

/// What bringing an environment to a row needs from outside.
struct SyncServices {
  Session& session;
  /// Of the manifest, which paths in the lock are relative to.
  const Location& location;
  IndexClient& index_client;
  /// The manifest's `allow-pth`.
  Strings allowed_pth;
  /// What a package's receipt is to hold, in a row with this key, given what it holds now.
  std::function<std::string(const LockedPackage&, const Key&, const std::string&)> identity_of;
  /// The wheel built from a source package, which may take a build.
  std::function<FetchRequest(const LockedPackage&, const LockedRow&)> built_wheel;
};

/// An environment compared with a locked row. Its parts point into each other, so it stays put.
struct SyncPlan {
  /// Compares receipts and files, and finds what can be adopted. The environment need not exist
  /// yet, and `locked` must outlive this object.
  SyncPlan(const SyncServices& services, const Environment& target, const LockedRow& locked,
           InstallOptions chosen);
  SyncPlan(const SyncPlan&) = delete;
  SyncPlan& operator=(const SyncPlan&) = delete;

  std::vector<const Distribution*> staying() const;
  std::vector<const Distribution*> leaving() const;
  /// What the environment is to remember, apart from the check.
  State new_state() const;
  /// Whether torch is the image's, and is seen from outside the environment.
  bool inherits_torch() const;
  /// Adds what completes the environment's CUDA toolkit once these packages have arrived.
  void change_toolkit(const std::vector<Layout>& arriving, Changes& changes) const;

  const State old_state;
  /// With the variables that it is to have. The check settles its library folders.
  Environment environment;
  const LockedRow& row;
  const InstallOptions options;
  Inventory inventory;
  /// The image's packages that the environment sees from outside.
  std::vector<Distribution> inherited;
  Plan packages;
  /// Whether it does more than mend, so that `rollback` should undo it.
  bool advances = false;
  /// Whether the environment was at another path when its scripts were written.
  bool moved = false;
  /// Receipts to write again, though their packages stay.
  std::vector<const Receipt*> restamped;
  /// Files of packages that stay, which only have to go, since Python makes them again.
  std::vector<SpoiledBytecode> spoiled_bytecode;
};

}  // namespace provision
