#include "sync/side_effects.h"

namespace provision {
namespace {

using Names = std::set<std::string>;

void warn_of_broken_requirements(const SyncPlan& plan, const Names& managed, Reporter& reporter) {
  VersionChanges changed;
  for (const Distribution* distribution : plan.packages.surplus) changed[distribution->name] = "";
  for (const Plan::Item& item : plan.packages.items) {
    if (item.action == Plan::Action::install) changed[item.package->name] = item.package->version;
  }
  std::vector<const Distribution*> unmanaged;
  for (const auto* list : {&plan.inventory.distributions, &plan.inherited}) {
    for (const Distribution& distribution : *list) {
      if (!managed.contains(distribution.name)) unmanaged.push_back(&distribution);
    }
  }
  const MarkerValues markers = marker_values(plan.row.key.python, plan.row.key.platform);
  for (const std::string& warning : broken_requirements(changed, unmanaged, markers))
    reporter.warn(warning);
}

void warn_of_unlisted_files(const SyncPlan& plan, Reporter& reporter) {
  for (const Distribution* old : plan.leaving()) {
    const fs::path info = old->site / old->info;
    if (old->receipt || is_file(info / "RECORD") || is_file(info / "installed-files.txt")) continue;
    // An empty folder is only what an uninstall left behind.
    if (!is_file(info) && list_files(info).empty()) continue;
    reporter.warn(
        fmt::format("{} {} has no list of its files, so some may stay in {} and be imported; "
                    "remove them with the tool that installed them",
                    old->name, old->version, old->site.string()));
  }
}

}  // namespace

void warn_of_side_effects(const SyncPlan& plan, Reporter& reporter) {
  Names managed;
  for (const Plan::Item& item : plan.packages.items) {
    if (item.action != Plan::Action::leave_alone) managed.insert(item.package->name);
  }
  warn_of_broken_requirements(plan, managed, reporter);
  warn_of_unlisted_files(plan, reporter);
}

}  // namespace provision
