#include "rows/host_fit.h"

#include "binary/gpu_check.h"
#include "spec/cuda.h"
#include "spec/fit.h"
#include "spec/gpu_libraries.h"
#include "spec/rocm.h"
#include "spec/torch.h"

namespace provision {
namespace {

void note(Mismatches& found, Part part, std::string wanted = "", std::string had = "",
          std::string subject = "") {
  found.push_back({Mismatch::Of::row, part, std::move(wanted), std::move(had), std::move(subject)});
}

void check_runtime(const Key& key, const Host& host, Mismatches& found) {
  if (key.platform != host.platform) note(found, Part::platform, key.platform, host.platform);
  if (!host.fixed_python.empty() && key.python != host.fixed_python)
    note(found, Part::python, key.python.str(), host.fixed_python.str());
}

void check_glibc(const Candidate& candidate, const Host& host, const FitTerms& terms,
                 Mismatches& found) {
  std::string neediest;
  std::string needed;
  const auto consider = [&](const std::string& package, const std::string& glibc) {
    if (includes(terms.unchecked, package) || Version::of(glibc) <= Version::of(needed)) return;
    neediest = package;
    needed = glibc;
  };
  for (const Pin& pin : candidate.row.pins) consider(pin.name, pin.tags.glibc());
  if (candidate.locked != nullptr) {
    for (const LockedPackage& package : candidate.locked->packages) {
      if (package.is_wanted_with(terms.groups)) consider(package.name, package.glibc_floor());
    }
  }
  if (host.glibc.empty() || Version::of(needed) <= Version::of(host.glibc)) return;
  const bool pinned = find_named(candidate.row.pins, neediest) != nullptr;
  note(found, pinned ? Part::pins_glibc : Part::glibc, needed, host.glibc, neediest);
}

void check_host_torch(const Candidate& candidate, const Host& host, Mismatches& found) {
  if (!host.image_torch) return note(found, Part::no_host_torch);
  const InstalledTorch& torch = *host.image_torch;
  Key hosts = torch.key;
  hosts.python = host.image_python;
  if (is_ngc_release(Version::of(candidate.key().torch)) && !torch.ngc_release.empty())
    hosts.torch = torch.ngc_release;
  Key wanted = candidate.key();
  for (const Pin& pin : candidate.row.pins) wanted.fill_from(pin.key);
  wanted.gpu = {};
  if (const auto part = unfit_part(wanted, hosts)) {
    note(found, Part::torch, hosts.str(),
         fmt::format("{} on Python {}", torch.version, host.image_python.str()));
    found.back().causes = {Mismatch::of_key(*part, wanted, hosts)};
  }
}

void check_torch(const Candidate& candidate, const Host& host, Mismatches& found) {
  const Key& key = candidate.key();
  if (candidate.row.host_torch) {
    check_host_torch(candidate, host, found);
  } else if (key.is_snapshot() && !key.is_nightly() &&
             find_named(candidate.row.pins, "torch") == nullptr) {
    note(found, Part::ngc, key.torch);
  }
}

void check_driver(const Backend& backend, const Host& host, Mismatches& found) {
  if (!backend.is_cuda() || host.wants_cpu || host.gpu.driver_runs(backend.version())) return;
  note(found, Part::driver, describe_driver(minimum_driver(backend.str())), host.gpu.driver,
       backend.describe());
  found.back().version = Version::of(host.gpu.cuda);
}

/// By its binaries, if the lock has read them, and by its key.
std::optional<Cause> kernel_fault_of(const Pin& pin, const LockedRow* locked, const GpuHost& host) {
  const LockedPackage* package =
      locked == nullptr ? nullptr : find_named(locked->packages, pin.name);
  // A lock from before HIP's code was read lists only CUDA's.
  if (package != nullptr && !host.gpus.empty()) {
    const GpuCode code = package->gpu.part_for(host.gpus[0].arch);
    if (auto why = kernel_fault(code, package->ptx_cuda, host)) return why;
  }
  return kernel_fault(pin.key.gpu, "", host);
}

bool is_wanted(const Pin& pin, const LockedRow* locked, const Strings& groups) {
  const LockedPackage* package =
      locked == nullptr ? nullptr : find_named(locked->packages, pin.name);
  if (package != nullptr) return package->is_wanted_with(groups);
  return pin.group.empty() || includes(groups, pin.group);
}

std::optional<Arch> dropped_gpu(const Backend& backend, const GpuHost& host) {
  for (const GpuModel& gpu : host.gpus) {
    if (backend.is_cuda() && cuda_has_dropped(backend.str(), gpu.arch)) return gpu.arch;
  }
  return std::nullopt;
}

void check_gpus(const Candidate& candidate, const Host& host, const FitTerms& terms,
                Mismatches& found) {
  const Strings& unchecked = terms.unchecked;
  const Row& row = candidate.row;
  const Key& key = candidate.key();
  const size_t earlier = found.size();
  for (const Pin& pin : row.pins) {
    if (includes(unchecked, pin.name) || !is_wanted(pin, candidate.locked, terms.groups)) continue;
    if (const auto why = kernel_fault_of(pin, candidate.locked, host.gpu)) {
      note(found, Part::kernels);
      found.back().finding = {pin.name, "", *why};
    }
  }

  const bool official_torch = !row.host_torch && find_named(row.pins, "torch") == nullptr;
  if (official_torch && !key.torch_or_higher && !includes(unchecked, "torch")) {
    const GpuCode code = torch_gpu_code(Version::of(key.torch), key.backend, key.platform);
    if (const auto why = kernel_fault(code, "", host.gpu)) {
      // An override is a simpler way out than another torch.
      const auto* none = std::get_if<cause::NoKernels>(&*why);
      const bool may_pass = none != nullptr && GfxOverride::of(none->gpu);
      note(found, may_pass ? Part::kernels : Part::torch_kernels);
      found.back().finding = {fmt::format("torch {}+{}", key.torch, key.backend.variant()), "",
                              *why};
    } else if (const auto gpu = dropped_gpu(key.backend, host.gpu)) {
      note(found, Part::gpu_dropped, "", gpu->label(), key.backend.describe());
    }
  }

  // The row's own key is worth a word only if no package has said more.
  // It is taken on trust only along with a pin that it stands for.
  const auto is_unchecked = [&](const Pin& pin) {
    return includes(unchecked, pin.name) && !pin.key.gpu.empty();
  };
  if (row.declared && found.size() == earlier && std::ranges::none_of(row.pins, is_unchecked) &&
      kernel_fault(row.key.gpu, "", host.gpu)) {
    note(found, Part::gpu, row.key.gpu.describe());
  }
}

/// False if the row is for another vendor's GPUs, which says all.
bool check_vendor(const Candidate& candidate, const Host& host, Mismatches& found) {
  const Backend& backend = candidate.key().backend;
  const Archs gpus = host.gpu.archs();
  for (const Arch& gpu : gpus) {
    if (backend.is_cpu() || backend.serves(gpu)) continue;
    const bool is_one_vendors = gpus.front().is_of_same_vendor(gpus.back());
    // Under --frozen a row has its locked key, which does not show whether it left CUDA open.
    const Row& row = candidate.row;
    const bool is_frozen = candidate.locked != nullptr && row.key == candidate.locked->key;
    const bool is_open =
        row.key.backend.empty() || (is_frozen && row.pins.empty() && !row.declared);
    const bool may_get_one = !gpu.runs_cuda() && is_one_vendors && is_open && !row.host_torch &&
                             row.key.gpu.empty() && row.alternative.empty();
    note(found, may_get_one ? Part::no_alternative : Part::vendor, backend.describe(), gpu.word());
    return false;
  }
  return true;
}

void check_kind_of_hardware(const Candidate& candidate, const Host& host, Mismatches& found) {
  const Backend& backend = candidate.key().backend;
  if (backend.is_cpu() && !host.gpu.gpus.empty())
    note(found, Part::cpu, shell_quote(candidate.row.name));
  if (backend.is_for_other_gpus() && host.wants_cpu) note(found, Part::vendor, backend.str());
}

/// Whether all that gives it a CUDA is only for groups that are not wanted.
bool goes_without_gpu_code(const Candidate& candidate, const Strings& groups) {
  if (candidate.locked == nullptr || !candidate.row.pins.empty()) return false;
  bool has_some = false;
  for (const LockedPackage& package : candidate.locked->packages) {
    if (package.name != "torch" && !package.needs_driver() && !is_gpu_package(package.name))
      continue;
    if (package.is_wanted_with(groups)) return false;
    has_some = true;
  }
  return has_some;
}

}  // namespace

Mismatches mismatches_of(const Candidate& candidate, const Host& host, const FitTerms& terms) {
  const Row& row = candidate.row;
  Mismatches found = row.problems;
  for (Mismatch& problem : found) problem.had = row.key.str();
  check_runtime(candidate.key(), host, found);
  check_glibc(candidate, host, terms, found);
  check_torch(candidate, host, found);
  if (!goes_without_gpu_code(candidate, terms.groups) && check_vendor(candidate, host, found)) {
    check_driver(candidate.key().backend, host, found);
    check_gpus(candidate, host, terms, found);
  }
  if (!terms.is_named) check_kind_of_hardware(candidate, host, found);
  for (Mismatch& mismatch : found) {
    for (const Pin& pin : row.pins) mismatch.pins.push_back(pin.name);
    mismatch.is_declared = row.declared;
  }
  return found;
}

bool has_topic(const Mismatches& mismatches, Mismatch::Topic topic) {
  return std::ranges::count(mismatches, topic, &Mismatch::topic) > 0;
}

void require_host_torch(const Candidate& candidate, const Host& host) {
  Mismatches found;
  check_torch(candidate, host, found);
  if (found.empty()) return;
  throw Conflict(fmt::format("{} no longer fits: {}", candidate.row.name, found[0].describe()),
                 found[0].fix());
}

}  // namespace provision
