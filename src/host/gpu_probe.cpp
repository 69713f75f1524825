#include "host/gpu_probe.h"

#include <sys/utsname.h>

#include "binary/ld_cache.h"
#include "embedded/ask_driver.py.h"
#include "host/sysfs_probe.h"
#include "host/visible_gpus.h"
#include "spec/cuda.h"
#include "util/cursor.h"
#include "util/error.h"
#include "util/hash.h"
#include "util/json.h"
#include "util/process.h"

namespace provision {
namespace {

/// Without persistence mode, each start of the driver's tools sets up every GPU anew.
constexpr std::chrono::seconds patience(180);

Error silent_driver(std::string_view part) {
  return {Code::failure, fmt::format("{} did not answer in {} seconds", part, patience.count()),
          "with many GPUs, turn persistence mode on with `nvidia-smi -pm 1`; else restart the "
          "machine, or describe the host with --gpu MODEL and --driver"};
}

Error broken_driver(const std::string& why) {
  return {Code::failure, fmt::format("an NVIDIA driver is installed but does not work: {}", why),
          "repair the driver or restart the machine or container; to go on regardless, describe "
          "the host with --gpu MODEL (or --gpu none) and --driver"};
}

const char* meaning_of(uint64_t status) {
  switch (status) {
    case 802:
      return " (the system is not ready, as when nvidia-fabricmanager is not running)";
    case 803:
      return " (libcuda and the kernel module are of different drivers)";
    case 804:
      return " (this GPU cannot use a cuda-compat libcuda; take its folder off LD_LIBRARY_PATH and "
             "ld.so.conf)";
    default:
      return "";
  }
}

std::optional<GpuHost> ask_libcuda(const std::function<fs::path()>& python) {
  constexpr int stub_library = 34;
  constexpr int no_device = 100;
  utsname system{};
  uname(&system);
  if (!SearchPaths::of_this_machine(system.machine).has_library("libcuda.so.1"))
    return std::nullopt;
  const fs::path executable = python();
  if (executable.empty()) return std::nullopt;
  const Outcome outcome = run(
      {.arguments = {executable, "-I", "-S", "-c", embedded::ask_driver_py}, .timeout = patience});
  if (outcome.timed_out) throw silent_driver("libcuda");
  const Json answer = parse_json(outcome.out);
  const uint64_t status = number_of(answer, "status");
  if (answer.is_null() || status == stub_library) return std::nullopt;
  if (status != 0 && status != no_device)
    throw broken_driver(fmt::format("cuInit failed with error {}{}", status, meaning_of(status)));
  const uint64_t version = number_of(answer, "version");
  GpuHost host{.cuda = fmt::format("{}.{}", version / 1000, version % 1000 / 10)};
  for (const Json& gpu : member(answer, "gpus"))
    host.gpus.push_back({text_of(gpu, "name"), {static_cast<int>(number_of(gpu, "capability"))}});
  return host;
}

class NvidiaSmi {
 public:
  NvidiaSmi(fs::path program, Reporter& reporter)
      : program_(std::move(program)), reporter_(reporter) {}

  Outcome ask(Strings arguments) const {
    arguments.insert(arguments.begin(), program_);
    return run({.arguments = arguments, .timeout = patience});
  }

  /// Nothing if it knows none of the ways to ask.
  std::optional<std::vector<ListedGpu>> list(std::string& driver) const {
    // Old drivers lack `compute_cap`, and from 610 on `driver_version` is giving way.
    for (const std::string fields :
         {"compute_cap,driver_version", "driver_version", "compute_cap,kmd_version"}) {
      const Outcome outcome =
          ask({"--query-gpu=index,uuid,name," + fields, "--format=csv,noheader,nounits"});
      if (!has(outcome.out + outcome.err, "not a valid field"))
        return read_list(outcome, has(fields, "compute_cap"), driver);
    }
    return std::nullopt;
  }

  void add_instances(std::vector<ListedGpu>& gpus) const {
    size_t parent = 0;
    for (const std::string& line : lines(ask({"-L"}).out)) {
      if (line.starts_with("GPU ")) parent = to_number(before(line.substr(4), ":")).value_or(0);
      if (trim(line).starts_with("MIG") && parent < gpus.size())
        gpus[parent].instances.push_back(before(after(line, "UUID: "), ")"));
    }
  }

  /// The banner asks the libcuda in use, so it also knows of a compatibility package.
  std::string cuda() const {
    const std::string banner = replace_all(ask({}).out, "CUDA UMD Version", "CUDA Version");
    return Cursor{trim(after(after(banner, "CUDA Version"), ":"))}.take_dotted();
  }

 private:
  std::vector<ListedGpu> read_list(const Outcome& outcome, bool has_capability,
                                   std::string& driver) const {
    if (outcome.timed_out) throw silent_driver("nvidia-smi");
    std::vector<ListedGpu> gpus;
    for (const std::string& line : lines(outcome.out)) {
      Strings cells = split(line, ',');
      for (std::string& cell : cells) cell = trim(cell);
      if (cells.size() < (has_capability ? 5 : 4) || !all_digits(cells[0])) continue;
      driver = Cursor{cells[has_capability ? 4 : 3]}.take_dotted();
      const auto arch = has_capability ? Arch::parse(cells[3]) : std::nullopt;
      gpus.push_back(
          {{cells[2], arch ? *arch : arch_of_model(cells[2]).value_or(Arch{})}, cells[1]});
    }
    if (gpus.empty() && !has(outcome.out + outcome.err, "No devices were found"))
      throw broken_driver(
          fmt::format("nvidia-smi says: {}", before(trim(outcome.out + outcome.err), "\n")));
    // Some statuses are only warnings, such as 14 for a corrupt infoROM. libcuda has the last word.
    if (!gpus.empty() && !outcome.ok())
      reporter_.warn(fmt::format(
          "nvidia-smi lists the GPUs, and ends with status {}; run it to see why", outcome.status));
    return gpus;
  }

  fs::path program_;
  Reporter& reporter_;
};

/// nvidia-smi answers even where the libcuda in use cannot start. Starting it takes up to seconds,
/// so a success holds until the next boot, or until another libcuda would be found.
void require_libcuda_starts(const GpuHost& host, const std::function<fs::path()>& python,
                            const Cache& cache) {
  const std::string id =
      sha256_of(fmt::format("{} {} {} {} {}", boot_id(), host.driver, host.cuda,
                            variable("LD_LIBRARY_PATH"), change_mark("/etc/ld.so.cache")));
  if (cache.recall("driver", id)) return;
  if (ask_libcuda(python)) cache.remember("driver", id, "starts");
}

std::optional<GpuHost> ask_nvidia_smi(const NvidiaSmi& smi, const std::function<fs::path()>& python,
                                      const Cache& cache, Reporter& reporter) {
  GpuHost host;
  auto listed = smi.list(host.driver);
  if (!listed) return std::nullopt;
  std::vector<ListedGpu>& all = *listed;
  if (all.empty()) {
    reporter.warn(
        "nvidia-smi finds no devices, as in a job that was given no GPU; if this machine should "
        "have one, repair the driver or restart it");
    return GpuHost{};
  }
  host.cuda = smi.cuda();
  const Variables variables = all_variables();
  const auto setting = variables.find("CUDA_VISIBLE_DEVICES");
  if (setting == variables.end()) {
    for (const ListedGpu& gpu : all) host.gpus.push_back(gpu.model);
  } else {
    if (has(setting->second, "MIG-")) smi.add_instances(all);
    host.gpus = each_of(visible_gpus(all, setting->second), &ListedGpu::model);
  }
  // CUDA numbers unlike GPUs fastest first, and nvidia-smi by bus, so only libcuda can tell.
  const bool mixed = std::ranges::any_of(
      all, [&](const ListedGpu& gpu) { return gpu.model.arch != all[0].model.arch; });
  const bool unknown =
      std::ranges::any_of(host.gpus, [](const GpuModel& gpu) { return gpu.arch == Arch{}; });
  if (unknown || host.cuda.empty() || (mixed && setting != variables.end())) {
    if (const auto direct = ask_libcuda(python))
      return GpuHost{direct->gpus, host.driver, direct->cuda};
  }
  if (unknown)
    throw Error(Code::failure,
                fmt::format("cannot tell the compute capability of {}", host.gpus[0].name),
                "give it with --gpu smNN");
  if (!host.gpus.empty()) require_libcuda_starts(host, python, cache);
  // Jetson numbers its drivers differently.
  if (host.cuda.empty() &&
      std::ranges::none_of(all, [](const ListedGpu& gpu) { return has(gpu.model.name, "nvgpu"); }))
    host.cuda = cuda_of_driver(host.driver);
  return host;
}

GpuHost probe_nvidia_gpus(const std::function<fs::path()>& python, const Cache& cache,
                          Reporter& reporter) {
  fs::path program = find_program("nvidia-smi");
  if (program.empty()) program = find_program("/usr/lib/wsl/lib/nvidia-smi");
  if (!program.empty()) {
    if (auto host = ask_nvidia_smi(NvidiaSmi(program, reporter), python, cache, reporter))
      return *host;
  }
  if (auto host = ask_libcuda(python)) {
    host->driver = driver_in_proc(read_if_allowed("/proc/driver/nvidia/version").value_or(""));
    return *host;
  }
  if (!program.empty())
    throw broken_driver("nvidia-smi knows none of the usual queries, and libcuda cannot be used");
  // A container with no GPU still sees the host's kernel module, but not its device.
  if (path_exists("/dev/nvidiactl") || path_exists("/etc/nv_tegra_release"))
    throw broken_driver("its device exists, but neither nvidia-smi nor libcuda can be used");
  return {};
}

/// An Intel card goes before an integrated GPU of AMD's.
GpuHost probe_other_gpus(Reporter& reporter) {
  GpuHost amd = probe_amd_gpus(all_variables(), reporter);
  if (!amd.gpus.empty() && !amd.gpus[0].is_integrated) return amd;
  GpuHost intel = probe_intel_gpus();
  return intel.gpus.empty() ? amd : intel;
}

}  // namespace

std::string driver_in_proc(std::string_view text) {
  for (const std::string& word : words(before(text, "\n"))) {
    if (has(word, ".") && Cursor{word}.take_dotted() == word) return word;
  }
  return "";
}

GpuHost probe_gpus(const std::function<fs::path()>& python, const Cache& cache,
                   Reporter& reporter) {
  GpuHost nvidia;
  try {
    nvidia = probe_nvidia_gpus(python, cache, reporter);
  } catch (const Error& error) {
    // NVIDIA's tools are often left on machines, and in images, that have no use for them.
    if (error.code() != Code::failure || has_nvidia_card()) throw;
    GpuHost others = probe_other_gpus(reporter);
    if (others.gpus.empty() || others.gpus[0].is_integrated) throw;
    return others;
  }
  if (!nvidia.gpus.empty() || !nvidia.driver.empty()) return nvidia;
  GpuHost others = probe_other_gpus(reporter);
  if (others.gpus.empty() && !others.obstacle) return nvidia;
  const bool is_bystander =
      (others.gpus.empty() || others.gpus[0].is_integrated) && has_nvidia_card();
  return is_bystander ? nvidia : others;
}

}  // namespace provision
