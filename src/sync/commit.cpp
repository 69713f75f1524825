#include "sync/commit.h"

#include "install/activation.h"
#include "install/transaction.h"

namespace provision {
namespace {

void change_inheritance(const SyncPlan& plan, Changes& changes) {
  const fs::path file = plan.environment.inheritance_file();
  if (!plan.inherits_torch()) {
    if (path_exists(file)) changes.removals.push_back(file);
  } else if (!includes(plan.environment.inherited, plan.options.image->torch.site)) {
    changes.additions.push_back(
        text_file(file, Environment::inheritance_text(plan.options.image->sites)));
  }
}

/// A script that is not what provision last wrote is the user's, or another tool's.
void rewrite_activation(const SyncPlan& plan, Changes& changes, Reporter& reporter) {
  const fs::path& prefix = plan.environment.prefix;
  const fs::path before =
      plan.moved ? fs::path(plan.old_state.python).parent_path().parent_path() : prefix;
  const auto old_scripts = activation_scripts(before, plan.old_state.variables);
  const auto plain_scripts = activation_scripts(before);
  for (const auto& [path, text] : activation_scripts(prefix, plan.variables())) {
    const std::string present = read_if_present(path).value_or("");
    if (present == text) continue;
    const fs::path old_path = before / "bin" / path.filename();
    if (!present.empty() && present != old_scripts.at(old_path) &&
        present != plain_scripts.at(old_path)) {
      changes.additions.push_back(displaced_copy(plan.environment, path));
      reporter.warn(fmt::format("{} is written anew, {}; the old one is kept as {}", path.string(),
                                plan.moved ? "since the environment has moved" : "to set [env]",
                                changes.additions.back().target));
    }
    changes.additions.push_back(text_file(path, text));
  }
}

void update_activation(const SyncPlan& plan, Changes& changes, Reporter& reporter) {
  const Variables variables = plan.variables();
  const bool has_variables = !variables.empty() || !plan.old_state.variables.empty();
  if (plan.environment.kind == Environment::Kind::venv && (plan.moved || has_variables))
    rewrite_activation(plan, changes, reporter);
  if (plan.environment.kind != Environment::Kind::conda || !has_variables) return;
  for (const auto& [path, text] : conda_hooks(plan.environment.prefix, variables)) {
    const auto present = read_if_present(path);
    if (text.empty() && present) changes.removals.push_back(path);
    if (!text.empty() && present != text) changes.additions.push_back(text_file(path, text));
  }
}

/// A package that was adopted stays so when it is mended.
bool stays_adopted(const Plan::Item& item) {
  if (item.present == nullptr || !item.present->receipt) return false;
  return item.present->receipt->adopted && item.present->receipt->identity == item.identity;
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
    const Receipt receipt{layout.name, layout.dist_info, arriving[i]->identity,
                          plan.options.partial || stays_adopted(*arriving[i]),
                          std::move(layout.entries)};
    receipts[i] = text_file(Receipt::path(plan.environment, layout.name), receipt.str());
  });
  for (Layout& layout : layouts)
    std::ranges::move(layout.files, std::back_inserter(changes.additions));
  std::ranges::move(receipts, std::back_inserter(changes.additions));
}

void add_bookkeeping(const SyncPlan& plan, const Checked& checked, Changes& changes) {
  for (const Plan::Item& item : plan.packages.items) {
    if (item.arrives() || item.present == nullptr || !item.present->receipt) continue;
    const Receipt& receipt = *item.present->receipt;
    if (item.action == Plan::Action::adopt || includes(plan.restamped, &receipt))
      changes.additions.push_back(
          text_file(Receipt::path(plan.environment, receipt.name), receipt.str()));
  }
  const State state{plan.row.name,
                    checked.digest,
                    checked.findings,
                    plan.options.check.skipped,
                    plan.environment.executable,
                    plan.options.groups,
                    plan.variables()};
  if (!plan.options.partial && state.str() != plan.old_state.str())
    changes.additions.push_back(text_file(State::path(plan.environment), state.str()));
}

}  // namespace

void commit(Session& session, const SyncPlan& plan, Checked checked) {
  const Environment& environment = plan.environment;
  Reporter& reporter = session.reporter;
  Arrivals& arrivals = checked.arrivals;
  reporter.set_phase("Installing");
  Changes changes{.packages = plan.packages.arriving()};
  for (const Distribution* distribution : plan.packages.surplus)
    changes.packages.push_back(distribution->name);
  if (arrivals.ownership) {
    changes.removals = arrivals.ownership->removals();
    for (const std::string& warning : arrivals.ownership->keep_displaced(arrivals.layouts, changes))
      reporter.warn(warning);
  }
  for (const std::string& name : plan.inventory.orphaned_receipts)
    changes.removals.push_back(Receipt::path(environment, name));

  if (!plan.options.partial) change_inheritance(plan, changes);
  const std::vector<NewFile> lost = lost_venv_files(environment);
  for (const NewFile& file : lost)
    reporter.warn(fmt::format("{} is missing; mending it", file.target));
  append(changes.additions, lost);
  update_activation(plan, changes, reporter);
  // Before the packages' files, so that bytecode which a wheel ships has the last word.
  std::ranges::move(arrivals.bytecode, std::back_inserter(changes.additions));
  add_packages(plan, arrivals.layouts, session.threads, changes);
  add_bookkeeping(plan, checked, changes);

  if (changes.additions.empty() && changes.removals.empty()) return;
  // A read-only environment can do without mere bookkeeping.
  const bool only_bookkeeping = !plan.packages.changes_packages() && lost.empty();
  if (only_bookkeeping && !is_allowed(nearest_existing(environment.state()), Use::write)) return;
  const CommitOptions options{
      .history = plan.advances ? CommitOptions::History::replace : CommitOptions::History::keep,
      .link_mode = plan.options.link_mode,
      .threads = session.threads};
  commit(environment, changes, options, reporter);
}

std::optional<RollbackPlan> undo_last_commit(Session& session, const Environment& environment,
                                             const Inventory& inventory) {
  const auto previous = PreviousTransaction::of(environment);
  if (!previous) return std::nullopt;
  RollbackPlan plan = RollbackPlan::of(environment, inventory, *previous);
  commit(environment, plan.changes,
         {CommitOptions::History::drop, LinkMode::hardlink, session.threads}, session.reporter);
  for (const std::string& warning : plan.warnings) session.reporter.warn(warning);
  return plan;
}

}  // namespace provision
