#include "sync/sync_plan.h"

#include "check/compilers.h"
#include "install/adoption.h"
#include "install/scripts.h"
#include "install/toolkit_links.h"
#include "util/hash.h"
#include "util/mapped_file.h"
#include "wheel/zip.h"

namespace provision {
namespace {

using Action = Plan::Action;

bool has_moved(const Environment& environment, const State& state) {
  if (environment.kind != Environment::Kind::venv || state.python.empty() ||
      state.python == environment.executable)
    return false;
  // The old path may be closed to this user, and then so are the scripts that name it.
  const fs::path old_scripts = fs::path(state.python).parent_path();
  return !is_allowed(old_scripts, Use::see) || !is_same_file(old_scripts, environment.scripts);
}

/// The names that `torch = "host"` leaves to the image.
std::set<std::string> hosts_own(const SyncPlan& plan) {
  if (!plan.row.host_torch || !plan.options.image) return {};
  std::vector<Distribution> images =
      plan.inherits_torch() ? plan.inherited : plan.inventory.distributions;
  // What provision added on an earlier run is not the image's, unless torch itself came that way.
  const Distribution* torch = find_named(images, "torch");
  if (torch == nullptr || !torch->is_ours())
    std::erase_if(images, [](const Distribution& distribution) { return distribution.is_ours(); });
  return torch_family(images, marker_values(plan.row.key.python, plan.row.key.platform));
}

/// The scripts of a package that still start the Python of the place that the venv has left.
std::vector<Damage> stale_scripts(const SyncPlan& plan, const Distribution& distribution) {
  const fs::path old_scripts = fs::path(plan.old_state.python).parent_path();
  std::vector<Damage> stale;
  for (const FileEntry& file : distribution.receipt->files) {
    const fs::path path = distribution.locate(file.path);
    if (path.parent_path() != plan.environment.scripts || !is_file(path)) continue;
    with_mapped_file(path, [&](std::string_view bytes) {
      if (starts_python_in(bytes, old_scripts)) stale.push_back({file.path});
    });
  }
  return stale;
}

bool has_member(const Zip& zip, uint64_t size, const std::string& sha256) {
  return std::ranges::any_of(zip.members(), [&](const ZipMember& member) {
    if (member.size != size) return false;
    Sha256 hash;
    zip.extract(member, {[&](std::string_view chunk) { hash.update(chunk); }});
    return hash.finish() == sha256;
  });
}

bool is_in_doubt(const Damage& damage) {
  return damage.kind == Damage::Kind::in_doubt;
}

/// Takes out of the item's damage the files that are the wheel's own, and that only its RECORD is
/// wrong about. Returns whether their entries in the receipt have been corrected.
bool settle_doubts(const SyncServices& services, const SyncPlan& plan, Plan::Item& item) {
  // That comparison takes size and time on trust, and the checksum says more than they do.
  if (plan.options.comparison == Comparison::stamps) {
    std::erase_if(item.damage, is_in_doubt);
    return false;
  }
  const LockedPackage& package = *item.package;
  File archive;
  try {
    const FetchRequest request = package.kind == LockedPackage::Kind::wheel
                                     ? services.index_client.request_for(package)
                                     : services.built_wheel(package, plan.row);
    archive = File::open_read(services.session.store.archive(request).path);
  } catch (const Error& error) {
    throw error.within(fmt::format(
        "files of {} differ from its RECORD, and only the wheel can tell which is right",
        package.name));
  }
  const Zip zip(archive);
  FileEntries& files = item.present->receipt->files;
  return std::erase_if(item.damage, [&](const Damage& damage) {
           if (!is_in_doubt(damage)) return false;
           const fs::path path = item.present->locate(damage.path);
           const std::string sha256 = sha256_of_file(path);
           const Stamp stamp = stamp_of(File::open_read(path));
           if (!has_member(zip, stamp.size, sha256)) return false;
           FileEntry& entry = *std::ranges::find(files, damage.path, &FileEntry::path);
           entry = {entry.path, sha256, stamp, entry.shadowed};
           return true;
         }) > 0;
}

/// Decides on a package whose files have been looked at.
void judge(const SyncServices& services, SyncPlan& plan, Plan::Item& item, FileInspection found) {
  Receipt& receipt = *item.present->receipt;
  bool restamped = found.restamped.has_value();
  if (restamped) receipt.files = std::move(*found.restamped);
  item.damage = std::move(found.damage);
  append(plan.spoiled_bytecode, found.spoiled);
  if (std::ranges::any_of(item.damage, is_in_doubt) && settle_doubts(services, plan, item))
    restamped = true;
  if (plan.moved) append(item.damage, stale_scripts(plan, *item.present));
  if (!item.damage.empty()) {
    item.action = Action::mend;
  } else if (restamped) {
    plan.restamped.push_back(&receipt);
  }
}

/// Looks at the files of each package whose receipt is right.
void examine(const SyncServices& services, SyncPlan& plan) {
  std::vector<Plan::Item*> kept;
  for (Plan::Item& item : plan.packages.items) {
    const auto& only = plan.options.only_restores;
    if (item.action == Action::keep && (!only || only->contains(item.package->name)))
      kept.push_back(&item);
  }
  const unsigned threads = services.session.threads;
  std::vector<FileInspection> found(kept.size());
  // Most packages are too small to share among threads, so two go side by side.
  parallel_for(kept.size(), std::min(threads, 2U), [&](size_t i) {
    const Distribution& present = *kept[i]->present;
    found[i] = inspect_files(present, *present.receipt, plan.options.comparison, threads);
  });
  for (size_t i = 0; i < kept.size(); ++i) judge(services, plan, *kept[i], std::move(found[i]));
}

/// Whether what is there came from another tool, and so may be the very wheel that is locked.
bool may_be_adopted(const Plan::Item& item) {
  if (item.present == nullptr || item.package->kind != LockedPackage::Kind::wheel) return false;
  if (!item.present->receipt) return item.action == Action::install;
  // A changed RECORD means that another tool has installed over it.
  const auto is_changed_record = [](const Damage& damage) {
    return damage.kind == Damage::Kind::changed && damage.path.ends_with(".dist-info/RECORD");
  };
  return std::ranges::any_of(item.damage, is_changed_record) && item.present->is_anothers();
}

/// The files of the locked wheel, as far as the lock's hashes vouch for them. The wheel itself is
/// fetched only where nothing else can show them.
std::optional<FileEntries> proven_files(const SyncServices& services, const SyncPlan& plan,
                                        const Plan::Item& item) {
  const LockedPackage& package = *item.package;
  Store& store = services.session.store;
  if (auto wheel = store.find(package.sha256)) return std::move(wheel->contents.files);
  FileEntries own = item.present->recorded_files();
  std::erase_if(own, [](const FileEntry& file) { return file.path.starts_with("../"); });
  if (digest_of_record(own) == package.record) return own;
  if (plan.options.only_predicts) return services.index_client.served_record(package);
  if (!package.record.empty()) {
    auto served = services.index_client.served_record(package);
    if (served && digest_of_record(*served) == package.record) return served;
  }
  try {
    return store.wheel(services.index_client.request_for(package)).contents.files;
  } catch (const Error& error) {
    if (error.code() != Code::network) throw;
    services.session.reporter.debug(error.what());
    return std::nullopt;
  }
}

void try_to_adopt(const SyncServices& services, const SyncPlan& plan, Plan::Item& item) {
  Distribution& present = *item.present;
  if (lenient_version(present.version).without_local() !=
      lenient_version(item.package->version).without_local())
    return;
  const auto files = proven_files(services, plan, item);
  auto receipt =
      files ? adopt(present, *files, plan.environment, services.session.threads) : std::nullopt;
  if (!receipt) return;

  receipt->identity = item.identity;
  present.receipt = std::move(receipt);
  item.damage.clear();
  item.action = Action::adopt;
}

void narrow_to(std::map<std::string, std::string> identities, Plan& packages) {
  packages.surplus.clear();
  for (Plan::Item& item : packages.items) {
    const auto wanted = identities.find(item.package->name);
    if (wanted != identities.end() && wanted->second == item.identity) {
      identities.erase(wanted);
    } else if (item.action != Action::keep) {
      item.action = Action::leave_alone;
    }
  }
  if (identities.empty()) return;
  throw Error(
      Code::stale,
      fmt::format("the lock no longer has the {} that was installed", identities.begin()->first),
      "run `provision apply`");
}

PackageVersions versions_after(const SyncPlan& plan) {
  PackageVersions versions;
  for (const Plan::Item& item : plan.packages.items) {
    if (item.arrives()) versions[item.package->name] = lenient_version(item.package->version);
  }
  for (const Distribution* staying : plan.staying())
    versions.emplace(staying->name, lenient_version(staying->version));
  for (const Distribution& inherited : plan.inherited) {
    if (!is_nvcc_package(inherited.name))
      versions.emplace(inherited.name, lenient_version(inherited.version));
  }
  return versions;
}

}  // namespace

SyncPlan::SyncPlan(const SyncServices& services, const Environment& target, const LockedRow& locked,
                   InstallOptions chosen)
    : old_state(State::of(target)),
      environment(target.with(old_state.variables)
                      .with_stated(chosen.variables.value_or(old_state.variables))),
      row(locked),
      options(std::move(chosen)),
      inventory(Inventory::of(environment)),
      moved(has_moved(environment, old_state)) {
  Session& session = services.session;
  if (inherits_torch()) inherited = list_distributions(options.image->sites);
  if (options.partial) inherited = list_distributions(environment.inherited);

  Strings identities;
  for (const LockedPackage& package : row.packages) {
    const Distribution* present = find_named(inventory.distributions, package.name);
    const bool has_receipt = present != nullptr && present->receipt;
    identities.push_back(
        services.identity_of(package, row.key, has_receipt ? present->receipt->identity : ""));
  }
  packages = Plan::make(row, identities, inventory,
                        {.exact = options.exact,
                         .reinstall = options.reinstall,
                         .partial = options.partial,
                         .removals = options.removals,
                         .hosts_own = hosts_own(*this)});
  if (options.only_restores) narrow_to(*options.only_restores, packages);

  examine(services, *this);
  std::vector<Plan::Item*> foreign;
  for (Plan::Item& item : packages.items) {
    if (!options.reinstall && may_be_adopted(item)) foreign.push_back(&item);
  }
  // Each may wait for the network.
  parallel_for(foreign.size(), session.resources.threads(8),
               [&](size_t i) { try_to_adopt(services, *this, *foreign[i]); });

  if (options.sets_toolkit)
    environment.set_toolkit_home(
        toolkit_home_for(versions_after(*this), environment, options.check));
  advances = !packages.surplus.empty() || !packages.names(Action::install).empty();
  session.reporter.debug("Planned");
}

std::vector<const Distribution*> SyncPlan::staying() const {
  std::vector<const Distribution*> found;
  for (const Distribution& distribution : inventory.distributions) {
    if (!packages.removes(distribution)) found.push_back(&distribution);
  }
  return found;
}

std::vector<const Distribution*> SyncPlan::leaving() const {
  std::vector<const Distribution*> found;
  for (const Distribution& distribution : inventory.distributions) {
    if (packages.removes(distribution)) found.push_back(&distribution);
  }
  return found;
}

void SyncPlan::change_toolkit(const std::vector<Layout>& arriving, Changes& changes) const {
  FuturePackages future{staying(), arriving};
  for (const Distribution& distribution : inherited) future.present.push_back(&distribution);
  change_toolkit_links(environment, environment.with(old_state.variables).toolkit_home(), future,
                       packages.changes_packages() || options.comparison == Comparison::hashes,
                       changes);
}

State SyncPlan::new_state() const {
  return {.row = row.name,
          .skipped = options.check.skipped,
          .python = environment.interpreter(),
          .groups = options.groups,
          .variables = environment.variables,
          .manifest = options.owner.value_or(old_state.manifest),
          .projects = options.projects,
          .gpus = row.key.backend.is_for_other_gpus() ? options.gpus : Archs{}};
}

bool SyncPlan::inherits_torch() const {
  return row.host_torch && options.image &&
         !includes(environment.sites(), options.image->torch.site);
}

}  // namespace provision
