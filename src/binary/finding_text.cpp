#include "binary/finding_text.h"

#include <fmt/format.h>

#include "binary/import_text.h"
#include "binary/symbols.h"
#include "spec/cuda.h"
#include "spec/gpu_libraries.h"
#include "spec/libraries.h"
#include "spec/packages.h"
#include "spec/rocm.h"
#include "spec/torch.h"

namespace provision {
namespace {

struct Words {
  const char* kind;
  /// Follows the package's name.
  std::string message;
  std::string fix;
  /// In place of `fix` where there is no manifest, if that speaks of one.
  std::string plain_fix;
};

std::string needs(const Need& need) {
  return fmt::format("needs {} (for {})", need.library, need.by);
}

Words words_for(const cause::DamagedFile& cause, const Finding& finding) {
  return {"damaged-file",
          fmt::format("has a broken {}: {}", cause.file.empty() ? finding.file : cause.file,
                      cause.problem),
          "use another build; this one is damaged",
          fmt::format("install {} again", finding.package)};
}

Words words_for(const cause::WrongMachine& cause, const Finding& finding) {
  return {"wrong-machine",
          fmt::format("has {} for {}, not {}", finding.file, cause.machine, cause.wanted),
          fmt::format("use a build for {}", cause.wanted)};
}

Words words_for(const cause::MissingLibrary& cause, const Finding& finding) {
  using Supplier = cause::MissingLibrary::Supplier;
  const SystemPackage system = system_package_of(cause.need.library);
  Need need = cause.need;
  for (const std::string& other : cause.alternatives) {
    const std::string version = has(other, ".so.") ? after(other, ".so") : other;
    need.library += (&other == &cause.alternatives.back() ? " or " : ", ") + version;
  }
  if (!system.known_as.empty())
    need.library = fmt::format("{}'s {}", system.known_as, need.library);
  const std::string start = needs(need);
  const std::string nowhere = start + ", which is neither in the environment nor on this machine";
  switch (cause.supplier) {
    case Supplier::torch:
      return {"missing-library",
              cause.torch_version.empty()
                  ? start + ", and there is no torch"
                  : fmt::format("{}, which torch {} does not have", start, cause.torch_version),
              "state the build's torch and CUDA in its key, or leave it out of this row with "
              "`without` or `optional`",
              "install a torch with that library, or a build for this torch"};
    case Supplier::other_vendor:
      return {"missing-library", start + ", which only its backend for another vendor's GPUs uses"};
    case Supplier::cuda:
      if (cause.is_beyond_driver)
        return {"missing-library", start + ", which no package supplies",
                "it was built for a CUDA that this driver cannot run; use a build for an older "
                "one, or update the NVIDIA driver"};
      return {"missing-library", start + ", which no package supplies",
              "it was probably built for another CUDA; pin a build for this row's CUDA, or add the "
              "nvidia-* package with that library to `requires`",
              cause.torch_version.empty()
                  ? "install the nvidia-* package with that library"
                  : "install a build for torch's CUDA, or the nvidia-* package with that library"};
    case Supplier::own_wheel:
      return {"missing-library", start + ", which it should hold itself",
              "use another build; this one is incomplete",
              fmt::format("install {} again", finding.package)};
    case Supplier::python:
      return {"missing-library", nowhere,
              "use a Python that is built as a shared library (--python)"};
    case Supplier::system:
      break;
  }
  if (is_rocm_library(cause.need.library))
    return {"missing-library", nowhere,
            "it counts on the machine's own ROCm, so install the release that has that library, or "
            "put its folder (such as /opt/rocm/lib) on LD_LIBRARY_PATH"};
  Strings packages{system.package};
  for (const std::string& other : cause.others)
    add_unique(packages, system_package_of(other).package);
  std::erase(packages, "");
  return {"missing-library", nowhere,
          system.package.empty()
              ? "install the system package that has it, or put it on LD_LIBRARY_PATH"
              : fmt::format("install it, on Debian or Ubuntu with `apt-get install {}`",
                            join(packages, " "))};
}

Words words_for(const cause::LibraryOutOfReach& cause, const Finding& /*finding*/) {
  return {"missing-library",
          fmt::format("{}, which {} holds where the loader does not look", needs(cause.need),
                      cause.holder),
          fmt::format("pin a build for this row's torch and CUDA, or put {} on LD_LIBRARY_PATH",
                      cause.folder),
          fmt::format("install a build that finds it, or put {} on LD_LIBRARY_PATH", cause.folder)};
}

Words words_for(const cause::MissingDriver& cause, const Finding& /*finding*/) {
  return {"missing-driver",
          fmt::format("needs {}, which comes with the NVIDIA driver; this machine has none",
                      cause.library),
          "run it on a machine with a GPU, and give a container the GPUs"};
}

Words words_for(const cause::ToolkitOnly& cause, const Finding& /*finding*/) {
  return {"toolkit-only",
          fmt::format("needs {}, which only this machine's CUDA toolkit supplies ({})",
                      cause.library, cause.path),
          "to run without a toolkit, add the nvidia-* package with that library to `requires`",
          "to run without a toolkit, install the nvidia-* package with that library"};
}

Words words_for(const cause::Shadowed& cause, const Finding& /*finding*/) {
  return {
      "shadowed",
      fmt::format("will load {} from {}, which is on LD_LIBRARY_PATH, in place of the one in {}",
                  cause.library, cause.entry, cause.holder),
      "remove that entry if you see undefined symbols"};
}

Words words_for(const cause::WrongPython& cause, const Finding& finding) {
  return {"python-abi",
          fmt::format("has {}, which Python {} cannot import", finding.file, cause.python),
          fmt::format("install a build for Python {}", cause.python)};
}

Words words_for(const cause::ExecutableStack& cause, const Finding& /*finding*/) {
  return {"executable-stack",
          fmt::format("asks for an executable stack (for {}), which glibc {} refuses", cause.by,
                      cause.glibc),
          "install a newer build, or set GLIBC_TUNABLES=glibc.rtld.execstack=2"};
}

Words words_for(const cause::OldNumpyAbi& cause, const Finding& finding) {
  return {"numpy-abi",
          fmt::format("is built for NumPy 1 (in {}), and the environment has numpy {}", cause.by,
                      cause.numpy_version),
          fmt::format("require `numpy<2`, or a newer {}", finding.package)};
}

std::string needs_symbols(const Strings& symbols, const std::string& by) {
  const size_t more = symbols.size() - 1;
  return fmt::format("needs {}{} (for {})", demangle(symbols[0]),
                     more > 0 ? fmt::format(" and {} more", more) : "", by);
}

Words words_for(const cause::UndefinedSymbols& cause, const Finding& finding) {
  const std::string start = needs_symbols(cause.symbols, cause.by);
  if (!cause.python.empty())
    return {"python-abi", fmt::format("{}, which Python {} does not have", start, cause.python),
            fmt::format("install a build for Python {}", cause.python)};
  if (cause.supplier_path.empty())
    return {"missing-symbol", start + ", which nothing that it loads defines",
            fmt::format("install the versions of its dependencies that {} was built with, or "
                        "another build of it",
                        finding.package)};
  if (cause.supplier.empty())
    return {"missing-symbol",
            fmt::format("{}, which {} does not define", start, cause.supplier_path),
            "update that library, or take its folder off LD_LIBRARY_PATH or LD_PRELOAD"};
  return {"missing-symbol",
          fmt::format("{}, which {} of {} does not define", start,
                      after_last(cause.supplier_path, '/'), cause.supplier),
          fmt::format("install the version of {} that {} was built with", cause.supplier,
                      finding.package)};
}

Words words_for(const cause::OldGlibc& cause, const Finding& /*finding*/) {
  return {"old-glibc",
          fmt::format("needs GLIBC_{} (for {}), and this host has glibc {}", cause.needed, cause.by,
                      cause.present),
          "use a newer base image, or a build made on an older one"};
}

Words words_for(const cause::MissingVersion& cause, const Finding& /*finding*/) {
  return {"missing-version",
          fmt::format("needs {} (for {}), and {} {}", cause.version, cause.need.by, cause.path,
                      cause.newest.empty() ? "lacks it" : "goes up to " + cause.newest),
          is_cxx_library(cause.need.library)
              ? "update that libstdc++ (under conda: `conda install libstdcxx-ng`), take it off "
                "LD_PRELOAD and LD_LIBRARY_PATH, or use a build made with an older compiler"
              : "use a build made against this version of that library"};
}

Words words_for(const cause::MissingSymbols& cause, const Finding& finding) {
  const std::string start = needs_symbols(cause.symbols, cause.by);
  if (cause.torch_version.empty())
    return {"missing-symbol", start + ", and there is no torch",
            "state the build's torch in its key", "install the torch that it was built for"};
  if (const auto abi = cause.torch_cxx11abi) {
    const auto label = [](bool cxx11) {
      return cxx11 ? "with the C++11 ABI (cxx11abiTrue)" : "without the C++11 ABI (cxx11abiFalse)";
    };
    return {
        "missing-symbol",
        fmt::format("{}: it is built {}, and torch {} {}", start, label(!*abi), cause.torch_version,
                    label(*abi)),
        fmt::format("use the cxx11abi{} build of {}", *abi ? "True" : "False", finding.package)};
  }
  return {
      "missing-symbol",
      fmt::format("{}, which torch {} does not export: it was built for another torch", start,
                  cause.torch_version),
      fmt::format(
          "correct its key, pin a build for torch {0} with `provision add --prebuilt {1}`, or make "
          "one with `provision build {1}`",
          cause.torch_version, finding.package),
      fmt::format(
          "install the build of {0} for torch {1}; `provision find {0}` lists prebuilt ones",
          finding.package, cause.torch_version)};
}

Words words_for(const cause::DriverNotLinked& cause, const Finding& finding) {
  return {"missing-symbol",
          needs_symbols(cause.symbols, cause.by) + ", and is not linked to libcuda, which has that",
          fmt::format("take another build with `provision add --prebuilt {0}`, or make one with "
                      "`provision build {0}`",
                      finding.package),
          fmt::format("install another build of {0}; `provision find {0}` lists prebuilt ones",
                      finding.package)};
}

/// Empty if that would not help.
std::string way_by_override(const Arch& gpu, const GpuCode& code) {
  const auto known = GfxOverride::of(gpu);
  if (!known || !code.runs_on(known->passes_for)) return "";
  return fmt::format("set {}, with which this GPU runs the code for {}", known->assignment(),
                     known->passes_for.label());
}

Words words_for(const cause::NoKernels& cause, const Finding& finding) {
  Words words{
      "no-kernels",
      cause.in.empty() ? fmt::format("has kernels for {} only, and none runs on {}",
                                     cause.code.describe(), cause.gpu.label())
                       : fmt::format("has {} for {}, but that holds kernels for {} only", cause.in,
                                     cause.gpu.label(), cause.code.describe()),
      fmt::format("pin a build for this GPU with `provision add --prebuilt {0}`, or make one with "
                  "`provision build {0}`",
                  finding.package),
      fmt::format("install a build of {0} for {1}; `provision find {0}` lists prebuilt ones",
                  finding.package, cause.gpu.processor().label())};
  if (const std::string way = way_by_override(cause.gpu, cause.code); !way.empty())
    words.fix = words.plain_fix = way;
  return words;
}

Words words_for(const cause::NoDeviceCode& cause, const Finding& /*finding*/) {
  const std::string& extra = cause.requirement;
  return {
      "no-kernels",
      fmt::format("keeps its kernels in a file for each GPU, and no package has {}", cause.file),
      fmt::format("require `{}`, if its index has that", extra),
      fmt::format("install `{}` from the index that it came from", extra)};
}

Words words_for(const cause::GpuOutOfReach& cause, const Finding& /*finding*/) {
  const GpuObstacle& obstacle = cause.obstacle;
  const std::string start = fmt::format("({}'s {}) cannot be used, since",
                                        obstacle.gpu.arch.vendor_name(), obstacle.gpu.describe());
  if (obstacle.is_denied)
    return {"gpu-access", fmt::format("{} this user may not open {}", start, obstacle.device),
            "join the device's group, as with `sudo usermod -aG render,video $USER`, and log in "
            "again; give a container that group with --group-add"};
  return {"gpu-access", fmt::format("{} {} is missing or closed here", start, obstacle.device),
          "start the container with `--device /dev/kfd --device /dev/dri`, or ask for a GPU in the "
          "job; to install for it regardless, pass --gpu " +
              obstacle.gpu.arch.word()};
}

Words words_for(const cause::PtxTooNew& cause, const Finding& /*finding*/) {
  return {"old-driver",
          fmt::format("has only PTX for {}, and compiling it needs {} (CUDA {}); this driver "
                      "supports CUDA {}",
                      cause.gpu.label(), describe_driver(paired_driver(cause.ptx_cuda)),
                      cause.ptx_cuda, cause.driver_cuda),
          "update the NVIDIA driver, or use a build with machine code for this GPU"};
}

Words words_for(const cause::CompressedKernels& cause, const Finding& /*finding*/) {
  return {"old-driver",
          fmt::format("has kernels that are compressed with zstd, and unpacking them needs {} "
                      "(CUDA {}); this driver supports CUDA {}",
                      describe_driver(paired_driver(first_cuda_with_zstd)), first_cuda_with_zstd,
                      cause.driver_cuda),
          "update the NVIDIA driver, or use a build made without nvcc's --compress-mode"};
}

Words words_for(const cause::KernelsForbidden& cause, const Finding& /*finding*/) {
  return {"no-kernels",
          fmt::format("has no kernels for {} that {} lets the driver use", cause.gpu.label(),
                      cause.variable),
          fmt::format("unset {}", cause.variable)};
}

Words words_for(const cause::FewKernels& cause, const Finding& finding) {
  const std::string fix =
      "if what you use fails with \"no kernel image\", use a build for this GPU";
  if (cause.share == 0)
    return {"few-kernels",
            fmt::format("has no kernels for {} in {}, which is for {}", cause.gpu.label(),
                        finding.file, cause.code.describe()),
            fix};
  return {"few-kernels",
          fmt::format("has kernels for {} in only {:.0f}% of {}", cause.gpu.label(),
                      std::max(100 * cause.share, 1.0), finding.file),
          fix};
}

Words words_for(const cause::Hidden& cause, const Finding& /*finding*/) {
  if (cause.variable.empty())
    return {"shadowed", fmt::format("is hidden by `{}` in {}", cause.module, cause.folder),
            "that copy hides the locked one, so uninstall it or set PYTHONNOUSERSITE=1",
            "uninstall that copy, or set PYTHONNOUSERSITE=1"};
  return {"shadowed",
          fmt::format("is hidden by `{}` in {}, which is on {}", cause.module, cause.folder,
                      cause.variable),
          fmt::format("take that folder off {}", cause.variable)};
}

Words words_for(const cause::WrongHome& cause, const Finding& /*finding*/) {
  return {"python-home",
          fmt::format("will look for its standard library elsewhere, because {} is {}",
                      cause.variable, cause.value),
          fmt::format("unset {}", cause.variable)};
}

Words words_for(const cause::NoCompiler& cause, const Finding& /*finding*/) {
  if (cause.only_headers)
    return {"no-compiler",
            "needs Python.h for the C compiler before its first launch, and this Python has none",
            "install it, on Debian or Ubuntu with `apt-get install python3-dev`"};
  return {"no-compiler",
          "needs a C compiler before its first launch, as under torch.compile, and there is none "
          "on PATH",
          "install one, on Debian or Ubuntu with `apt-get install gcc`, or set CC"};
}

/// Its message is only the reason.
Words words_for_lack(const cause::CannotCompile& cause) {
  using Lack = cause::CannotCompile::Lack;
  const std::string lock_one = "lock a toolkit with nvcc = true in the manifest";
  const std::string fix_one = "`provision doctor --fix` adds a toolkit";
  switch (cause.lack) {
    case Lack::nvcc:
      if (cause.found.empty()) return {"no-nvcc", "there is no nvcc", lock_one, fix_one};
      return {"no-nvcc", fmt::format("there is no nvcc in {}", cause.found),
              "correct CUDA_HOME, or unset it and " + lock_one,
              "correct CUDA_HOME, or unset it; " + fix_one};
    case Lack::reach:
      return {"no-nvcc", "will not find the nvcc that is installed", lock_one,
              "`provision doctor --fix` makes a whole toolkit of it"};
    case Lack::matching_nvcc:
      return {"no-nvcc", fmt::format("the nvcc in {} is not of CUDA {}", cause.found, cause.wanted),
              lock_one, fix_one};
    case Lack::ninja:
      return {"no-ninja", "there is no ninja", "add it with `provision add ninja`",
              "install it with `pip install ninja`"};
    case Lack::compiler:
      return {"no-compiler", "nvcc has no C++ compiler to call",
              "install one, on Debian or Ubuntu with `apt-get install g++`, or set CC and CXX"};
    case Lack::older_compiler:
      return {
          "no-compiler",
          fmt::format("its nvcc accepts GCC up to {}, not this machine's {}", cause.wanted,
                      cause.found),
          fmt::format("install one, on Debian or Ubuntu with `apt-get install g++-{0}`, and set "
                      "CC=gcc-{0} and CXX=g++-{0}",
                      cause.wanted)};
    case Lack::python_headers:
      return {"no-compiler", "this Python has no Python.h",
              fmt::format("install it, on Debian or Ubuntu with `apt-get install python{}-dev`",
                          cause.wanted)};
    case Lack::unknown:
      break;
  }
  return {"compile-failed", "even a small kernel fails: " + cause.found,
          "mend what the compiler says, or set CC and CXX to another that this nvcc supports"};
}

Words words_for(const cause::CannotCompile& cause, const Finding& /*finding*/) {
  Words words = words_for_lack(cause);
  words.message.insert(0, "compiles CUDA kernels at first use, and ");
  return words;
}

Words words_for(const cause::UnsupportedGpu& cause, const Finding& /*finding*/) {
  if (cause.only_this_build)
    return {"unsupported-gpu",
            fmt::format("works on {0} only if it is built for {0}", cause.gpu.label()),
            "make such a build with `provision build`"};
  return {
      "unsupported-gpu",
      fmt::format("{} does not support {}, however it is built", cause.version, cause.gpu.label()),
      "go without it on this GPU, with `optional` or a row's `without`", "do not use it here"};
}

Words words_for(const cause::UnmetRequirement& cause, const Finding& finding) {
  if (cause.installed.empty())
    return {"missing-requirement",
            fmt::format("requires {}, which is not installed", cause.requirement),
            fmt::format("install `{}`", cause.requirement)};
  return {"unmet-requirement",
          fmt::format("requires {}, and {} {} is installed", cause.requirement, cause.name,
                      cause.installed),
          cause.name == "torch" ? fmt::format("install the {} that is made for torch {}",
                                              finding.package, cause.installed)
                                : fmt::format("install `{}`", cause.requirement)};
}

Words words_for(const cause::MissingFiles& cause, const Finding& finding) {
  return {"missing-files",
          fmt::format("lacks {} of its {}, such as {}", cause.missing,
                      counted(cause.listed, "file"), finding.file),
          fmt::format("install {} again", finding.package)};
}

Words words_for(const cause::TwoVersions& cause, const Finding& finding) {
  return {"two-versions",
          fmt::format("is installed more than once in one folder, as {}",
                      join(cause.versions, " and ")),
          fmt::format("uninstall {} until none is left, and install it again", finding.package)};
}

Words words_for(const cause::Overwritten& cause, const Finding& finding) {
  return {
      "overwritten",
      fmt::format("has lost {} to the file that {} has there", finding.file, cause.by),
      cause.by_poorer
          ? fmt::format("install {} again, since it has all that {} has", finding.package, cause.by)
          : fmt::format("uninstall both {} and {}, and install the one that you want",
                        finding.package, cause.by)};
}

Words words_for(const cause::MixedCuda& cause, const Finding& finding) {
  const std::string start =
      fmt::format("is for CUDA {}, and torch is for CUDA {}", cause.major, cause.torch_major);
  if (cause.overwrites.empty())
    return {"mixed-cuda",
            cause.others.empty()
                ? start
                : fmt::format("{} (the same goes for {})", start, join_some(cause.others, 3)),
            fmt::format("uninstall {} if nothing needs it", finding.package)};
  return {"mixed-cuda", fmt::format("{}; it has overwritten files of {}", start, cause.overwrites),
          fmt::format("install {} again", cause.overwrites)};
}

/// "a CUDA build".
std::string build_for(const Backend& backend) {
  if (!backend.is_for_other_gpus()) return "a CUDA build";
  return backend.is_rocm() ? "a ROCm build" : "an XPU build";
}

std::string way_to_torch_for(const Arch& gpu) {
  const std::string way =
      fmt::format("install {} of torch, with its companions", build_for(Backend::needed_by(gpu)));
  const auto known = some_rocm_torch_serves(gpu) ? std::nullopt : GfxOverride::of(gpu);
  if (!known) return way;
  return fmt::format("set {}, since none has kernels for {}, and {}", known->assignment(),
                     gpu.word(), way);
}

Words words_for(const cause::CpuTorch& cause, const Finding& /*finding*/) {
  const GpuModel& gpu = cause.gpu;
  return {"cpu-torch",
          fmt::format("is a CPU build, and this host has a GPU ({})",
                      gpu.name.empty() ? gpu.arch.processor().label() : gpu.name),
          way_to_torch_for(gpu.arch)};
}

Words words_for(const cause::OtherVendor& cause, const Finding& finding) {
  const Arch& gpu = cause.gpu.arch;
  const std::string message =
      fmt::format("is {}, and this host's GPU is {}'s ({}), which needs {}", build_for(cause.built),
                  gpu.vendor_name(), cause.gpu.describe(), build_for(Backend::needed_by(gpu)));
  const GpuLibrary* library = GpuLibrary::of(finding.package);
  if (library == nullptr) return {"other-vendor", message, way_to_torch_for(gpu)};
  return {"other-vendor", message,
          fmt::format("require plain `{}`, so that each row has its own build", library->name),
          fmt::format("install the build of {} for this GPU, if it has one", library->name)};
}

std::string way_to_flavours(const std::string& library) {
  return fmt::format(
      "require plain `{}` and run `provision lock --refresh`, so that each driver has its build",
      library);
}

Words words_for(const cause::OldDriver& cause, const Finding& finding) {
  const std::string message =
      fmt::format("is for CUDA {}, which needs {}; this driver supports CUDA {}", cause.cuda,
                  describe_driver(minimum_driver(cause.cuda)), cause.driver_cuda);
  const GpuLibrary* library = GpuLibrary::of(finding.package);
  const std::string fix =
      fmt::format("update the NVIDIA driver, or install {} for CUDA {}",
                  library == nullptr ? without_cuda_major(finding.package) : library->name,
                  before(cause.driver_cuda, "."));
  return {"old-driver", message, library == nullptr ? fix : way_to_flavours(library->name), fix};
}

Words words_for(const cause::GpuUnused& cause, const Finding& finding) {
  using Why = cause::GpuUnused::Why;
  const std::string by_name = way_to_flavours(cause.library);
  const std::string by_repair = "`provision doctor --fix` installs its build for this host";
  const std::string libraries = join(cause.details, ", ");
  switch (cause.why) {
    case Why::no_gpu_package:
      return {"gpu-unused", "will run on the CPU, since its GPU build is not installed", by_name,
              by_repair};
    case Why::missing_libraries:
      return {"gpu-unused",
              fmt::format("cannot use the GPU, since no package supplies {} (for {})", libraries,
                          after_last(finding.file, '/')),
              by_name, by_repair};
    case Why::out_of_reach:
      return {
          "gpu-unused",
          fmt::format("will not use the GPU unless something else has loaded {}, since it does not "
                      "look where NVIDIA's packages are",
                      libraries),
          fmt::format("add {} to LD_LIBRARY_PATH", join(cause.folders, ":"))};
    case Why::no_devices:
      break;
  }
  return {"gpu-unused",
          trim(fmt::format("finds no GPU that it can use\n{}", indent(join(cause.details, "\n")))),
          "see whether another process holds the GPU, or a variable hides it"};
}

Words words_for(const cause::NoBuildForCuda& cause, const Finding& finding) {
  return {"missing-library",
          fmt::format("has libraries for CUDA {}, and none for torch's CUDA {}",
                      join(cause.majors, " and "), cause.torch_major),
          fmt::format("use a {} for CUDA {}, or a torch for CUDA {}", finding.package,
                      cause.torch_major, cause.majors.back())};
}

Words words_for(const cause::IncompletePython& cause, const Finding& /*finding*/) {
  return {"incomplete-python", fmt::format("was built without {}", join(cause.modules, ", ")),
          way_to_a_python_with(cause.modules)};
}

Words words_for(const cause::SmallSharedMemory& cause, const Finding& /*finding*/) {
  return {"small-shm",
          fmt::format("needs shared memory for its data loaders and NCCL, and /dev/shm has {}",
                      human_bytes(cause.bytes)),
          "start the container with `--shm-size=8g` or `--ipc=host`; in Kubernetes, mount an "
          "emptyDir with `medium: Memory` there"};
}

Words words_for(const cause::GpuWithoutTriton& cause, const Finding& /*finding*/) {
  return {"unsupported-gpu",
          fmt::format("does not support {} in this version, so torch.compile and Triton's "
                      "kernels may fail",
                      cause.gpu.label()),
          fmt::format("{}, or do without those; TORCH_COMPILE_DISABLE=1 turns torch.compile off",
                      cause.gpu.number >= 100  ? "use torch 2.7 or newer"
                      : cause.gpu.number >= 70 ? "use torch 2.6 or older"
                                               : "use a newer GPU")};
}

Words words_for(const cause::ImportFailed& cause, const Finding& /*finding*/) {
  return {"import-failed", describe_failure(cause), fix_for(cause, true), fix_for(cause, false)};
}

Words words_for(const cause::NotTried& cause, const Finding& /*finding*/) {
  return {"not-tried",
          fmt::format("was not tried, since `import {}` needs {}", cause.module, cause.need)};
}

Words words_for(const cause::Failure& cause, const Finding& /*finding*/) {
  using Of = cause::Failure::Of;
  switch (cause.of) {
    case Of::driver:
      return {"broken-driver", "fails: " + cause.problem, cause.fix};
    case Of::python:
      return {"broken-python", "fails: " + cause.problem, cause.fix};
    case Of::reading:
      return {"not-read", "could not be checked: " + cause.problem, cause.fix};
    case Of::kernels:
      return {"launch-failed", "has kernels that the driver does not load: " + cause.problem,
              cause.fix};
    case Of::import:
      break;
  }
  return {"import-failed", "fails when used: " + cause.problem, cause.fix};
}

Words words_for(const cause::TorchNotRead& /*cause*/, const Finding& /*finding*/) {
  return {"not-read", "is the host's own, so linking against it is checked only by `apply` there"};
}

Words words_for(const Finding& finding) {
  return std::visit([&](const auto& cause) { return words_for(cause, finding); }, finding.cause);
}

const char* excuse_text(Finding::Excuse excuse) {
  switch (excuse) {
    case Finding::Excuse::optional_part:
      return "; that part of the package may be optional";
    case Finding::Excuse::compiles_kernels:
      return "; it may compile others at run time";
    case Finding::Excuse::unread_kernels:
      return "; it has others in a format that provision cannot read";
    case Finding::Excuse::works_on_cpu:
      return "; it may still work on the CPU";
    case Finding::Excuse::none:
      break;
  }
  return "";
}

/// The words above are written for a machine.
std::string as_told_of(const Finding& finding, std::string text) {
  if (!finding.image) return text;
  const std::array<std::pair<const char*, const char*>, 5> changes{
      {{"on this machine", "in the base image"},
       {"this machine", "the base image"},
       {"this host has glibc", "the base image has glibc"},
       {"install it,", "add it to the base image,"},
       {"install one,", "add one to the base image,"}}};
  for (const auto& [from, to] : changes) text = replace_all(text, from, to);
  return finding.image->told_from_inside(text);
}

}  // namespace

Conflict refusal_to_compile(const std::string& package, const cause::CannotCompile& cause) {
  const Words words = words_for_lack(cause);
  return Conflict(fmt::format("{} cannot be built, since {}", package, words.message), words.fix);
}

std::string kind_of(const Finding& finding) {
  return words_for(finding).kind;
}

const char* severity_of(const Finding& finding) {
  if (finding.is_broken()) return "broken";
  return finding.severity == Finding::Severity::doubtful ? "doubtful" : "note";
}

std::string message_of(const Finding& finding) {
  return fmt::format("{} {}{}", finding.package, as_told_of(finding, words_for(finding).message),
                     excuse_text(finding.excuse));
}

std::string reason_for_limit(const Finding& finding) {
  const auto* failure = std::get_if<cause::ImportFailed>(&finding.cause);
  return failure == nullptr ? message_of(finding) : describe_cause(*failure);
}

std::string fix_of(const Finding& finding, Advice advice) {
  const Words words = words_for(finding);
  return advice == Advice::without_manifest && !words.plain_fix.empty()
             ? words.plain_fix
             : as_told_of(finding, words.fix);
}

}  // namespace provision
