#pragma once

#include "spec/backend.h"
#include "spec/gpu.h"
#include "spec/python_version.h"

namespace provision {

/// What a build was made for, or what a row is. An empty part means "any".
///
///   torch2.12.0+cu130-py3.12-cxx11abiTrue-sm80-90-ptx90-aarch64
///   torch2.12.0+rocm7.2-py3.12-gfx90a-gfx942
struct Key {
  /// "2.10", "2.10.0", a nightly, or an NGC release such as "25.04".
  std::string torch;
  bool torch_or_higher = false;
  Backend backend;
  PythonVersion python;
  std::optional<bool> cxx11abi;
  GpuCode gpu;
  std::string platform;

  /// The canonical form; "any" if nothing is stated.
  std::string str() const;

  /// Whether torch is one particular nightly or snapshot.
  bool is_snapshot() const;
  /// Whether torch is one day's build from the nightly index.
  bool is_nightly() const { return has(torch, "dev"); }
  bool is_for_gpu() const { return !gpu.empty() || (!backend.empty() && !backend.is_cpu()); }
  /// "2.10"; empty if torch is not stated, or only its lowest version is.
  std::string torch_series() const;
  /// Takes from `other` the parts that this leaves open.
  void fill_from(const Key& other);

  auto operator<=>(const Key&) const = default;
};

/// Whether `precise` says all that `rough` does, or more.
bool refines(const Key& precise, const Key& rough);

/// Whether builds for the torches of these two keys can be used together.
bool torch_agrees(const Key& a, const Key& b);

}  // namespace provision
