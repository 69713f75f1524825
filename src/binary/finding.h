#pragma once

// What the checks find, as values. finding_text.h puts them into words.

#include <memory>
#include <variant>

#include "spec/gpu.h"
#include "util/root.h"

namespace provision {

/// A library that one of a package's files links to.
struct Need {
  std::string library;
  /// The name of the file that asks for it.
  std::string by;
};

/// The facts behind each kind of finding. To add a kind, give it a struct here, a place in
/// `Cause`, and its words in finding_text.cpp; the compiler insists on the last.
namespace cause {

struct DamagedFile {
  std::string problem;
  /// Empty if it is the finding's own file, and not one which that needs.
  std::string file;
};

struct WrongMachine {
  std::string machine;
  std::string wanted;
};

/// A module's file is named for another Python than this one.
struct WrongPython {
  std::string python;
};

struct ExecutableStack {
  std::string by;
  std::string glibc;
};

struct OldNumpyAbi {
  std::string by;
  std::string numpy_version;
};

struct MissingLibrary {
  /// Who should have supplied it.
  enum class Supplier { system, own_wheel, python, torch, cuda, other_vendor };
  Need need;
  Supplier supplier = Supplier::system;
  /// Empty if the row has no torch.
  std::string torch_version;
  /// Other versions of the library, any of which would do, since the package has a build for each.
  Strings alternatives;
  /// The driver could not run its CUDA.
  bool is_beyond_driver = false;
  /// The other libraries of the system that the same file misses.
  Strings others;
};

/// A package holds the library, where the loader does not look.
struct LibraryOutOfReach {
  Need need;
  std::string holder;
  std::string folder;
};

struct MissingDriver {
  std::string library;
};

/// Only a CUDA toolkit on this machine supplies the library.
struct ToolkitOnly {
  std::string library;
  std::string path;
};

/// An entry of LD_LIBRARY_PATH hides a package's own library.
struct Shadowed {
  std::string library;
  std::string entry;
  std::string holder;
};

struct OldGlibc {
  std::string needed;
  std::string by;
  std::string present;
};

struct MissingVersion {
  Need need;
  std::string version;
  std::string path;
  /// The newest version of that family which the library has; empty if it has none.
  std::string newest;
};

/// Of torch.
struct MissingSymbols {
  /// Sorted, and still mangled.
  Strings symbols;
  std::string by;
  /// Empty if the row has no torch.
  std::string torch_version;
  /// Whether torch has the C++11 ABI. Set only if the package has the other one.
  std::optional<bool> torch_cxx11abi;
};

/// Of anything but torch.
struct UndefinedSymbols {
  Strings symbols;
  std::string by;
  /// Set if the interpreter should have had them.
  std::string python;
  /// Set if one library seems to be the one that lacks them. The host's belong to no package.
  std::string supplier_path;
  std::string supplier;
};

/// It calls the driver, and neither it nor anything that it loads links to libcuda.
struct DriverNotLinked {
  Strings symbols;
  std::string by;
};

struct NoKernels {
  GpuCode code;
  Arch gpu;
  /// The file that is named for this GPU; empty if it is about the whole package.
  std::string in;
};

/// There is only PTX for the GPU, and the driver is too old to compile it.
struct PtxTooNew {
  Arch gpu;
  std::string ptx_cuda;
  std::string driver_cuda;
};

/// The driver is too old to unpack the kernels.
struct CompressedKernels {
  std::string driver_cuda;
};

/// A variable keeps the driver from using the only kernels that there are.
struct KernelsForbidden {
  std::string variable;
  Arch gpu;
};

/// One library lacks some or all of its kernels for the GPU.
struct FewKernels {
  GpuCode code;
  Arch gpu;
  /// From 0 to 1.
  double share = 0;
};

/// The row keeps the host's torch, which is not there to be read.
struct TorchNotRead {};

/// Python finds another module of this name first.
struct Hidden {
  std::string module;
  std::string folder;
  /// What puts the folder first; empty for the user's own site-packages.
  std::string variable;
};

/// A variable sends Python to another installation's library.
struct WrongHome {
  std::string variable;
  std::string value;
};

/// Triton compiles a C file before its first launch.
struct NoCompiler {
  /// There is a compiler, and no Python.h.
  bool only_headers = false;
};

/// A package compiles CUDA kernels at first use, and something for that is missing.
struct CannotCompile {
  enum class Lack {
    nvcc,
    /// The environment has one, which no variable leads to.
    reach,
    /// The one that is found is of another CUDA major than torch.
    matching_nvcc,
    ninja,
    compiler,
    /// nvcc refuses this machine's GCC as too new.
    older_compiler,
    python_headers,
    /// All seems to be there, and a small kernel has failed.
    unknown
  };
  Lack lack = Lack::nvcc;
  /// What was found: a toolkit's folder, a version of GCC, or an error.
  std::string found;
  /// The CUDA major, the newest GCC or the Python that would do.
  std::string wanted;

  /// No package of an index can mend it.
  bool is_of_the_system() const {
    return lack == Lack::compiler || lack == Lack::older_compiler || lack == Lack::python_headers;
  }
};

/// By what is known of the package, whatever code it holds.
struct UnsupportedGpu {
  Arch gpu;
  std::string version;
  /// A build that names the GPU would work.
  bool only_this_build = false;
};

struct UnmetRequirement {
  std::string requirement;
  std::string name;
  /// Empty if it is not installed.
  std::string installed;
};

/// The metadata is there, and files that it lists are not.
struct MissingFiles {
  size_t missing = 0;
  size_t listed = 0;
};

struct TwoVersions {
  Strings versions;
};

/// Another package has put its own library in the place of one of this one's.
struct Overwritten {
  std::string by;
  /// That one is a poorer build of the same.
  bool by_poorer = false;
};

/// It is for another CUDA major than torch is.
struct MixedCuda {
  std::string major;
  std::string torch_major;
  /// It shares paths with this package, which torch needs; empty if it does not.
  std::string overwrites;
  /// More packages for that CUDA, which overwrite nothing.
  Strings others;
};

struct CpuTorch {
  GpuModel gpu;
};

/// It is built for another vendor's GPUs.
struct OtherVendor {
  Backend built;
  GpuModel gpu;
};

/// Its GPU code is in a file for each target, and no package has this GPU's.
struct NoDeviceCode {
  Arch gpu;
  std::string file;
  /// What would bring it, such as "rocm[device-gfx942]".
  std::string requirement;
};

struct GpuOutOfReach {
  GpuObstacle obstacle;
};

/// The driver runs no release of the package's CUDA major.
struct OldDriver {
  std::string cuda;
  std::string driver_cuda;
};

/// A GPU library will do its work on the CPU, or not at all, on a host that has a GPU.
struct GpuUnused {
  enum class Why {
    /// None of its GPU packages is installed.
    no_gpu_package,
    /// Nothing has some of the toolkit's libraries that its GPU code needs.
    missing_libraries,
    /// A package has them, where the loader does not look.
    out_of_reach,
    /// It was asked.
    no_devices
  };
  Why why = Why::no_gpu_package;
  /// Its name in the table.
  std::string library;
  /// The CUDA major that it is built for, if that shows.
  std::string cuda;
  /// The libraries, or for `no_devices` what it said.
  Strings details;
  Strings folders;
};

/// It has a library for each of several CUDAs, and none for torch's.
struct NoBuildForCuda {
  /// Major versions, in rising order.
  Strings majors;
  std::string torch_major;
};

/// The Python was built without these standard modules.
struct IncompletePython {
  Strings modules;
};

struct SmallSharedMemory {
  uint64_t bytes = 0;
};

struct GpuWithoutTriton {
  Arch gpu;
};

/// An import was made, and failed.
struct ImportFailed {
  enum class Lack {
    /// A class, function or module, of a package that is there.
    name,
    /// A module of no package that is there, and that the importer does not require.
    package,
    /// The same of one that it does require.
    requirement,
    standard_module,
    /// A shared library that a wheel should hold.
    library,
    /// A library or a program of the machine's.
    system,
    /// The error names nothing that is missing.
    unknown
  };

  std::string module;
  /// Whether that is a top-level module.
  bool is_whole = true;
  Lack lack = Lack::unknown;
  /// Such as "transformers.HybridCache" or "libGL.so.1".
  std::string missing;
  /// The package whose code ran into it, and the one that should have served it, if that shows.
  std::string importer;
  std::string provider;
  /// The same with their versions.
  std::string importer_label;
  std::string provider_label;
  /// The packages whose code was running, from the innermost outwards. Never empty.
  Strings callers;
  /// For an unknown lack, the packages that the failing code or its error names.
  Strings near;
  /// The last Python that has the missing module, if it has been removed.
  std::string last_python;
  std::string error_type;
  /// The module and line that raised it.
  std::string place;
  /// The first error, and then the one that came of it, if any.
  Strings errors;
  /// It fails only in a process that has imported other packages.
  bool is_clash = false;
};

/// An import needs what this machine, or the trial, does not offer.
struct NotTried {
  std::string module;
  std::string need;
};

/// Something else went wrong when it was tried.
struct Failure {
  enum class Of { driver, python, reading, import, kernels };
  Of of;
  std::string problem;
  std::string fix;
};

}  // namespace cause

using Cause = std::variant<
    cause::DamagedFile, cause::WrongMachine, cause::WrongPython, cause::ExecutableStack,
    cause::OldNumpyAbi, cause::MissingLibrary, cause::LibraryOutOfReach, cause::MissingDriver,
    cause::ToolkitOnly, cause::Shadowed, cause::OldGlibc, cause::MissingVersion,
    cause::MissingSymbols, cause::UndefinedSymbols, cause::DriverNotLinked, cause::NoKernels,
    cause::PtxTooNew, cause::CompressedKernels, cause::KernelsForbidden, cause::FewKernels,
    cause::TorchNotRead, cause::Hidden, cause::WrongHome, cause::NoCompiler,
    cause::UnmetRequirement, cause::MissingFiles, cause::TwoVersions, cause::Overwritten,
    cause::MixedCuda, cause::CpuTorch, cause::OldDriver, cause::NoBuildForCuda,
    cause::IncompletePython, cause::SmallSharedMemory, cause::GpuWithoutTriton, cause::ImportFailed,
    cause::NotTried, cause::Failure, cause::GpuUnused, cause::CannotCompile, cause::UnsupportedGpu,
    cause::OtherVendor, cause::NoDeviceCode, cause::GpuOutOfReach>;

/// Something that the check found about one package.
struct Finding {
  enum class Severity {
    /// Importing the package, or its first launch, is certain to fail.
    broken,
    /// The package may work all the same.
    doubtful,
    /// Worth knowing when something else has gone wrong.
    note
  };
  /// Why a cause that would break a package only makes this one doubtful.
  enum class Excuse { none, optional_part, compiles_kernels, unread_kernels, works_on_cpu };

  std::string package;
  /// Its path in the wheel; empty if it concerns the whole package.
  std::string file;
  Cause cause;
  Severity severity = Severity::broken;
  Excuse excuse = Excuse::none;
  /// Whether the package links to torch.
  bool links_torch = false;
  /// The image that it was found in; null for a machine.
  std::shared_ptr<const Root> image;

  bool is_broken() const { return severity == Severity::broken; }
  bool is_note() const { return severity == Severity::note; }

  template <class... Kinds>
  bool is() const {
    return (std::holds_alternative<Kinds>(cause) || ...);
  }

  /// Whether a package that was left out of the check could have prevented it.
  bool depends_on_other_packages() const {
    return is<cause::MissingLibrary, cause::LibraryOutOfReach, cause::MissingDriver,
              cause::ToolkitOnly, cause::MissingVersion, cause::MissingSymbols,
              cause::UndefinedSymbols, cause::GpuUnused, cause::NoDeviceCode>();
  }
};

using Findings = std::vector<Finding>;

inline Finding finding_of(const GpuObstacle& obstacle) {
  return {"gpu", "", cause::GpuOutOfReach{obstacle}, Finding::Severity::doubtful};
}

}  // namespace provision
