#include "sync/prepare.h"

#include "check/surroundings.h"
#include "util/config.h"
#include "util/hash.h"

namespace provision {
namespace {

/// Raise it whenever the check may give another verdict on the same binaries.
constexpr int check_version = 10;

/// Changes with whatever the verdict depends on.
std::string check_digest(const SyncPlan& plan, const Host& host, const Surroundings& surroundings) {
  const CheckPolicy& policy = plan.options.check;
  std::string text = fmt::format(
      "{} {} {} {} {} {} {} {} {}\n", program_version, check_version, host.glibc, host.gpu.driver,
      host.gpu.cuda, join(policy.skipped, ","), join(policy.required, ","), surroundings.digest(),
      change_mark(plan.environment.python.executable));
  for (const GpuModel& gpu : host.gpu.gpus) text += gpu.arch.str() + " ";
  if (host.gpu.obstacle) text += host.gpu.obstacle->device;
  for (const Plan::Item& item : plan.packages.items) {
    text += item.identity;
    if (const auto& fingerprint = item.package->contains)
      text += fingerprint->file + fingerprint->text;
  }

  // No identity covers a package from outside the row.
  const auto torch = plan.options.image ? std::optional(plan.options.image->torch) : host.torch;
  if (torch && find_named(plan.row.packages, "torch") == nullptr)
    text += torch->site.string() + change_mark(torch->site / "torch/version.py");
  for (const auto* list : {&plan.inventory.distributions, &plan.inherited}) {
    for (const Distribution& other : *list) {
      if (other.is_ours()) continue;
      if (plan.row.host_torch || find_named(plan.row.packages, other.name) == nullptr)
        text += other.info;
    }
  }
  return sha256_of(text);
}

/// `image_torch` stands in for a torch that was copied into the image with no metadata.
void add_staying(BinaryCheck& check, const SyncPlan& plan,
                 const std::optional<Distribution>& image_torch) {
  std::set<std::string> covered;
  for (const Plan::Item& item : plan.packages.items) {
    if (item.action == Plan::Action::leave_alone) continue;
    covered.insert(item.package->name);
    if (!item.arrives()) check.add(plan.row, *item.package, *item.present);
  }
  // In the order of sys.path, since the first of a name is the one that is imported.
  std::vector<const Distribution*> others = plan.staying();
  for (const Distribution& distribution : plan.inherited) others.push_back(&distribution);
  if (image_torch) others.push_back(&*image_torch);
  for (const Distribution* other : others) {
    if (covered.insert(other->name).second) check.add_outsider(*other);
  }
}

std::set<std::string> leaving_libraries(const SyncPlan& plan) {
  std::set<std::string> paths;
  for (const Distribution* distribution : plan.leaving()) {
    for (const FileEntry& file : distribution->recorded_files()) {
      if (has(file.path, ".so")) paths.insert(distribution->locate(file.path));
    }
  }
  return paths;
}

Prepared check_afresh(const SyncServices& services, SyncPlan& plan, const Host& host,
                      const Surroundings& surroundings, const std::string& digest) {
  Session& session = services.session;
  BinaryCheck check(session.store, session.threads, plan.environment.platlib,
                    plan.options.check.skipped);
  std::optional<Distribution> image_torch;
  if (const auto& image = plan.options.image)
    image_torch = {.name = "torch", .version = image->torch.version, .site = image->torch.site};
  add_staying(check, plan, image_torch);

  // What is installed is read while the rest downloads.
  auto precompiler = std::make_unique<Precompiler>(session, plan);
  std::optional<Arrivals> arrivals;
  run_together([&] { arrivals.emplace(fetch(services, plan, *precompiler)); },
               [&] { check.read_binaries(); });
  for (const Plan::Item& item : plan.packages.items) {
    const std::string& name = item.package->name;
    if (item.arrives())
      check.add(plan.row, *item.package, arrivals->wheels.at(name),
                find_named(arrivals->layouts, name)->precedence);
  }

  session.reporter.set_phase("Checking");
  if (plan.options.sets_library_folders) check.bring_within_reach(plan.environment, host);
  CheckHost check_host = check_host_of(plan.environment, host);
  check_host.loader.leaving = leaving_libraries(plan);
  Findings findings;
  run_together([&] { findings = check.run(check_host); }, [&] { precompiler->look_ahead(); });
  append(findings, surroundings.findings(check.packages(), host.gpu));
  std::string oldest_cuda;
  if (const Root& root = plan.environment.root; root.is_image()) {
    const auto image = std::make_shared<const Root>(root);
    for (Finding& finding : findings) finding.image = image;
    if (plan.row.key.backend.is_cuda())
      oldest_cuda = check.oldest_cuda(plan.row.key.backend, host.gpu);
  }
  return {std::move(*arrivals),    digest,
          findings_json(findings), RowVerdict::of(findings, plan.row, plan.options.check),
          std::move(precompiler),  oldest_cuda};
}

}  // namespace

void Prepared::accept(Reporter& reporter) {
  if (verdict.refusal) throw Error(*verdict.refusal);
  if (!precompiler) return;
  reporter.debug("Checked");
  warn_of(verdict.findings, reporter);
  precompiler->finish(arrivals.layouts);
  precompiler.reset();
}

Prepared fetch_and_check(const SyncServices& services, SyncPlan& plan, const Host& host) {
  const Surroundings surroundings = Surroundings::of(plan.environment);
  const std::string digest = check_digest(plan, host, surroundings);
  const Json& known = plan.old_state.findings;
  const auto is_broken = [](const Json& finding) {
    return text_of(finding, "severity") == "broken";
  };
  const bool stricter =
      plan.options.check.strict && std::any_of(known.begin(), known.end(), is_broken);
  // Limits that were found and could not be acted on are found again by a run that can.
  const std::string unsettled = digest + " with limits";
  const std::string& last = plan.old_state.checked;
  const bool is_known = last == digest || (last == unsettled && !plan.options.may_move);
  if (is_known && !plan.packages.changes_packages() && !stricter && !plan.options.partial)
    return {.digest = last, .findings = known};
  Prepared prepared = check_afresh(services, plan, host, surroundings, digest);
  if (!prepared.verdict.limits.empty() && !plan.options.may_move) prepared.digest = unsettled;
  return prepared;
}

}  // namespace provision
