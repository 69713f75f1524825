#include "sync/precompiler.h"

#include "embedded/compile_modules.py.h"
#include "sync/bytecode.h"
#include "util/hash.h"
#include "util/interrupt.h"
#include "util/process.h"

namespace provision {
namespace {

/// Raise it whenever the walk may find other modules.
constexpr int walk_version = 1;

/// A third of a second of compiling, beside which starting Python costs little.
constexpr uint64_t batch_source_bytes = 1'500'000;
/// Well below the system's limit on a program's arguments.
constexpr size_t most_batch_arguments = 1200;

/// What the user will import: whatever the manifest or its own projects ask for by name, and what
/// nothing else needs.
std::set<std::string> roots_of(const SyncPlan& plan) {
  std::set<std::string> needed;
  for (const Plan::Item& item : plan.packages.items) {
    if (item.arrives()) needed.insert(item.package->needs.begin(), item.package->needs.end());
  }
  Strings named = plan.options.check.required;
  for (const LockedPackage& package : plan.row.packages) {
    if (package.kind == LockedPackage::Kind::editable) append(named, package.needs);
  }
  std::set<std::string> roots;
  for (const Plan::Item& item : plan.packages.items) {
    const LockedPackage& package = *item.package;
    if (item.arrives() &&
        (!needed.contains(package.name) || package.pinned() || includes(named, package.name)))
      roots.insert(package.name);
  }
  return roots;
}

std::vector<EntryPoint> scripts_of(const CachedWheel& wheel) {
  const std::string text = wheel.info_file("entry_points.txt");
  try {
    return parse_entry_points(text);
  } catch (const Error&) {
    // Laying the wheel out refuses it, and names the package.
    return {};
  }
}

/// Another user may have imported the package, and own its folder of bytecode.
bool takes_bytecode(const std::string& folder) {
  return !path_exists(folder) || (is_real_folder(folder) && is_allowed(folder, Use::write));
}

}  // namespace

Precompiler::Precompiler(Session& session, const SyncPlan& plan)
    : session_(session),
      plan_(plan),
      is_exact_(plan.environment.root.is_image()),
      roots_(roots_of(plan)),
      pool_(session.threads),
      compilers_(pool_) {
  const Python& python = plan.environment.python;
  python_ = fmt::format("{}-{}", python.tag(), is_exact_ ? python.build : python.full_version);
  std::string walked =
      fmt::format("{} {}", walk_version, join({roots_.begin(), roots_.end()}, " "));
  for (const Plan::Item& item : plan.packages.items) {
    if (item.arrives()) walked += " " + item.identity;
  }
  mark_ = "for-" + sha256_of(walked).substr(0, 16);
  const auto is_marked = [&](const Plan::Item& item) {
    const fs::path entry = session.cache.entry(item.identity);
    return !item.arrives() || is_allowed(ModuleCache::folder_of(entry, python_) / mark_, Use::see);
  };
  const auto is_built = [](const Plan::Item& item) {
    return item.arrives() && item.package->is_built_from_source();
  };
  is_walked_ = plan.options.bytecode == Bytecode::needed && !is_exact_ && !plan.options.reinstall &&
               std::ranges::none_of(plan.packages.items, is_built) &&
               std::ranges::all_of(plan.packages.items, is_marked);
}

void Precompiler::give_up(const std::string& reason) {
  throw_if_interrupted();
  if (is_exact_)
    throw cannot_compile_for_image(plan_.environment.python, plan_.environment.root, reason);
  has_failed_ = true;
  session_.reporter.debug("Some bytecode is left to Python: " + reason);
}

void Precompiler::unless_disk_is_full(const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    if (!error.is_disk_full() || is_exact_) throw;
    give_up(error.what());
  }
}

void Precompiler::offer(const std::string& package, const CachedWheel& wheel) {
  if (plan_.options.bytecode == Bytecode::none) return;
  Offered offered{package, ModuleCache(wheel, python_), roots_.contains(package)};
  if (offered.is_root && !is_walked_) offered.scripts = scripts_of(wheel);
  {
    const std::lock_guard guard(mutex_);
    if (packages_.insert(package).second) offered_.push_back(std::move(offered));
  }
  if (!is_walked_ && !is_exact_) work_through_offers();
}

void Precompiler::work_through_offers() {
  std::unique_lock guard(mutex_);
  if (std::exchange(is_working_, true)) return;
  while (taken_up_ < offered_.size()) {
    Offered& offered = offered_[taken_up_++];
    guard.unlock();
    unless_disk_is_full([&] { take_up(offered); });
    guard.lock();
  }
  is_working_ = false;
}

void Precompiler::take_up(Offered& offered) {
  const ModuleCache& wheel = offered.modules;
  const ModuleCache::Contents& contents = offered.contents.emplace(wheel.contents());
  for (const ModuleCache::Compiled& compiled : contents.sound) covered_.insert(compiled.module);
  for (const ModuleCache::Module* module : contents.spoiled) {
    if (!is_exact_) queue(wheel, *module);
  }
  if (plan_.options.bytecode == Bytecode::all) {
    for (const ModuleCache::Module& module : wheel.modules()) queue(wheel, module);
    return;
  }
  walk_.add(wheel);
  if (offered.is_root) walk_.start_at(wheel, offered.scripts);
  while (const auto found = walk_.next()) {
    throw_if_interrupted();
    queue(*found->wheel, *found->module);
  }
}

void Precompiler::queue(const ModuleCache& wheel, const ModuleCache::Module& module) {
  wanted_.insert(&module);
  if (has_failed_ || !covered_.insert(&module).second) return;
  const auto [writable, is_first] = writable_.try_emplace(&wheel);
  if (is_first) writable->second = wheel.prepare();
  if (!writable->second && is_exact_) give_up(wheel.folder().string() + " cannot be written");
  if (!writable->second) return;
  add_unique(batch_folders_, wheel.folder());
  changed_.insert(&wheel);
  append(batch_, Strings{wheel.tree() / module.path, std::string(Placement::of(module.path).path),
                         std::to_string(module.stamp.mtime_ns),
                         wheel.folder() / std::to_string(module.number)});
  batch_bytes_ += module.stamp.size;
  if (batch_bytes_ >= batch_source_bytes || batch_.size() >= most_batch_arguments) start_batch();
}

void Precompiler::start_batch() {
  if (batch_.empty()) return;
  batch_bytes_ = 0;
  Command command = plan_.environment.python.bare();
  append(command.arguments, {"-W", "ignore", "-c", embedded::compile_modules_py});
  append(command.arguments, std::exchange(batch_, {}));
  command.writable = std::exchange(batch_folders_, {});
  command.timeout = std::chrono::minutes(2);
  compilers_.add([this, command] {
    if (has_failed_) return;
    Outcome outcome;
    try {
      outcome = run(command);
    } catch (const Error& error) {
      outcome = {.status = 1, .err = error.what()};
    }
    if (!outcome.ok()) give_up(last_lines(outcome.err, 1));
  });
}

void Precompiler::mark_as_walked() const {
  for (const Offered& offered : offered_) {
    if (offered.modules.prepare())
      File(offered.modules.folder() / mark_, O_RDONLY | O_CREAT).close();
  }
}

void Precompiler::look_at_changed() {
  parallel_for(offered_.size(), session_.threads, [&](size_t i) {
    Offered& offered = offered_[i];
    if (!offered.contents || changed_.contains(&offered.modules))
      offered.contents = offered.modules.contents();
  });
  changed_.clear();
}

void Precompiler::look_ahead() {
  if (is_walked_) look_at_changed();
}

void Precompiler::finish(std::vector<Layout>& layouts) {
  if (offered_.empty()) return;
  session_.reporter.set_phase("Compiling");
  if (is_exact_) {
    std::ranges::sort(offered_, {}, &Offered::package);
    work_through_offers();
  }
  const auto compile_the_rest = [&] {
    start_batch();
    compilers_.wait();
  };
  compile_the_rest();
  if (!is_walked_ && !is_exact_ && !has_failed_) unless_disk_is_full([&] { mark_as_walked(); });

  look_at_changed();
  if (is_walked_) {
    // With no walk, nothing has mended what was edited through a link.
    for (const Offered& offered : offered_) {
      for (const ModuleCache::Module* module : offered.contents.value().spoiled)
        unless_disk_is_full([&] { queue(offered.modules, *module); });
    }
    compile_the_rest();
    look_at_changed();
  }
  add_bytecode(layouts);
  size_t count = 0;
  for (const Layout& layout : layouts) count += layout.bytecode.size();
  session_.reporter.debug(fmt::format("Compiled {}", counted(count, "module")));
}

/// A layout names the winner's file where two packages share a path, and so gets its bytecode.
void Precompiler::add_bytecode(std::vector<Layout>& layouts) const {
  std::unordered_map<std::string, const ModuleCache::Compiled*> by_source;
  for (const Offered& offered : offered_) {
    for (const ModuleCache::Compiled& compiled : offered.contents.value().sound) {
      if (is_exact_ && !wanted_.contains(compiled.module)) continue;
      by_source[fmt::format("{}/{}", offered.modules.tree().native(), compiled.module->path)] =
          &compiled;
    }
  }
  const PythonVersion& python = plan_.environment.python.version;
  std::unordered_map<std::string, bool> folders;
  std::unordered_set<std::string> shipped;
  for (const Layout& layout : layouts) {
    for (const NewFile& file : layout.files) {
      if (file.target.ends_with("/__pycache__")) folders[file.target] = false;
      if (is_bytecode(file.target)) shipped.insert(file.target);
    }
  }
  for (Layout& layout : layouts) {
    for (size_t i = 0; i < layout.files.size(); ++i) {
      const NewFile& file = layout.files[i];
      const auto found =
          file.source.ends_with(".py") ? by_source.find(file.source) : by_source.end();
      if (found == by_source.end()) continue;
      const size_t slash = file.target.rfind('/');
      const auto [folder, fresh] =
          folders.try_emplace(file.target.substr(0, slash) + "/__pycache__");
      if (fresh) folder->second = takes_bytecode(folder->first);
      if (!folder->second) continue;
      const ModuleCache::Compiled& compiled = *found->second;
      const std::string target = bytecode_of(file.target, python);
      if (shipped.contains(target)) continue;
      layout.bytecode.push_back({{.target = target,
                                  .source = compiled.path,
                                  .stamp = compiled.stamp,
                                  .method = NewFile::Method::install},
                                 {.path = bytecode_of(layout.entries[i].path, python),
                                  .stamp = compiled.stamp,
                                  .checksum = compiled.checksum}});
    }
  }
}

}  // namespace provision
