#pragma once

#include "binary/elf.h"
#include "wheel/record.h"

namespace provision {

struct Library {
  /// Its path in the wheel.
  std::string path;
  Elf elf;
  /// Why it could not be read, if so.
  std::string problem;

  std::string file_name() const { return after_last(path, '/'); }

  /// Whether it is made for Python's `import`.
  bool is_module() const;
  /// Equal for builds of one library of which a package may need only one, such as `k_sm80.so`
  /// and `k_sm90.so`.
  std::string variant_group() const;
  /// Whether its path names one of these GPUs. Its package is then taken to use it there, and not
  /// its builds for other GPUs.
  bool is_named_for(const GpuHost& host) const;
  /// The group of the builds that can stand in for it on this host.
  std::string variant_group(const GpuHost& host) const;
};

/// What the binaries of one package need and hold. Depends on nothing but their bytes.
struct Binaries {
  std::vector<Library> libraries;

  /// Reads the ELF files among `files`, which are relative to `root`. Executes nothing.
  static Binaries read(const fs::path& root, const FileEntries& files);
  std::string serialize() const;
  /// Nothing if the bytes are damaged, or are from another version of the parsers.
  static std::optional<Binaries> deserialize(std::string_view bytes);

  bool links_torch() const;
  /// Whether it can compile kernels at run time, so that missing targets prove nothing.
  bool compiles_kernels() const;
  bool has_unread_gpu_code() const;
  /// The oldest glibc on which the libraries that it surely loads can load.
  std::string glibc_floor() const;
  std::string newest_need(std::string_view prefix) const;
  /// Libraries that it needs and does not hold.
  Strings outside_needs() const;
  GpuCode all_targets() const;
  /// The targets that decide where it can run. Empty if it is not limited by them.
  GpuCode decisive_targets() const;
  std::string ptx_cuda() const;
  /// The C++ ABI shown by the torch symbols that it imports, or for torch, exports.
  std::optional<bool> cxx11abi() const;
  /// The major version of the CUDA runtime that it links.
  std::string cuda_major() const;
  /// The machine of its libraries, if they share one.
  std::string machine() const;
};

}  // namespace provision
