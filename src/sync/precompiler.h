#pragma once

#include "install/layout.h"
#include "sync/import_walk.h"
#include "sync/sync_plan.h"

namespace provision {

/// Compiles the modules of arriving wheels into the cache, while others are still being fetched.
/// Bytecode only saves time, so it is left to Python where the cache is full or read-only, or the
/// compiler fails.
///
/// An image must be the same wherever it is made. It gets exactly the modules that the walk finds,
/// whatever else the cache has, and in whichever order the wheels arrive. A failure is an error.
class Precompiler {
 public:
  Precompiler(Session& session, const SyncPlan& plan);
  Precompiler(const Precompiler&) = delete;
  Precompiler& operator=(const Precompiler&) = delete;

  /// Thread-safe. It reads that wheel's modules, unless another thread is at such work.
  void offer(const std::string& package, const CachedWheel& wheel);
  /// Tests the cached bytecode of what has been offered, if nothing is being added to it. `finish`
  /// then has that much less to do.
  void look_ahead();
  /// Waits for the compilers, and adds to each layout the bytecode of its files.
  void finish(std::vector<Layout>& layouts);

 private:
  struct Offered {
    std::string package;
    ModuleCache modules;
    bool is_root = false;
    std::vector<EntryPoint> scripts;
    /// As it was when last read.
    std::optional<ModuleCache::Contents> contents;
  };

  void take_up(Offered& offered);
  void work_through_offers();
  void queue(const ModuleCache& wheel, const ModuleCache::Module& module);
  void start_batch();
  void mark_as_walked() const;
  void look_at_changed();
  void add_bytecode(std::vector<Layout>& layouts) const;
  void give_up(const std::string& reason);
  void unless_disk_is_full(const std::function<void()>& step);

  Session& session_;
  const SyncPlan& plan_;
  bool is_exact_;
  std::string python_;
  std::set<std::string> roots_;
  /// The name of the file that says that a walk of these very wheels has been compiled.
  std::string mark_;
  bool is_walked_ = false;
  std::atomic<bool> has_failed_{false};

  std::mutex mutex_;
  std::set<std::string> packages_;
  std::deque<Offered> offered_;
  size_t taken_up_ = 0;
  /// One thread at a time uses the members below.
  bool is_working_ = false;

  ImportWalk walk_;
  std::unordered_set<const ModuleCache::Module*> covered_;
  std::unordered_set<const ModuleCache::Module*> wanted_;
  std::map<const ModuleCache*, bool> writable_;
  /// Those with modules queued since their contents were read.
  std::set<const ModuleCache*> changed_;
  Strings batch_;
  std::vector<fs::path> batch_folders_;
  uint64_t batch_bytes_ = 0;
  ThreadPool pool_;
  TaskGroup compilers_;
};

}  // namespace provision
