#include "sync/commit.h"

#include "install/activation.h"
#include "install/crash_proof.h"
#include "install/edits.h"
#include "util/interrupt.h"

namespace provision {
namespace {

using Flush = CommitOptions::Flush;

void change_inheritance(const SyncPlan& plan, Changes& changes) {
  const fs::path file = plan.environment.inheritance_file();
  if (!plan.inherits_torch()) {
    if (path_exists(file)) changes.removals.push_back(file);
  } else if (!includes(plan.environment.inherited, plan.options.image->torch.site)) {
    changes.additions.push_back(
        text_file(file, plan.environment.inheritance_text(plan.options.image->sites)));
  }
}

/// Mending a package, or repairing an environment, does not change who installed it.
bool counts_as_adopted(const SyncPlan& plan, const Plan::Item& item) {
  if (includes(plan.inventory.of_conda, item.package->name)) return true;
  const auto& receipt = item.present == nullptr ? std::nullopt : item.present->receipt;
  if (!plan.options.partial)
    return receipt && receipt->adopted && receipt->identity == item.identity;
  // The receipt outlasts a package whose metadata is lost.
  const auto receipts = Receipt::headers_in(plan.environment);
  const auto last = receipts.find(item.package->name);
  const bool is_anothers = item.present != nullptr && item.present->is_anothers();
  return is_anothers || last == receipts.end() || last->second.adopted;
}

/// Every package's files, then their receipts.
void add_packages(const SyncPlan& plan, std::vector<Layout>& layouts, unsigned threads,
                  Changes& changes) {
  std::vector<const Plan::Item*> arriving;
  for (const Plan::Item& item : plan.packages.items) {
    if (item.arrives()) arriving.push_back(&item);
  }
  std::vector<NewFile> receipts(layouts.size());
  parallel_for(layouts.size(), threads, [&](size_t i) {
    Layout& layout = layouts[i];
    layout.add_record();
    for (const Layout::Compiled& compiled : layout.bytecode)
      layout.entries.push_back(compiled.entry);
    const Receipt receipt{layout.name, layout.dist_info, arriving[i]->identity,
                          counts_as_adopted(plan, *arriving[i]), std::move(layout.entries)};
    receipts[i] = text_file(Receipt::path(plan.environment, layout.name), receipt.str());
  });
  for (Layout& layout : layouts) {
    for (Layout::Compiled& compiled : layout.bytecode)
      changes.additions.push_back(std::move(compiled.file));
    std::ranges::move(layout.files, std::back_inserter(changes.additions));
  }
  std::ranges::move(receipts, std::back_inserter(changes.additions));
}

void add_bookkeeping(const SyncPlan& plan, const Prepared& prepared, Changes& changes) {
  for (const Plan::Item& item : plan.packages.items) {
    if (item.arrives() || item.present == nullptr || !item.present->receipt) continue;
    const Receipt& receipt = *item.present->receipt;
    if (item.action == Plan::Action::adopt || includes(plan.restamped, &receipt))
      changes.additions.push_back(
          text_file(Receipt::path(plan.environment, receipt.name), receipt.str()));
  }
  if (plan.options.only_restores) return;
  State state = plan.new_state();
  state.checked = prepared.digest;
  state.findings = prepared.findings;
  if (plan.options.partial) {
    if (state.variables == plan.old_state.variables) return;
    state = plan.old_state;
    state.python = plan.environment.executable;
    state.variables = plan.environment.variables;
  }
  if (state.str() != plan.old_state.str())
    changes.additions.push_back(text_file(State::path(plan.environment), state.str()));
}

/// What goes, and the copies that are kept of what is lost with it. Returns warnings.
Strings add_removals(const SyncPlan& plan, const Arrivals& arrivals, unsigned threads,
                     Changes& changes) {
  Strings warnings;
  if (arrivals.ownership) {
    changes.removals = arrivals.ownership->removals();
    warnings = arrivals.ownership->keep_displaced(arrivals.layouts, changes);
    append(warnings, keep_edits(plan.environment, plan.inventory, plan.leaving(),
                                plan.options.comparison, threads, changes));
  }
  for (const std::string& name : plan.inventory.orphaned_receipts)
    changes.removals.push_back(Receipt::path(plan.environment, name));
  for (const SpoiledBytecode& spoiled : plan.spoiled_bytecode) {
    warnings.push_back(fmt::format("{} was damaged, and is removed", spoiled.path));
    changes.removals.push_back(spoiled.path);
  }
  return warnings;
}

/// `warnings` are true once the changes are made.
Changes changes_of(Session& session, const SyncPlan& plan, Prepared prepared, Strings& warnings) {
  const Environment& environment = plan.environment;
  Changes changes{.packages = plan.packages.arriving()};
  for (const Distribution* distribution : plan.packages.surplus)
    changes.packages.push_back(distribution->name);
  warnings = add_removals(plan, prepared.arrivals, session.threads, changes);

  if (!plan.options.partial) change_inheritance(plan, changes);
  for (const NewFile& file : lost_venv_files(environment)) {
    session.reporter.warn(fmt::format("{} is missing; mending it", file.target));
    changes.additions.push_back(file);
  }
  const Activation before{
      plan.moved ? fs::path(plan.old_state.python).parent_path().parent_path() : environment.prefix,
      plan.old_state.variables};
  append(warnings, change_activation(environment, before, changes));
  plan.change_toolkit(prepared.arrivals.layouts, changes);
  add_packages(plan, prepared.arrivals.layouts, session.threads, changes);
  add_bookkeeping(plan, prepared, changes);
  return changes;
}

/// Whether the environment's Python works as planned even if nothing is written.
bool can_do_without(const SyncPlan& plan) {
  return !plan.packages.changes_packages() && plan.spoiled_bytecode.empty() &&
         is_file(plan.environment.executable);
}

/// For when the environment is whole. A mark of this boot stays unless the user wants to wait.
void settle_unflushed(Session& session, const SyncPlan& plan) {
  const UnflushedMark::Written written = unflushed_mark_of(plan.environment).written();
  if (written == UnflushedMark::Written::never || plan.options.partial) return;
  if (written == UnflushedMark::Written::before_this_boot || plan.options.flush == Flush::now)
    flush_and_unmark(plan.environment, session.cache);
}

void commit_to_existing(Session& session, const SyncPlan& plan, Prepared prepared, Flush flush,
                        const std::function<void()>& approve) {
  const Environment& environment = plan.environment;
  session.reporter.set_phase("Installing");
  const bool is_read_only = !is_allowed(nearest_existing(environment.state()), Use::write);
  Changes changes;
  Strings warnings;
  if (!is_read_only || !can_do_without(plan))
    changes = changes_of(session, plan, std::move(prepared), warnings);
  if (changes.additions.empty() && changes.removals.empty()) {
    if (approve) approve();
    return;
  }
  const CommitOptions options{
      .history = plan.advances ? CommitOptions::History::replace : CommitOptions::History::keep,
      .link_mode = plan.options.link_mode,
      // Copying waits for the disk whenever the cache's files are not in memory.
      .threads = session.resources.threads(std::max(session.threads, 8U)),
      .flush = flush,
      .approve = approve,
      .is_on_trial = plan.options.is_on_trial};
  commit(environment, changes, options, session.reporter);
  // That flush has left nothing for this one to wait for.
  if (flush == Flush::now && same_volume(session.cache.root(), environment.prefix))
    session.cache.flush();
  for (const std::string& warning : warnings) session.reporter.warn(warning);
}

/// Removes a venv that could not be filled. The first failure stays the one to report.
void give_up(Destination& destination, const Environment& venv, bool claimed, Reporter& reporter) {
  try {
    if (claimed) remove_venv(venv);
    destination.abandon();
  } catch (const Error& error) {
    reporter.warn(error.what());
  }
}

}  // namespace

bool commit(Session& session, Destination& destination, const SyncPlan& plan, Prepared prepared,
            const std::function<void()>& approve) {
  if (destination.environment()) {
    const Flush flush = plan.options.flush == Flush::later ? Flush::now : plan.options.flush;
    commit_to_existing(session, plan, std::move(prepared), flush, approve);
    if (is_allowed(plan.environment.state(), Use::write)) settle_unflushed(session, plan);
    return true;
  }
  const CriticalSection critical;
  bool claimed = false;
  try {
    claimed = destination.claim();
    if (!claimed) return false;
    remove_venv(plan.environment);
    create_venv(plan.environment);
    const Flush flush =
        UnflushedMark::is_possible_in(plan.environment.prefix) ? plan.options.flush : Flush::now;
    commit_to_existing(session, plan, std::move(prepared), flush, approve);
    return true;
  } catch (...) {
    give_up(destination, plan.environment, claimed, session.reporter);
    throw;
  }
}

}  // namespace provision
