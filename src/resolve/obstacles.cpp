#include "resolve/obstacles.h"

#include "binary/finding_text.h"
#include "binary/gpu_check.h"
#include "spec/cuda.h"
#include "spec/fit.h"
#include "spec/torch.h"
#include "util/environ.h"

namespace provision {
namespace {

/// What follows the advice to pin other builds.
std::string how_to_pin(const Row& row) {
  Strings names;
  for (const Pin& pin : row.pins) names.push_back(pin.name);
  if (names.empty()) return "";
  if (row.declared) return " (declare a row for them, and run `provision upgrade`)";
  return fmt::format(" (`provision add --prebuilt {}` looks for them)", join(names, " "));
}

void check_target(const Candidate& candidate, const Host& host, Obstacles& found) {
  const Key& key = candidate.key();
  if (key.platform != host.platform) {
    found.push_back({Obstacle::Kind::platform, fmt::format("it is for {}", key.platform),
                     fmt::format("pin builds for {0}{1}, or add \"{0}\" to `platforms`",
                                 host.platform, how_to_pin(candidate.row))});
  }
  if (!host.fixed_python.empty() && key.python != host.fixed_python) {
    found.push_back(
        {Obstacle::Kind::python, fmt::format("it is for Python {}", key.python.str()),
         fmt::format("install into a new environment with --env DIR, or pin builds for Python {}{}",
                     host.fixed_python.str(), how_to_pin(candidate.row))});
  }
}

void check_glibc(const Candidate& candidate, const Host& host, const Strings& unchecked,
                 Obstacles& found) {
  std::string neediest;
  std::string needed;
  const auto note = [&](const std::string& package, const std::string& glibc) {
    if (includes(unchecked, package) || Version::of(glibc) <= Version::of(needed)) return;
    neediest = package;
    needed = glibc;
  };
  for (const Pin& pin : candidate.row.pins) note(pin.name, pin.tags.glibc());
  if (candidate.locked != nullptr) {
    for (const LockedPackage& package : candidate.locked->packages) {
      if (package.is_wanted_with(host.groups)) note(package.name, package.glibc_floor());
    }
  }
  if (host.glibc.empty() || Version::of(needed) <= Version::of(host.glibc)) return;
  const bool pinned = find_named(candidate.row.pins, neediest) != nullptr;
  found.push_back(
      {Obstacle::Kind::glibc,
       fmt::format("{0} needs glibc {1} (GLIBC_{1}), and this host has {2}", neediest, needed,
                   host.glibc),
       pinned ? "use a newer base image, or pin a build made on an older one"
              : fmt::format("use a newer base image, or set glibc = \"{}\" in the manifest",
                            host.glibc)});
}

/// The key of the host's torch, in the terms of the row's.
Key key_of_host_torch(const Host& host, const Key& row) {
  Key key = host.image_torch->key;
  key.python = host.image_python;
  if (!is_ngc_release(Version::of(row.torch))) return key;
  // Wheels name NGC's torch by the container's release.
  const std::string in_version = after(host.image_torch->version, ".nv");
  const std::string release = in_version.empty() ? variable("NVIDIA_PYTORCH_VERSION")
                                                 : Version::of(in_version).prefix(2).str();
  if (!release.empty()) key.torch = release;
  return key;
}

void check_host_torch(const Candidate& candidate, const Host& host, Obstacles& found) {
  if (!host.image_torch) {
    found.push_back({Obstacle::Kind::torch, "it keeps the host's torch, and no Python here has one",
                     "install torch in the image, name its Python with --python, or add a row "
                     "without torch = \"host\""});
    return;
  }
  const Key hosts = key_of_host_torch(host, candidate.key());
  Key wanted = candidate.key();
  for (const Pin& pin : candidate.row.pins) wanted.fill_from(pin.key);
  wanted.gpu = {};
  if (const auto why = misfit(wanted, hosts)) {
    found.push_back(
        {Obstacle::Kind::torch,
         fmt::format("it {}, and the host has torch {} on Python {}", describe(*why, wanted, hosts),
                     host.image_torch->version, host.image_python.str()),
         fmt::format("pin builds for {}, and state that in the row's key", hosts.str())});
  }
}

void check_torch(const Candidate& candidate, const Host& host, Obstacles& found) {
  const Key& key = candidate.key();
  if (candidate.row.host_torch) {
    check_host_torch(candidate, host, found);
  } else if (key.is_snapshot() && !key.is_nightly() &&
             find_named(candidate.row.pins, "torch") == nullptr) {
    found.push_back({Obstacle::Kind::torch,
                     fmt::format("torch {} is an NGC snapshot, which no index has", key.torch),
                     "in that container, declare a row with torch = \"host\""});
  }
}

void check_driver(const Candidate& candidate, const Host& host, Obstacles& found) {
  const Key& key = candidate.key();
  if (!key.backend.is_cuda() || host.wants_cpu || host.gpu.cuda.empty()) return;
  // A driver runs every release of its CUDA major.
  if (key.backend.version().part(0) <= Version::of(host.gpu.cuda).part(0)) return;
  found.push_back(
      {Obstacle::Kind::driver,
       fmt::format("{} needs {}, and driver {} supports up to CUDA {}", key.backend.describe(),
                   describe_driver(minimum_driver(key.backend.str())), host.gpu.driver,
                   host.gpu.cuda),
       fmt::format("update the NVIDIA driver, or pin builds for CUDA {}{}",
                   before(host.gpu.cuda, "."), how_to_pin(candidate.row))});
}

/// By its binaries, if the lock has read them, and by its key.
std::optional<Cause> gpu_misfit_of(const Pin& pin, const LockedRow* locked, const GpuHost& host) {
  const LockedPackage* package =
      locked == nullptr ? nullptr : find_named(locked->packages, pin.name);
  if (package != nullptr) {
    if (auto why = gpu_misfit(package->gpu, package->ptx_cuda, host)) return why;
  }
  return gpu_misfit(pin.key.gpu, "", host);
}

std::optional<int> dropped_gpu(const Backend& backend, const GpuHost& host) {
  for (const GpuModel& gpu : host.gpus) {
    if (backend.is_cuda() && cuda_has_dropped(backend.str(), gpu.capability)) return gpu.capability;
  }
  return std::nullopt;
}

void check_gpus(const Candidate& candidate, const Host& host, const Strings& unchecked,
                Obstacles& found) {
  const Row& row = candidate.row;
  const Key& key = candidate.key();
  const size_t earlier = found.size();
  for (const Pin& pin : row.pins) {
    if (includes(unchecked, pin.name)) continue;
    if (const auto why = gpu_misfit_of(pin, candidate.locked, host.gpu)) {
      const Finding finding{pin.name, "", *why};
      found.push_back({Obstacle::Kind::gpu, message_of(finding), fix_of(finding)});
    }
  }

  const bool official_torch = !row.host_torch && find_named(row.pins, "torch") == nullptr;
  if (official_torch && !key.torch_or_higher && !includes(unchecked, "torch")) {
    const GpuCode code = torch_gpu_code(Version::of(key.torch), key.backend, key.platform);
    if (const auto why = gpu_misfit(code, "", host.gpu)) {
      const std::string build = fmt::format("torch {}+{}", key.torch, key.backend.variant());
      found.push_back({Obstacle::Kind::gpu, message_of({build, "", *why}),
                       "pin builds for a torch and CUDA that support this GPU" + how_to_pin(row)});
    } else if (const auto gpu = dropped_gpu(key.backend, host.gpu)) {
      found.push_back({Obstacle::Kind::gpu,
                       fmt::format("{} does not support sm_{}", key.backend.describe(), *gpu),
                       "pin builds for a torch and CUDA that support this GPU" + how_to_pin(row)});
    }
  }

  // The row's own key is worth a word only if no package has said more.
  // It is taken on trust only along with a pin that it stands for.
  const auto is_unchecked = [&](const Pin& pin) {
    return includes(unchecked, pin.name) && !pin.key.gpu.empty();
  };
  if (row.declared && found.size() == earlier && std::ranges::none_of(row.pins, is_unchecked) &&
      gpu_misfit(row.key.gpu, "", host.gpu)) {
    found.push_back({Obstacle::Kind::gpu,
                     fmt::format("it is declared for {}", row.key.gpu.describe()),
                     "declare a row for this GPU"});
  }
}

}  // namespace

const char* Obstacle::field() const {
  switch (kind) {
    case Kind::build:
      return "build";
    case Kind::platform:
      return "platform";
    case Kind::python:
      return "python";
    case Kind::glibc:
      return "glibc";
    case Kind::torch:
      return "torch";
    case Kind::driver:
      return "driver";
    case Kind::binaries:
      return "binaries";
    case Kind::gpu:
      break;
  }
  return "gpu";
}

Obstacles hard_obstacles(const Candidate& candidate, const Host& host, const Strings& unchecked) {
  Obstacles found;
  for (const RowProblem& problem : candidate.row.problems) {
    found.push_back(
        {Obstacle::Kind::build, problem.describe(),
         fmt::format("pin a build for {0} with `provision add --prebuilt {1}`, make one with "
                     "`provision build {1}`, or mark it `optional`",
                     candidate.row.key.str(), problem.package)});
  }
  check_target(candidate, host, found);
  check_glibc(candidate, host, unchecked, found);
  check_torch(candidate, host, found);
  const LockedPackage* torch =
      candidate.locked == nullptr ? nullptr : find_named(candidate.locked->packages, "torch");
  if (torch != nullptr && !torch->is_wanted_with(host.groups) && candidate.row.pins.empty())
    return found;
  check_driver(candidate, host, found);
  check_gpus(candidate, host, unchecked, found);
  return found;
}

Obstacles obstacles(const Candidate& candidate, const Host& host, const Strings& unchecked) {
  Obstacles found = hard_obstacles(candidate, host, unchecked);
  const Backend& backend = candidate.key().backend;
  const bool has_gpu = !host.gpu.gpus.empty();
  if (backend.is_cpu() && has_gpu) {
    found.push_back({Obstacle::Kind::gpu, "it is a CPU row, and this host has a GPU",
                     fmt::format("pin CUDA builds, or ask for it with --row {}",
                                 shell_quote(candidate.row.name))});
  }
  // Other vendors' GPUs are not probed, so a host that shows none may have one.
  if (backend.excludes_cuda() && !backend.is_cpu() && (has_gpu || host.wants_cpu))
    found.push_back({Obstacle::Kind::gpu, fmt::format("it is for {}", backend.str()),
                     "pin builds for this hardware" + how_to_pin(candidate.row)});
  return found;
}

void require_host_torch(const Candidate& candidate, const Host& host) {
  Obstacles found;
  check_torch(candidate, host, found);
  if (!found.empty())
    throw Error(Code::incompatible,
                fmt::format("{} no longer fits: {}", candidate.row.name, found[0].text),
                found[0].fix);
}

}  // namespace provision
