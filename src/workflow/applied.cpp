#include "workflow/applied.h"

#include "install/adoption.h"

namespace provision {
namespace {

std::optional<PackageChange> change_of(const Plan::Item& item) {
  const bool is_adopted = item.action == Plan::Action::adopt;
  if (!item.arrives() && !is_adopted) return std::nullopt;
  const std::string old = item.present == nullptr || is_adopted ? "" : item.present->version;
  PackageChange change = PackageChange::arrival(*item.package, old);
  if (is_adopted) {
    change.remarks.emplace_back("adopted");
  } else if (item.action == Plan::Action::mend) {
    change.from = change.to;
    change.remarks.emplace_back("mended");
  } else if (old == change.to) {
    const auto& receipt = item.present->receipt;
    const bool is_other = receipt && receipt->identity != item.identity;
    change.remarks.emplace_back(is_other ? "another build" : "reinstalled");
  }
  return change;
}

}  // namespace

Applied Applied::of(const SyncPlan& plan) {
  Applied applied{.row = plan.row.name,
                  .key = plan.row.key,
                  .environment = plan.environment,
                  .installed = plan.packages.arriving(),
                  .repaired = plan.packages.names(Plan::Action::mend),
                  .adopted = plan.packages.names(Plan::Action::adopt),
                  .packages = plan.row.packages.size(),
                  .limits = plan.row.limits};
  for (const Plan::Item& item : plan.packages.items) {
    if (auto change = change_of(item)) applied.changes.push_back(std::move(*change));
  }
  for (const Distribution* gone : plan.packages.surplus) {
    applied.removed.push_back(gone->name);
    applied.changes.push_back({gone->name, gone->version, "", !direct_url_hash(*gone).empty()});
  }
  sort_for_reading(applied.changes);
  applied.changes_variables = plan.environment.variables != plan.old_state.variables;
  return applied;
}

}  // namespace provision
