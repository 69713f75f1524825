#include "host/host.h"

#include <sys/utsname.h>

#include "binary/binaries.h"
#include "spec/cuda.h"
#include "spec/key_scanner.h"
#include "spec/tags.h"
#include "spec/torch.h"
#include "util/environ.h"
#include "util/error.h"
#include "util/mapped_file.h"

namespace provision {
namespace {

/// The text of `NAME = '…'` or `NAME: TYPE = '…'`; empty for None.
std::string assigned(const std::string& source, std::string_view name) {
  for (const std::string& line : lines(source)) {
    if (trim(before(before(line, "="), ":")) != name) continue;
    const Strings quoted = split(replace_all(after(line, "="), "\"", "'"), '\'');
    return quoted.size() >= 3 ? quoted[1] : "";
  }
  return "";
}

/// For a torch whose version does not name its variant.
Backend backend_in(const std::string& version_py) {
  const std::string cuda = assigned(version_py, "cuda");
  const std::string hip = assigned(version_py, "hip");
  if (!cuda.empty()) return Backend::cuda(Version::of(cuda).prefix(2).str());
  if (!hip.empty()) return Backend::rocm(Version::of(before(hip, "-")).prefix(2).str());
  return assigned(version_py, "xpu").empty() ? Backend::cpu() : Backend::xpu();
}

std::optional<bool> abi_of(const fs::path& libc10) {
  if (!is_file(libc10)) return std::nullopt;
  constexpr std::string_view constructor = "_ZN3c105ErrorC2ENS_14SourceLocationE";
  std::optional<bool> abi;
  with_mapped_file(libc10, [&](std::string_view bytes) {
    if (const size_t at = bytes.find(constructor); at != std::string_view::npos)
      abi = bytes.substr(at + constructor.size()).starts_with("NSt7__cxx11");
  });
  if (abi) return abi;
  const Binaries binaries = Binaries::read(libc10.parent_path(), {{"libc10.so"}});
  return binaries.cxx11abi();
}

std::string ngc_release_of(const std::string& torch, const Root& root = {}) {
  if (has(torch, ".nv")) return Version::of(after(torch, ".nv")).prefix(2).str();
  return key_of_torch(torch).is_snapshot() ? root.variable("NVIDIA_PYTORCH_VERSION") : "";
}

Json torch_json(const std::optional<InstalledTorch>& torch) {
  if (!torch) return nullptr;
  return {{"version", torch->version},
          {"cuda", text_or_null(torch->key.backend.str())},
          {"cxx11abi", torch->key.cxx11abi ? Json(*torch->key.cxx11abi) : Json()},
          {"location", torch->site.string()}};
}

GpuModel parse_gpu(const std::string& value) {
  if (const auto arch = arch_of_model(value)) return {value, *arch};
  if (const auto arch = Arch::parse_gpu(value)) return {"", *arch};
  Strings models;
  for (const GpuModel& gpu : common_gpus()) models.push_back(lower(replace_all(gpu.name, " ", "")));
  throw Error(
      Code::usage,
      fmt::format("`{}` is not a GPU that provision knows{}", value, did_you_mean(value, models)),
      fmt::format("give a model ({}), an architecture such as sm90, gfx942 or xpu, or none",
                  join(models, ", ")));
}

Json gpu_json(const GpuModel& model) {
  const Arch& arch = model.arch;
  Json gpu{{"name", text_or_null(model.name)},
           {"vendor", arch.vendor_word()},
           {"sm", arch.runs_cuda() ? Json(arch.str()) : Json()},
           {"compute_capability", arch.runs_cuda() ? Json(arch.dotted()) : Json()}};
  if (Backend::needed_by(arch).is_rocm()) gpu["gfx"] = arch.word();
  if (has(arch.str(), ":")) gpu["features"] = after(arch.str(), ":");
  if (model.is_integrated) gpu["integrated"] = true;
  return gpu;
}

std::optional<GpuModel> gpu_from_json(const Json& entry) {
  std::string text = text_of(entry, entry.contains("sm") ? "sm" : "compute_capability");
  if (text_of(entry, "vendor") == Arch::xpu().vendor_word()) text = Arch::xpu().str();
  if (!text_of(entry, "gfx").empty())
    text = fmt::format("{}:{}", text_of(entry, "gfx"), text_of(entry, "features"));
  const auto arch = Arch::parse_gpu(text);
  if (!arch) return std::nullopt;
  return GpuModel{text_of(entry, "name"), *arch, flag_of(entry, "integrated")};
}

}  // namespace

std::optional<InstalledTorch> find_torch(const std::vector<fs::path>& sites, const Root& root) {
  for (const fs::path& site : sites) {
    // Python passes over a folder that it may not list.
    if (!is_allowed(site, Use::read)) continue;
    const std::string source = read_if_present(site / "torch/version.py").value_or("");
    InstalledTorch torch{assigned(source, "__version__"), {}, site};
    torch.ngc_release = ngc_release_of(torch.version, root);
    torch.key = key_of_torch(torch.version);
    if (torch.key.torch.empty()) continue;
    if (torch.key.backend.empty()) torch.key.backend = backend_in(source);
    torch.key.cxx11abi = abi_of(site / "torch/lib/libc10.so");
    if (!torch.key.cxx11abi)
      torch.key.cxx11abi =
          torch_cxx11abi(Version::of(torch.key.torch), torch.key.backend, this_machine());
    return torch;
  }
  return std::nullopt;
}

std::string Host::describe() const {
  Strings parts;
  for (const GpuModel& model : gpu.gpus) add_unique(parts, model.describe());
  if (parts.empty()) parts.emplace_back("no GPU");
  if (!gpu.driver.empty()) parts.push_back("driver " + gpu.driver);
  if (platform != "x86_64") parts.push_back(platform);
  if (!fixed_python.empty() || !pythons.empty())
    parts.push_back("Python " + (fixed_python.empty() ? pythons[0] : fixed_python).str());
  return join(parts, ", ");
}

Json Host::to_json() const {
  Json interpreters = Json::array();
  for (const PythonVersion& version : pythons) interpreters.push_back({{"version", version.str()}});
  return {{"format", 1},
          {"platform", platform},
          {"glibc", text_or_null(glibc)},
          {"driver", text_or_null(gpu.driver)},
          {"cuda", text_or_null(gpu.cuda)},
          {"gpus", each_of(gpu.gpus, gpu_json)},
          {"pythons", interpreters},
          {"torch", torch_json(torch ? torch : image_torch)}};
}

void Host::override_with(const Json& facts, const std::string& file) {
  const auto bad = [&](std::string_view why) {
    return Error(Code::usage, fmt::format("{}: {}", file, why),
                 "write it with `provision probe --json` on that host");
  };
  const Strings fields{"format", "platform", "glibc", "driver", "cuda", "gpus", "pythons", "torch"};
  if (std::ranges::none_of(fields, [&](const std::string& field) { return facts.contains(field); }))
    throw bad("it is not valid JSON, or does not describe a host");
  if (number_of(facts, "format") > 1)
    throw Error(Code::usage, fmt::format("{} was written by a newer provision", file),
                "upgrade provision");
  const auto version = [&](const char* field) {
    std::string text = text_of(facts, field);
    if (!member(facts, field).is_null() && !Version::parse(text))
      throw bad(fmt::format("`{}` must be a version in quotes", field));
    return text;
  };
  if (facts.contains("platform")) platform = normalize_platform(text_of(facts, "platform"));
  if (platform.empty()) throw bad("`platform` must be x86_64 or aarch64");
  if (facts.contains("glibc")) glibc = version("glibc");
  gpu = {{}, version("driver"), version("cuda")};
  if (gpu.cuda.empty()) gpu.cuda = cuda_of_driver(gpu.driver);
  if (!member(facts, "gpus").is_array() && !member(facts, "gpus").is_null())
    throw bad("`gpus` must be a list");
  for (const Json& entry : member(facts, "gpus")) {
    const auto model = gpu_from_json(entry);
    if (!model) throw bad(R"(each GPU needs `sm`, such as "90", or `gfx`, such as "gfx942")");
    gpu.gpus.push_back(*model);
  }
  if (facts.contains("pythons")) pythons.clear();
  for (const Json& entry : member(facts, "pythons")) {
    pythons.push_back(PythonVersion::of(text_of(entry, "version")));
    if (pythons.back().empty()) throw bad("each Python needs a `version`");
  }
  if (const Json& stated = member(facts, "torch"); stated.is_object() && !torch && !image_torch) {
    const std::string version = text_of(stated, "version");
    torch = InstalledTorch{version, key_of_torch(version), {}, ngc_release_of(version)};
    torch->key.backend = Backend::parse(text_of(stated, "cuda")).value_or(Backend());
    if (member(stated, "cxx11abi").is_boolean()) torch->key.cxx11abi = flag_of(stated, "cxx11abi");
    image_torch = torch;
    if (!pythons.empty()) image_python = pythons[0];
  }
}

void Host::override_gpus(const Strings& values) {
  gpu.gpus.clear();
  gpu.obstacle.reset();
  for (const std::string& value : words(join(values, ","), ",")) {
    if (lower(value) == "none") {
      wants_cpu = true;
    } else {
      gpu.gpus.push_back(parse_gpu(trim(value)));
    }
  }
  if (wants_cpu && !gpu.gpus.empty())
    throw Error(Code::usage, "--gpu none cannot go with another --gpu", "give one or the other");
}

void Host::override_driver(const std::string& version) {
  if (Version::of(version).part(0) < 100) {
    throw Error(Code::usage, fmt::format("`{}` is not a driver version", version),
                "give the driver's own version, such as 580.65, not CUDA's");
  }
  gpu.driver = version;
  gpu.cuda = cuda_of_driver(version);
}

std::string this_machine() {
  utsname system{};
  uname(&system);
  return system.machine;
}

}  // namespace provision
