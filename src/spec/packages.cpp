#include "spec/packages.h"

#include <fmt/format.h>

#include <array>

#include "spec/rocm.h"
#include "util/cursor.h"

namespace provision {

std::string cuda_major_in_name(std::string_view name) {
  for (const std::string& part : split(name, '-')) {
    Cursor cursor{part};
    if (cursor.accept_any({"cuda", "cu"}).empty()) continue;
    const std::string digits = cursor.take_while(is_digit);
    if (digits.size() == 2) return digits;
  }
  return "";
}

bool is_cuda_binding(std::string_view name) {
  return name.starts_with("cuda-");
}

bool states_cuda_release(std::string_view name) {
  return name == "cuda-toolkit" || name.starts_with("nvidia-cuda-runtime");
}

bool has_version_of_cuda(std::string_view name) {
  static const Strings names = words(
      "cuda-toolkit cuda-python cuda-bindings nvidia-cuda-runtime nvidia-cuda-nvrtc "
      "nvidia-cuda-cupti nvidia-cublas nvidia-nvjitlink");
  return includes(names, name);
}

bool needs_no_driver(std::string_view name) {
  return starts_with_any(name,
                         "cuda-toolkit nvidia-nccl nvidia-cuda-nvcc nvidia-cuda-cccl "
                         "nvidia-cuda-nvrtc nvidia-nvjitlink nvidia-nvtx");
}

bool is_same_for_each_cuda(std::string_view name) {
  return starts_with_any(name,
                         "nvidia-cudnn-cu nvidia-nccl-cu nvidia-nvshmem-cu nvidia-cusparselt-cu");
}

std::string without_cuda_major(std::string_view name) {
  const auto is_plain = [](const std::string& part) { return cuda_major_in_name(part).empty(); };
  return join(those(split(name, '-'), is_plain), "-");
}

Strings suppliers_of(std::string_view soname, const std::string& major) {
  static const std::map<std::string, std::string> stems{
      {"libcudart", "cuda-runtime"}, {"libnvrtc", "cuda-nvrtc"},  {"libcublas", "cublas"},
      {"libcublasLt", "cublas"},     {"libcudnn", "cudnn"},       {"libcufft", "cufft"},
      {"libcurand", "curand"},       {"libcusolver", "cusolver"}, {"libcusparse", "cusparse"},
      {"libnvJitLink", "nvjitlink"}};
  const auto found = stems.find(before(soname, ".so"));
  if (found == stems.end() || major.empty()) return {};
  const std::string plain = "nvidia-" + found->second;
  const std::string named = fmt::format("{}-cu{}", plain, major);
  const std::string name =
      Version::of(major).part(0) < 13 || is_same_for_each_cuda(named) ? named : plain;
  // Each has the major version of its library.
  return {name, fmt::format("{}=={}.*", name, before(after(soname, ".so."), "."))};
}

std::string supplier_of_header(std::string_view header, const std::string& major) {
  const std::string stem = before(before(header, "."), "_");
  const Strings suppliers = suppliers_of(fmt::format("lib{}.so", stem), major);
  return suppliers.empty() ? "" : suppliers[0];
}

bool is_torch_companion(std::string_view name) {
  return name == "torchvision" || name == "torchaudio";
}

bool is_triton(std::string_view name) {
  return name == plain_triton || name == "triton-rocm" || name == "triton-xpu" ||
         name.starts_with("pytorch-triton");
}

bool comes_with_torch(std::string_view name) {
  return name == "torch" || is_cuda_package(name) || is_rocm_package(name) || has(name, "triton");
}

bool follows_torch(std::string_view name) {
  return is_torch_companion(name) || is_triton(name);
}

std::optional<Specifier> torch_series_for(std::string_view name, const Version& version) {
  const uint64_t major = version.part(0);
  const uint64_t minor = version.part(1);
  const auto only = [](uint64_t series) { return Specifier::parse(fmt::format("==2.{}", series)); };
  // Each library has at some release moved to torch's stable ABI, which later torches keep.
  const auto from = [](uint64_t series) { return Specifier::parse(fmt::format(">=2.{}", series)); };
  if (name == "torchvision" && major == 0) {
    if (minor < 3) return Specifier::parse("<1");
    if (minor < 15) return Specifier::parse("<2");
    return minor < 29 ? only(minor - 15) : from(minor - 15);
  }
  if (name == "torchaudio" && major == 0) return Specifier::parse("<2");
  if (name == "torchaudio" && major == 2) return minor < 11 ? only(minor) : from(minor);
  if (name == "torchcodec" && major == 0) {
    constexpr std::array<uint64_t, 12> series{4, 5, 6, 7, 7, 7, 8, 8, 9, 9, 10, 11};
    return minor < series.size() ? only(series.at(minor)) : from(series.back());
  }
  // A later major keeps the last floor.
  if (name == "torchvision" && major > 0) return from(14);
  if ((name == "torchaudio" && major > 2) || name == "torchcodec") return from(11);
  return std::nullopt;
}

bool is_cuda_package(std::string_view name) {
  return name == "cuda-toolkit" ||
         starts_with_any(
             name,
             "nvidia-cublas nvidia-cuda- nvidia-cudnn-cu nvidia-cufft nvidia-cufile nvidia-curand "
             "nvidia-cusolver nvidia-cusparse nvidia-nccl nvidia-nvjitlink nvidia-nvshmem "
             "nvidia-nvtx");
}

bool has_nightlies(std::string_view name) {
  return name.starts_with("torch");
}

bool is_pip(std::string_view name) {
  return name == "pip";
}

std::string likely_name(const std::string& name, const Strings& familiar, size_t most_edits) {
  if (includes(familiar, name)) return "";
  if (std::string owner = package_of_module(name); !owner.empty()) return owner;
  std::string best;
  for (const std::string& other : familiar) {
    const size_t edits = edit_distance(name.substr(0, 100), other);
    if (edits > std::min(most_edits, other.size() / 3)) continue;
    if (best.empty() || edits < edit_distance(name.substr(0, 100), best)) best = other;
  }
  return best;
}

bool is_familiar_startup_file(std::string_view name, std::string_view version,
                              std::string_view file) {
  struct Familiar {
    std::string_view name;
    std::string_view version_prefix;
    std::string_view file;
  };
  constexpr std::array familiar{
      Familiar{"setuptools", "", "distutils-precedence.pth"},
      Familiar{"cuda-bindings", "12.9.", "_cuda_bindings_redirector.pth"},
  };
  return std::ranges::any_of(familiar, [&](const Familiar& entry) {
    return entry.name == name && version.starts_with(entry.version_prefix) && entry.file == file;
  });
}

bool is_spared_installer(std::string_view name) {
  return is_pip(name) || name == "provision";
}

bool is_installer_tool(std::string_view name) {
  return is_pip(name) || name == "wheel";
}

Strings likely_modules(std::string_view name) {
  const std::string module = replace_all(name, "-", "_");
  Strings modules{module};
  Cursor cursor{module};
  if (!cursor.accept_any({"python_", "py_", "py"}).empty()) modules.emplace_back(cursor.rest);
  if (module.ends_with("_python")) modules.push_back(module.substr(0, module.rfind('_')));
  return modules;
}

Strings common_package_names() {
  return words(
      "torch torchvision torchaudio torchmetrics triton transformers tokenizers datasets diffusers "
      "accelerate safetensors sentencepiece tiktoken huggingface-hub peft trl timm einops "
      "bitsandbytes deepspeed lightning pytorch-lightning vllm sglang xformers onnxruntime "
      "tensorflow tensorboard tensorboardx wandb mlflow numpy scipy pandas polars pyarrow numba "
      "sympy matplotlib seaborn plotly scikit-learn scikit-image opencv-python pillow imageio "
      "albumentations kornia librosa soundfile sentence-transformers ultralytics gradio streamlit "
      "fastapi uvicorn pydantic requests httpx aiohttp omegaconf hydra-core pyyaml protobuf tqdm "
      "jupyter jupyterlab ipython ipykernel pytest ruff mypy ninja setuptools packaging psutil");
}

std::string package_of_module(const std::string& name) {
  const std::map<std::string, std::string> packages{
      {"pytorch", "torch"},     {"sklearn", "scikit-learn"}, {"skimage", "scikit-image"},
      {"cv2", "opencv-python"}, {"pil", "pillow"},           {"yaml", "pyyaml"}};
  const auto found = packages.find(name);
  return found == packages.end() ? "" : found->second;
}

bool is_stray_module(std::string_view name) {
  // FlashAttention ships its `hopper` source folder.
  return includes(Strings{"tests", "test", "examples", "benchmarks", "docs", "hopper", "setup"},
                  name);
}

bool is_namespace_marker(std::string_view path) {
  return path == "nvidia/__init__.py";
}

bool is_known_to_need_gpu(std::string_view name) {
  return includes(words("xformers vllm sgl-kernel sglang-kernel fbgemm-gpu"), name);
}

Edition Edition::of(std::string_view name) {
  // The poorest is first.
  for (const char* family :
       {"opencv-python-headless opencv-python opencv-contrib-python-headless opencv-contrib-python",
        "onnxruntime onnxruntime-gpu", "tensorflow-cpu tensorflow", "xgboost-cpu xgboost",
        "paddlepaddle paddlepaddle-gpu",
        "faiss-cpu faiss-gpu faiss-gpu-cu11 faiss-gpu-cu12 faiss-gpu-cuvs"}) {
    const Strings builds = words(family);
    const auto found = std::ranges::find(builds, name);
    if (found == builds.end()) continue;
    return {builds[0], static_cast<int>(found - builds.begin()) + 1,
            has(name, "-gpu") || (found != builds.begin() && builds[0].ends_with("-cpu"))};
  }
  return {};
}

bool triton_serves(const Version& triton, const Arch& arch) {
  if (!arch.runs_cuda()) return true;
  const int gpu = arch.number;
  // 3.3 took in Blackwell, and let go of Volta and Turing.
  return triton >= Version::of("3.3") ? gpu >= 80 : gpu >= 70 && gpu < 100;
}

bool names_own_folder(std::string_view variable) {
  return has(variable, "CACHE") || variable.starts_with("XDG_") ||
         includes(words("HF_HOME HF_TOKEN_PATH TORCH_HOME KERAS_HOME MPLCONFIGDIR NETRC "
                        "SSH_AUTH_SOCK TORCH_EXTENSIONS_DIR FLASHINFER_WORKSPACE_BASE"),
                  variable);
}

std::map<std::string, std::string> package_build_variables(const GpuCode& targets) {
  // flash-attn has one set of kernels for each major.
  Strings majors;
  for (const Arch& arch : targets.native) add_unique(majors, std::to_string(arch.number / 10 * 10));
  return {{"FLASH_ATTN_CUDA_ARCHS", join(majors, ";")},
          // Without these, some packages skip their kernels where no GPU shows, or fetch a wheel.
          {"FORCE_CUDA", "1"},
          {"FLASH_ATTENTION_FORCE_BUILD", "TRUE"},
          {"CAUSAL_CONV1D_FORCE_BUILD", "TRUE"},
          {"MAMBA_FORCE_BUILD", "TRUE"},
          {"MAMBA_KEEP_CUDA_BUILD", "TRUE"}};
}

}  // namespace provision
