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
  /// Sorted hashes of the exported symbols in torch's namespaces.
  std::vector<uint64_t> torch_exports;
  /// Whether those exports use the C++11 ABI, where they show it.
  std::optional<bool> exports_cxx11abi;
  bool python_module = false;
  Fatbin fatbin;

  enum class Depth { linking, symbols, everything };

  /// Nothing if the bytes are no program or shared library for a CPU. Throws an integrity error
  /// if they are a truncated or malformed one. Time and memory are bounded by their size.
  static std::optional<Elf> parse(std::string_view bytes, Depth depth = Depth::everything);

  /// The newest needed version with this prefix: "2.32" for "GLIBC_".
  std::string newest_need(std::string_view prefix) const;
  bool links_torch() const;
};

}  // namespace provision
