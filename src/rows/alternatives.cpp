#include "rows/alternatives.h"

#include <set>

#include "rows/selection.h"
#include "spec/cuda.h"
#include "spec/torch.h"

namespace provision {
namespace {

bool leaves_cuda_open(const Row& row, const LockedRow& locked) {
  if (!row.key.backend.empty() || row.host_torch) return false;
  const LockedPackage* torch = find_named(locked.packages, "torch");
  if (torch == nullptr) return locked.key.backend.is_cuda();
  return !torch->pinned() && torch->origin.is_index();
}

/// Otherwise a row for the CPU would have the same packages.
bool changes_for_cpu(const LockedRow& locked) {
  return find_named(locked.packages, "torch") != nullptr || !locked.flavours.empty();
}

std::set<std::string> names_of_rows(const std::vector<Candidate>& candidates) {
  std::set<std::string> names;
  for (const Candidate& candidate : candidates) names.insert(candidate.row.name);
  return names;
}

/// The glibc that a row for this host may need, if index packages have raised a member's above it.
std::string glibc_ceiling(const Candidate& base, const Host& host) {
  const std::string ceiling = newer_of(host.glibc, usual_glibc);
  std::vector<const LockedRow*> members = base.alternatives;
  members.push_back(base.locked);
  bool raised = false;
  for (const LockedRow* member : members) {
    for (const LockedPackage& package : member->packages) {
      if (Version::of(package.glibc_floor()) <= Version::of(ceiling)) continue;
      if (package.pinned()) return "";
      raised = true;
    }
  }
  return raised && !host.glibc.empty() ? ceiling : "";
}

std::vector<Alternative> alternatives_for(const Host& host, const Candidate& base,
                                          bool glibc_is_open) {
  const Mismatches found = mismatches_of(base, host);
  Alternative wanted{.glibc = glibc_is_open ? glibc_ceiling(base, host) : ""};
  const bool open = leaves_cuda_open(base.row, *base.locked);
  if (!has_topic(found, Mismatch::Topic::driver) && !has_topic(found, Mismatch::Topic::gpu)) {
    std::vector<Alternative> all;
    if (open && host.wants_cpu && changes_for_cpu(*base.locked))
      all.push_back({.backend = Backend::cpu(), .glibc = wanted.glibc});
    if (!wanted.empty()) all.push_back(wanted);
    return all;
  }
  if (!open) return {};

  wanted.gpus = host.gpu.archs();
  wanted.backend = host.gpu.other_backend();
  if (!wanted.backend.empty()) {
    std::vector<Alternative> all{{.backend = wanted.backend, .glibc = wanted.glibc}};
    if (std::ranges::all_of(wanted.gpus, &Arch::has_readable_code)) all.push_back(wanted);
    return all;
  }
  // The newest that the driver runs, and for a GPU that its torches lack, the next.
  std::vector<Alternative> all;
  for (const Backend& major : cuda_majors_for(host)) {
    wanted.backend = major;
    all.push_back(wanted);
    if (!refines(base.key().backend, major)) break;
  }
  return all;
}

}  // namespace

Backends cuda_majors_for(const Host& host) {
  return those(cuda_majors(), [&](const Backend& major) {
    const auto is_dropped = [&](const GpuModel& gpu) {
      return cuda_has_dropped(major.str(), gpu.arch);
    };
    return host.gpu.driver_runs(major.version()) && std::ranges::none_of(host.gpu.gpus, is_dropped);
  });
}

Row with_cuda_for(const Host& host, Row row) {
  const Backends majors = cuda_majors_for(host);
  if (row.key.backend.empty() && !row.host_torch && !majors.empty() && majors != cuda_majors())
    row.key.backend = majors[0];
  return row;
}

Row with_backend_for(const Host& host, Row row) {
  if (!row.host_torch) row.key.fill_from({.backend = host.gpu.other_backend()});
  return with_cuda_for(host, std::move(row));
}

std::vector<Alternative> other_vendors_alternatives(const Row& row, const LockedRow& locked,
                                                    const Archs& gpus) {
  std::vector<Alternative> all;
  for (const Arch& gpu : gpus) {
    const Backend backend = Backend::needed_by(gpu);
    const bool pins_allow_it = row.key.gpu.empty() || row.key.gpu.runs_on(gpu);
    if (backend.empty() || !leaves_cuda_open(row, locked) || !pins_allow_it) continue;
    add_unique(all, {backend});
    if (gpu.has_readable_code()) all.push_back({backend, {gpu}});
  }
  return all;
}

std::vector<Alternative> usual_alternatives(const Row& row, const LockedRow& locked) {
  if (!leaves_cuda_open(row, locked)) return {};
  std::vector<Alternative> all;
  for (const Backend& major : cuda_majors()) {
    all.push_back({major});
    if (major != Backend::cuda("12") || !row.key.gpu.empty()) continue;
    for (const Arch& gpu : gpus_that_divide_cuda12) all.push_back({major, {gpu}});
  }
  if (row.key.gpu.empty() && changes_for_cpu(locked)) all.push_back({Backend::cpu()});
  return all;
}

bool covers(const LockedRow& row, const Alternative& alternative) {
  const Key& key = row.key;
  const auto runs_on = [&](const Arch& gpu) {
    return torch_may_run_on(Version::of(key.torch), key.backend, key.platform, gpu);
  };
  return refines(key.backend, alternative.backend) &&
         std::ranges::all_of(alternative.gpus, runs_on) &&
         (alternative.glibc.empty() || Version::of(row.glibc) <= Version::of(alternative.glibc));
}

Candidate alternative_to(const Candidate& base, const Alternative& alternative) {
  Candidate candidate{base.row, alternative.digest_under(base.digest)};
  candidate.row.name = alternative.name_under(base.row.name);
  candidate.row.alternative = alternative;
  candidate.base = base.locked;
  if (!alternative.backend.empty()) candidate.row.key.backend = alternative.backend;
  for (const LockedRow* locked : base.alternatives) {
    if (locked->alternative == alternative) candidate.locked = locked;
  }
  return candidate;
}

std::vector<Candidate> with_alternatives(const std::vector<Candidate>& bases) {
  std::vector<Candidate> all;
  for (const Candidate& base : bases) {
    all.push_back(base);
    for (const LockedRow* locked : base.alternatives)
      all.push_back(alternative_to(base, locked->alternative));
  }
  return all;
}

std::vector<Candidate> without_alternatives(std::vector<Candidate> candidates) {
  const std::set<std::string> names = names_of_rows(candidates);
  return those(std::move(candidates), [&](const Candidate& candidate) {
    return candidate.row.alternative.empty() || !names.contains(candidate.row.base_name());
  });
}

Candidate with_family(Candidate base, const std::vector<LockedRow>& family) {
  base.locked = family.data();
  base.alternatives.clear();
  for (size_t i = 1; i < family.size(); ++i) base.alternatives.push_back(&family[i]);
  return base;
}

std::vector<Candidate> meant_for(const Host& host, std::vector<Candidate> candidates) {
  const std::set<std::string> names = names_of_rows(candidates);
  const bool knows_hardware = !host.gpu.gpus.empty() || !host.gpu.cuda.empty();
  std::erase_if(candidates, [&](const Candidate& candidate) {
    const Backend& backend = candidate.row.alternative.backend;
    if (backend.empty() || !names.contains(candidate.row.base_name())) return false;
    if (backend.is_cpu()) return !host.wants_cpu;
    if (backend.is_for_other_gpus() || !host.gpu.other_backend().empty())
      return backend != host.gpu.other_backend();
    return host.wants_cpu || !knows_hardware;
  });
  return candidates;
}

std::vector<Candidate> missing_alternatives(const std::vector<Candidate>& candidates,
                                            const Host& host, bool glibc_is_open) {
  const std::set<std::string> names = names_of_rows(candidates);
  std::vector<Candidate> missing;
  for (const Candidate& base : candidates) {
    if (base.locked == nullptr || !base.row.alternative.empty()) continue;
    for (const Alternative& alternative : alternatives_for(host, base, glibc_is_open)) {
      const Candidate candidate = alternative_to(base, alternative);
      if (candidate.locked == nullptr && !names.contains(candidate.row.name) &&
          mismatches_of(candidate, host).empty())
        missing.push_back(candidate);
    }
  }
  return missing;
}

std::vector<Candidate> alternatives_named(const std::vector<Candidate>& candidates,
                                          const std::string& name) {
  std::vector<Candidate> named;
  for (const Candidate& base : candidates) {
    const std::string prefix = base.row.name + "/";
    const auto alternative =
        Alternative::parse(name.starts_with(prefix) ? name.substr(prefix.size()) : name);
    const bool open = base.locked == nullptr ? base.row.key.backend.empty() && !base.row.host_torch
                                             : leaves_cuda_open(base.row, *base.locked);
    if (open && base.row.alternative.empty() && alternative && !alternative->empty())
      named.push_back(alternative_to(base, *alternative));
  }
  return named;
}

Candidate member_for(const Host& host, const Candidate& base) {
  const std::vector<Candidate> fitting =
      best_first(meant_for(host, with_alternatives({base})), host, {});
  return fitting.empty() ? base : fitting[0];
}

}  // namespace provision
