#include "host/sysfs_probe.h"

#include <unistd.h>

#include "host/visible_gpus.h"
#include "spec/rocm.h"
#include "spec/torch.h"
#include "util/error.h"
#include "util/files.h"

namespace provision {
namespace {

constexpr uint64_t nvidia_id = 0x10de;
constexpr uint64_t amd_id = 0x1002;
constexpr uint64_t intel_id = 0x8086;
constexpr uint64_t sramecc_bit = 1U << 26U;

enum class Access { granted, missing, denied };

/// Opening /dev/kfd registers a process with the driver, so this only asks. That takes in both a
/// container's rules for devices, which give EPERM, and the file's mode.
Access access_to(const fs::path& device) {
  const int refusal = refusal_of_use(device, Use::write);
  if (refusal == 0) return Access::granted;
  return refusal == EACCES ? Access::denied : Access::missing;
}

/// Empty if it is absent or closed. The kernel lets a container open the properties of a GPU that
/// it was not given, and refuses only the reading.
std::string read_attribute(const fs::path& file) {
  if (!is_allowed(file, Use::read)) return "";
  constexpr size_t page = 4096;
  std::string text(page, '\0');
  const File opened = File::open_read(file);
  const ssize_t length = read(opened.fd(), text.data(), text.size());
  if (length < 0 && errno != EPERM) throw system_failure("read", file.string(), errno);
  return text.substr(0, std::max<ssize_t>(length, 0));
}

/// Of a file such as a PCI device's `vendor`; zero if there is none.
uint64_t hex_in(const fs::path& file) {
  return to_number(after(trim(read_attribute(file)), "0x"), 16).value_or(0);
}

Error unusable_amd_driver(const std::string& why, const std::string& fix) {
  return {Code::failure, fmt::format("cannot tell which AMD GPU this host has: {}", why),
          fix + ", or describe the host with --gpu MODEL (or --gpu none)"};
}

/// A GPU in the topology of AMD's driver.
struct KfdNode {
  uint64_t number = 0;
  /// Its target, whatever a variable says.
  std::optional<Arch> own;
  ListedGpu listed;
  /// Such as "/dev/dri/renderD128"; empty if it names none.
  std::string render_device;
};

std::map<std::string, uint64_t> properties_in(const fs::path& node) {
  std::map<std::string, uint64_t> properties;
  for (const std::string& line : lines(read_attribute(node / "properties")))
    properties[before(line, " ")] = to_number(trim(after(line, " "))).value_or(0);
  return properties;
}

/// The name of the variable that overrides a node's target; empty if none does.
std::string overriding_variable(uint64_t node, const Variables& variables) {
  const std::string for_all = "HSA_OVERRIDE_GFX_VERSION";
  for (const std::string& name : {fmt::format("{}_{}", for_all, node), for_all}) {
    if (variables.contains(name)) return name;
  }
  return "";
}

void check_override(const KfdNode& node, const Variables& variables, Reporter& reporter) {
  const std::string name = overriding_variable(node.number, variables);
  if (name.empty()) return;
  const auto seen = gfx_of_override(variables.at(name));
  if (!seen)
    throw unusable_amd_driver(
        fmt::format("{} is `{}`, which ROCm refuses", name, variables.at(name)),
        "set it to a version such as 10.3.0, unset it");
  if (!node.own || is_of_same_generation(*node.own, *seen)) return;
  reporter.warn(fmt::format(
      "{} makes a {} pass for {}, whose code is unlikely to run on it; to override only some GPUs, "
      "put the number of each one's node after the name, which is {} for this one",
      name, node.own->word(), seen->word(), node.number));
}

std::optional<KfdNode> read_node(uint64_t number, const fs::path& folder,
                                 const Variables& variables) {
  std::map<std::string, uint64_t> properties = properties_in(folder);
  const auto own = gfx_of_version(properties["gfx_target_version"]);
  if (properties["simd_count"] == 0 || properties["vendor_id"] != amd_id) return std::nullopt;
  const std::string overrider = overriding_variable(number, variables);
  const auto seen = overrider.empty() ? std::nullopt : gfx_of_override(variables.at(overrider));
  if (!own && !seen) return std::nullopt;

  const auto is = [&](const char* name, const char* value) {
    return variables.contains(name) && variables.at(name) == value;
  };
  const bool sramecc =
      (properties["capability"] & sramecc_bit) != 0 && !is("HSA_ENABLE_SRAMECC", "0");
  KfdNode node{number, own};
  GpuModel& model = node.listed.model;
  model.arch = with_features(seen ? *seen : *own, sramecc, is("HSA_XNACK", "1"));
  model.is_integrated = own && is_integrated(*own);
  node.listed.uuid = fmt::format("GPU-{:016x}", properties["unique_id"]);
  if (const uint64_t minor = properties["drm_render_minor"]; minor != 0) {
    const std::string name = fmt::format("renderD{}", minor);
    node.render_device = "/dev/dri/" + name;
    // Only server cards have the file.
    model.name = trim(read_attribute(fs::path("/sys/class/drm") / name / "device/product_name"));
  }
  return node;
}

std::vector<KfdNode> read_nodes(const Variables& variables) {
  const fs::path folder = "/sys/class/kfd/kfd/topology/nodes";
  std::vector<KfdNode> nodes;
  if (!is_allowed(folder, Use::read)) {
    if (access_to("/dev/kfd") == Access::missing) return nodes;
    throw unusable_amd_driver("/dev/kfd exists, and /sys/class/kfd cannot be read", "mount /sys");
  }
  for (const std::string& name : list_folder(folder)) {
    const auto number = to_number(name);
    if (auto node = number ? read_node(*number, folder / name, variables) : std::nullopt)
      nodes.push_back(std::move(*node));
  }
  std::ranges::sort(nodes, {}, &KfdNode::number);
  return nodes;
}

/// HIP numbers what ROCR has left, and reads CUDA's variable for want of its own.
std::vector<GpuModel> left_by_variables(std::vector<ListedGpu> gpus, const Variables& variables) {
  const char* hips =
      variables.contains("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES";
  for (const char* name : {"ROCR_VISIBLE_DEVICES", hips}) {
    if (variables.contains(name)) gpus = visible_gpus(gpus, variables.at(name));
  }
  return each_of(gpus, &ListedGpu::model);
}

bool is_usable_card(const GpuModel& gpu) {
  return !gpu.is_integrated && !is_before_rocm(gpu.arch);
}

std::vector<GpuModel> those_that_count(const std::vector<GpuModel>& gpus) {
  if (std::ranges::any_of(gpus, is_usable_card)) return those(gpus, is_usable_card);
  return those(gpus, [](const GpuModel& gpu) { return some_rocm_torch_serves(gpu.arch); });
}

/// Alchemist with Flex, Battlemage, and Ponte Vecchio.
bool is_intel_card(uint64_t id) {
  return (id >= 0x5690 && id <= 0x56c2) || (id >= 0xe200 && id <= 0xe2ff) ||
         (id >= 0x0bd0 && id <= 0x0bdb) || id == 0x0b69 || id == 0x0b6e;
}

}  // namespace

GpuHost probe_amd_gpus(const Variables& variables, Reporter& reporter) {
  const std::vector<KfdNode> nodes = read_nodes(variables);
  if (nodes.empty()) return {};
  const Access kfd = access_to("/dev/kfd");
  std::vector<ListedGpu> given;
  std::optional<GpuObstacle> denied;
  std::optional<GpuObstacle> missing;
  for (const KfdNode& node : nodes) {
    const GpuModel& gpu = node.listed.model;
    const Access render =
        node.render_device.empty() ? Access::granted : access_to(node.render_device);
    const auto obstacle = [&](Access access) {
      return GpuObstacle{gpu, kfd == access ? "/dev/kfd" : node.render_device,
                         access == Access::denied};
    };
    if (kfd == Access::missing || render == Access::missing) {
      if (!missing && is_usable_card(gpu)) missing = obstacle(Access::missing);
    } else if (kfd == Access::granted && render == Access::granted) {
      given.push_back(node.listed);
    } else if (is_usable_card(gpu)) {
      // The right packages are the same once the user has joined the device's group.
      given.push_back(node.listed);
      if (!denied) denied = obstacle(Access::denied);
    }
  }
  GpuHost host{those_that_count(left_by_variables(given, variables))};
  for (const KfdNode& node : nodes) {
    if (includes(host.gpus, node.listed.model)) check_override(node, variables, reporter);
  }
  if (given.empty()) host.obstacle = missing;
  if (!host.gpus.empty()) host.obstacle = denied;
  return host;
}

GpuHost probe_intel_gpus() {
  const fs::path folder = "/sys/class/drm";
  GpuHost host;
  if (!is_allowed(folder, Use::read)) return host;
  for (const std::string& name : list_folder(folder)) {
    const fs::path device = folder / name / "device";
    if (!name.starts_with("renderD") || hex_in(device / "vendor") != intel_id ||
        !is_intel_card(hex_in(device / "device")))
      continue;
    const GpuModel gpu{"Intel GPU", Arch::xpu()};
    const Access access = access_to("/dev/dri/" + name);
    if (access != Access::missing) host.gpus.push_back(gpu);
    if (access == Access::denied) host.obstacle = {gpu, "/dev/dri/" + name, true};
  }
  return host;
}

bool has_nvidia_card() {
  constexpr uint64_t display_class = 0x03;
  const fs::path folder = "/sys/bus/pci/devices";
  if (!is_allowed(folder, Use::read)) return false;
  return std::ranges::any_of(list_folder(folder), [&](const std::string& name) {
    return hex_in(folder / name / "vendor") == nvidia_id &&
           hex_in(folder / name / "class") >> 16U == display_class;
  });
}

}  // namespace provision
