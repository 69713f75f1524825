#include "spec/libraries.h"

#include "util/cursor.h"

namespace provision {

bool is_cuda_library(std::string_view soname) {
  return starts_with_any(
      soname,
      "libcudart libcublas libcudnn libcufft libcurand libcusolver libcusparse libcupti libcufile "
      "libcutensor libnvrtc libnvJitLink libnvjpeg libnvToolsExt libnccl libnvshmem libnpp");
}

bool is_driver_library(std::string_view soname) {
  return starts_with_any(soname, "libcuda.so libnvidia- libnvcuvid libnvoptix");
}

bool is_cuda_runtime(std::string_view soname) {
  return soname.starts_with("libcudart");
}

std::string cuda_major_of(std::string_view soname) {
  return starts_with_any(soname, "libcudart libcublas") ? before(after(soname, ".so."), ".") : "";
}

std::string cuda_major_linked_in(std::string_view constants) {
  if (!has(constants, "CUDA driver version is insufficient for CUDA runtime version")) return "";
  // The runtime asks the driver for its functions by name, and each major has brought new ones.
  if (has(constants, "cuCtxGetDevice_v2")) return "13";
  return has(constants, "cuLibraryLoadData") ? "12" : "";
}

bool is_runtime_compiler(std::string_view soname) {
  return starts_with_any(soname, join(gpu_compiler_names(), " "));
}

const Strings& gpu_compiler_names() {
  static const Strings names{"libnvrtc", "libnvJitLink"};
  return names;
}

bool is_system_version(std::string_view version) {
  return starts_with_any(version, "GLIBC_ GLIBCXX_ CXXABI_ GCC_");
}

bool is_rocm_library(std::string_view soname) {
  return starts_with_any(soname,
                         "libamdhip libamd_ libhiprtc libhipblas libhipfft libhiprand libhipsolver "
                         "libhipsparse libhsa- librocblas librocfft librocrand librocsolver "
                         "librocsparse librocm librocprofiler libroctracer libroctx librccl "
                         "libMIOpen");
}

bool is_oneapi_library(std::string_view soname) {
  return starts_with_any(soname, "libsycl libze_");
}

bool is_other_vendors_library(std::string_view soname) {
  return is_rocm_library(soname) || is_oneapi_library(soname) ||
         starts_with_any(soname, "libhip libroc");
}

bool is_bundled_library(std::string_view soname) {
  const std::string hash = after_last(before(soname, "."), '-');
  return hash.size() == 8 && hash.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool is_system_library(std::string_view soname) {
  return starts_with_any(soname, "ld-linux libpython3") ||
         includes(
             words("libc libm libdl librt libpthread libutil libresolv libgcc_s libstdc++ libz"),
             before(soname, ".so"));
}

bool is_python_library(std::string_view soname) {
  return soname.starts_with("libpython");
}

bool is_cxx_library(std::string_view soname) {
  return soname.starts_with("libstdc++");
}

bool is_torch_library(std::string_view soname) {
  static const Strings stems{"libc10",        "libc10_cuda",      "libc10_hip",
                             "libc10_xpu",    "libtorch",         "libtorch_cpu",
                             "libtorch_cuda", "libtorch_cuda_cu", "libtorch_cuda_cpp",
                             "libtorch_hip",  "libtorch_xpu",     "libtorch_python"};
  return includes(stems, before(soname, ".so"));
}

bool is_torch_preload(std::string_view file) {
  return file == "libtorch_global_deps.so";
}

bool holds_torch_kernels(std::string_view path) {
  return path == "torch/lib/libtorch_cuda.so" || path == "torch/lib/libtorch_hip.so";
}

bool is_torch_module(std::string_view file) {
  return before(file, ".") == "_C";
}

bool is_add_on_module(std::string_view file) {
  return file.starts_with("_C_");
}

std::string without_build_words(std::string_view path, bool module) {
  const std::string text = replace_all(lower(path), "x86_64", "amd64");
  std::string rest;
  for (Cursor cursor{text}; !cursor.done();) {
    const std::string word = cursor.take_while(is_alpha);
    Cursor version = cursor;
    version.accept_any({"_", "-"});
    const bool numbered = !version.take_dotted().empty();
    if (numbered &&
        includes(words("sm cu cuda rocm torch pt pytorch cpython cp py abi amd aarch arm"), word)) {
      if (!is_alpha(version.peek(1))) version.accept_any({"a", "f", "t"});
      cursor = version;
    } else if (module || !includes(words("cpu cuda rocm hip xpu"), word)) {
      rest += word;
    }
    // Digits that follow no such word are part of the name, as in `conv2d`.
    rest += cursor.take_while(is_digit);
    cursor.take_while([](char c) { return !is_alnum(c); });
  }
  return replace_all(rest, "linuxgnu", "");
}

int gpu_in_path(std::string_view path) {
  const std::string text = lower(path);
  int gpu = 0;
  for (Cursor cursor{text}; !cursor.done();) {
    const std::string word = cursor.take_while(is_alpha);
    if (word == "sm") cursor.accept_any({"_", "-"});
    const std::string digits = cursor.take_while(is_digit);
    if (word == "sm" && digits.size() <= 3) gpu = static_cast<int>(to_number(digits).value_or(gpu));
    cursor.take_while([](char c) { return !is_alnum(c); });
  }
  return gpu;
}

std::string cuda_in_path(std::string_view path) {
  for (const std::string& word : words(lower(path), "/_-.")) {
    Cursor cursor{word};
    if (cursor.accept_any({"cuda", "cu"}).empty()) continue;
    if (all_digits(cursor.rest) && cursor.rest.size() >= 2 && cursor.rest.size() <= 3)
      return std::string(cursor.rest);
  }
  return "";
}

bool is_driver_symbol(std::string_view name) {
  // The last two belong to libraries of their own.
  return name.size() > 2 && name.starts_with("cu") && name[2] >= 'A' && name[2] <= 'Z' &&
         !starts_with_any(name, "cuFile cuObj");
}

std::string library_family(std::string_view soname) {
  return before(soname, ".so");
}

SystemPackage system_package_of(std::string_view soname) {
  struct Entry {
    const char* families;
    const char* package;
    const char* known_as = "";
  };
  static const std::vector<Entry> table{
      {"libavcodec libavdevice libavfilter libavformat libavutil libswresample libswscale",
       "ffmpeg", "FFmpeg"},
      {"libGL", "libgl1", "OpenGL"},
      {"libGLU", "libglu1-mesa"},
      {"libEGL", "libegl1"},
      {"libOpenGL", "libopengl0"},
      {"libOSMesa", "libosmesa6"},
      {"libOpenCL", "ocl-icd-libopencl1"},
      {"libvulkan", "libvulkan1"},
      {"libglib-2.0 libgthread-2.0 libgobject-2.0", "libglib2.0-0", "GLib"},
      {"libX11", "libx11-6"},
      {"libxcb", "libxcb1"},
      {"libXext", "libxext6"},
      {"libXrender", "libxrender1"},
      {"libSM", "libsm6"},
      {"libICE", "libice6"},
      {"libgomp", "libgomp1", "OpenMP"},
      {"libgfortran", "libgfortran5"},
      {"libatomic", "libatomic1"},
      {"libstdc++", "libstdc++6"},
      {"libz", "zlib1g"},
      {"libexpat", "libexpat1"},
      {"libnuma", "libnuma1"},
      {"libtbb", "libtbb12"},
      {"libopenblas", "libopenblas0"},
      {"libmpi", "libopenmpi-dev", "MPI"},
      {"libibverbs", "libibverbs1"},
      {"libmlx5", "ibverbs-providers"},
      {"librdmacm", "librdmacm1"},
      {"libaio", "libaio-dev"},
      {"libcurl", "libcurl4"},
      {"libsndfile", "libsndfile1"},
      {"libsox", "libsox-dev"},
      {"libodbc", "unixodbc"},
      {"libpq", "libpq5"},
      {"libportaudio", "libportaudio2"}};
  const std::string family = library_family(soname);
  for (const Entry& entry : table) {
    if (includes(words(entry.families), family)) return {entry.known_as, entry.package};
  }
  return {};
}

Strings loading_calls(bool own) {
  Strings calls{"CDLL", "LoadLibrary", "load_nvidia_dynamic_lib", "dlopen"};
  if (own) calls.emplace_back("load_library");
  return calls;
}

}  // namespace provision
