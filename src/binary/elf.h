#pragma once

#include "binary/fatbin.h"

namespace provision {

/// What the dynamic loader will ask of one ELF file, and what it offers.
struct Elf {
  /// "x86_64", "aarch64" or a description of another.
  std::string machine;
  std::string soname;
  Strings needed;
  Strings rpath;
  Strings runpath;
  /// For each library, the symbol versions that it must define, such as "GLIBC_2.32".
  std::map<std::string, Strings> version_needs;
  Strings version_definitions;
  /// Strong undefined symbols of torch's.
  Strings torch_imports;
  /// The other strong undefined symbols that it uses, but for those of glibc and libstdc++, whose
  /// versions say it all.
  Strings other_imports;
  /// Sorted hashes of the exported symbols.
  std::vector<uint64_t> exports;
  /// How many of them are torch's, and whether those use the C++11 ABI, where they show it.
  size_t torch_exports = 0;
  std::optional<bool> exports_cxx11abi;
  bool python_module = false;
  /// It is run, and cannot be loaded into another process.
  bool program = false;
  bool executable_stack = false;
  /// A segment lies where it cannot be mapped, as some versions of strip and patchelf leave it.
  bool misaligned = false;
  /// It starts NumPy's C interface in the way that only NumPy 1 allows.
  bool numpy1 = false;
  /// Beside its GPU code it names NVRTC or nvJitLink, with which it can make more.
  bool names_gpu_compiler = false;
  /// The CUDA major of a runtime that is linked into it; empty if none is.
  std::string own_runtime;
  /// The toolkit's libraries that it names in its constants, and so may open.
  Strings opened;
  Fatbin fatbin;
  /// The files that its GPU code has been moved to, with `@GFXARCH@` for the target.
  Strings kpack_names;

  enum class Depth { linking, symbols, everything };

  /// Nothing if the bytes are no program or shared library for a CPU. Throws an integrity error
  /// if they are a truncated or malformed one. Time and memory are bounded by their size.
  static std::optional<Elf> parse(std::string_view bytes, Depth depth = Depth::everything);

  /// The newest needed version with this prefix: "2.32" for "GLIBC_".
  std::string newest_need(std::string_view prefix) const;
  /// The CUDA major of the runtime that it holds or links to; empty if it has none.
  std::string runtime() const;
  bool links_torch() const;
  bool defines(uint64_t hash) const { return std::ranges::binary_search(exports, hash); }
};

}  // namespace provision
