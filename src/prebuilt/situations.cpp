#include "prebuilt/situations.h"

#include "rows/host_fit.h"
#include "rows/key_branching.h"
#include "rows/rows.h"
#include "session/probe.h"

namespace provision {
namespace {

/// An override takes the place of the other requirements.
std::vector<Specifier> ranges_of(const std::string& name, const Project& project, const Row& row) {
  const Manifest& manifest = project.manifest;
  Requirements asking = project.constraints;
  if (find_named(manifest.overrides, name) != nullptr) {
    append(asking, manifest.overrides);
  } else {
    append(asking, project.requirements);
    append(asking, project.expanded(row.requirements));
    for (const auto& [group, requirements] : project.groups()) append(asking, requirements);
  }
  const MarkerValues markers = marker_values(row.key.python, row.key.platform);
  std::vector<Specifier> limits;
  for (const Requirement& requirement : asking) {
    if (requirement.name == name && !requirement.specifier.empty() && requirement.applies(markers))
      limits.push_back(requirement.specifier);
  }
  return limits;
}

/// The installed torch, or else the one that the lock has for this Python.
Key present_torch(const Project& project, const Host& host, const Row& row) {
  if (host.torch && !host.torch->key.is_snapshot()) return host.torch->key;
  for (const LockedRow& locked : project.lock.rows) {
    if (locked.alternative.empty() && locked.key.python == row.key.python &&
        find_named(locked.packages, "torch") != nullptr)
      return {.torch = locked.key.torch, .backend = locked.key.backend};
  }
  return {};
}

/// A row that this machine could run, with the right Python, must go on running here.
void choose_hardware(Situation& situation, bool runs_here, const Project& project,
                     const Here& here) {
  const Row& row = situation.row;
  const Host& host = here.host;
  situation.glibc = project.manifest.glibc;
  if (runs_here && situation.glibc.empty()) situation.glibc = host.glibc;
  if (runs_here && host.wants_cpu) situation.key.fill_from({.backend = Backend::cpu()});
  if (situation.key.backend.is_cpu()) return;

  if (runs_here || (here.is_stated && row.key.gpu.empty() && row.key.backend.empty())) {
    situation.gpu = host.gpu;
    situation.key.fill_from({.backend = host.gpu.other_backend()});
  }
  if (here.names_driver && row.key.backend.empty()) {
    situation.gpu.driver = host.gpu.driver;
    situation.gpu.cuda = host.gpu.cuda;
  }
  if (here.is_stated) situation.gpu_rule = GpuRule::each;
  const bool names_gpus = situation.declared != nullptr && !situation.declared->key.gpu.empty();
  if (!situation.gpu.gpus.empty() && !names_gpus) return;
  situation.gpu.gpus.clear();
  for (const Arch& arch : row.key.gpu.native) situation.gpu.gpus.push_back({"", arch.processor()});
  situation.gpu_rule = names_gpus ? GpuRule::all : GpuRule::kept;
}

Situation situation_of(const Row& row, const DeclaredRow* declared, const Project& project,
                       const Here& here) {
  const Host& host = here.host;
  Situation situation{.name = "the row " + row.name,
                      .key = row.key,
                      .torch_ranges = ranges_of("torch", project, row),
                      .present = present_torch(project, host, row),
                      .installed = row.host_torch ? host.image_torch : host.torch,
                      .row = row,
                      .declared = declared};
  situation.key.gpu = {};
  Row complete = row;
  complete.problems.clear();
  situation.is_for_host = mismatches_of({complete}, host).empty();
  if (row.host_torch && situation.is_for_host) situation.key.fill_from(host.image_torch->key);
  if (row.host_torch && !situation.is_for_host) situation.installed.reset();
  Host with_any_python = host;
  with_any_python.fixed_python = {};
  choose_hardware(situation, mismatches_of({complete}, with_any_python).empty(), project, here);
  return situation;
}

Manifest manifest_without(const Project& project, const Strings& left_out, const Here& here) {
  Manifest manifest = project.manifest;
  manifest.builds.clear();
  std::erase_if(manifest.pins, [&](const Pin& pin) { return includes(left_out, pin.name); });
  // A required torch is a limit, which says more than a key that it has become part of.
  manifest.requirements.clear();
  if (manifest.platforms.empty() && manifest.rows.empty() && manifest.pins.empty())
    manifest.platforms = {here.host.platform};
  return manifest;
}

}  // namespace

Here Here::of(Session& session, const Project& project) {
  const Manifest& manifest = project.manifest;
  const Destination destination(session, project.location, Destination::Access::look);
  const PythonWish wish = PythonWish::of(manifest, project.location, session.reporter);
  Here here{probe_host(session, destination, {.image_torch = manifest.keeps_host_torch()})};
  here.python = here.host.fixed_python;
  if (here.python.empty() && manifest.host_torch) here.python = here.host.image_python;
  if (here.python.empty()) here.python = python_in_use(session, destination, wish);
  here.names_driver = !session.settings.driver.empty();
  here.is_stated = here.names_driver || !session.settings.gpus.empty();
  return here;
}

Situations situations_of(const Project& project, const Here& here, const Strings& left_out) {
  Manifest manifest = manifest_without(project, left_out, here);
  PythonVersions pythons{here.python};
  for (const LockedRow& row : project.lock.rows) add_unique(pythons, row.key.python);
  Situations situations;
  for (const DeclaredRow& declared : project.manifest.rows) {
    manifest.rows = {declared};
    for (const Row& row : rows_of(manifest, pythons))
      situations.push_back(situation_of(row, &declared, project, here));
  }
  if (!situations.empty()) return situations;

  std::vector<Row> rows = rows_of(manifest, pythons);
  if (std::ranges::any_of(rows, &Row::is_complete))
    std::erase_if(rows, [](const Row& row) { return !row.is_complete(); });
  std::ranges::reverse(rows);
  for (const Row& row : rows) {
    Situation& situation = situations.emplace_back(situation_of(row, nullptr, project, here));
    if (!row.pins.empty() || !situation.is_for_host) continue;
    Host named = here.host;
    named.fixed_python = row.key.python;
    situation.name = fmt::format("this host ({})", named.describe());
  }
  // What this host would install comes first: in its own Python, and with the newest torch.
  std::ranges::stable_sort(situations, std::greater(), [&](const Situation& situation) {
    return std::pair(situation.is_for_host, situation.key.python == here.python);
  });
  return situations;
}

std::vector<Situations> interchangeable(const Situations& situations, const Manifest& manifest) {
  std::vector<Situations> groups;
  for (const Situation& situation : situations) {
    const auto group = std::ranges::find_if(groups, [&](const Situations& members) {
      const Situation& first = members[0];
      return first.declared == situation.declared &&
             (manifest.pythons.empty() || first.key.python == situation.key.python) &&
             (manifest.platforms.empty() || first.key.platform == situation.key.platform);
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(situation);
  }
  return groups;
}

void narrow_situations(Situations& situations, const Key& key) {
  Strings names = each_of(situations, &Situation::name);
  for (Situation& situation : situations) {
    // With no pin and no declared row, nothing holds these.
    if (situation.declared != nullptr || !situation.row.pins.empty()) continue;
    if (!key.python.empty()) situation.key.python = key.python;
    if (!key.platform.empty()) situation.key.platform = key.platform;
  }
  std::erase_if(situations, [&](const Situation& situation) { return !fits(situation.key, key); });
  if (situations.empty()) {
    throw Error(Code::usage, fmt::format("{} is not for {}", join_some(names, 4), key.str()),
                "`provision upgrade --torch X.Y` moves the rows to another torch");
  }
  for (Situation& situation : situations) {
    if (key != Key{}) situation.name += " with " + key.str();
    refine_torch(situation.key, key);
    refine_backend(situation.key, key);
    refine_abi(situation.key, key);
    situation.gpu = situation.gpu.part_for(key.backend);
    if (key.gpu.native.empty()) continue;
    situation.gpu_rule = GpuRule::all;
    situation.gpu.gpus.clear();
    for (const Arch& arch : key.gpu.native) situation.gpu.gpus.push_back({"", arch.processor()});
  }
}

Want want_of(const std::string& name, const Project& project, const Situation& situation) {
  Want want{name, ranges_of(name, project, situation.row)};
  want.cutoff = project.manifest.cooling_off.of(name);
  for (const Pin& pin : project.manifest.pins) {
    if (pin.name == name && !pin.source.empty()) add_unique(want.trusted, pin.source);
  }
  return want;
}

}  // namespace provision
