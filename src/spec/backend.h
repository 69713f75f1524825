#pragma once

#include "spec/arch.h"
#include "spec/version.h"

namespace provision {

/// What a build computes on: CUDA or ROCm, each with as much of its version as is known, the CPU,
/// or XPU. The default is "any".
class Backend {
 public:
  enum class Kind { any, cpu, cuda, rocm, xpu };

  Backend() = default;
  /// "12" or "12.8". With no version it is "any".
  static Backend cuda(const std::string& version);
  static Backend rocm(const std::string& version) { return {Kind::rocm, "rocm" + version}; }
  static Backend cpu() { return {Kind::cpu, "cpu"}; }
  static Backend xpu() { return {Kind::xpu, "xpu"}; }
  /// Any ROCm for AMD's GPUs, and XPU for Intel's. For NVIDIA's it is "any", since that is what
  /// an open backend comes to.
  static Backend needed_by(const Arch& gpu);
  /// Reads what `str` writes.
  static std::optional<Backend> parse(const std::string& text);

  Kind kind() const { return kind_; }
  bool empty() const { return kind_ == Kind::any; }
  bool is_cuda() const { return kind_ == Kind::cuda; }
  bool is_cpu() const { return kind_ == Kind::cpu; }
  bool is_rocm() const { return kind_ == Kind::rocm; }
  /// Whether it is stated, and is something else than CUDA.
  bool excludes_cuda() const { return !empty() && !is_cuda(); }
  /// ROCm or XPU.
  bool is_for_other_gpus() const { return excludes_cuda() && !is_cpu(); }
  /// Whether it is for this GPU's vendor, or is left open.
  bool serves(const Arch& gpu) const;

  /// Empty unless it is CUDA or ROCm.
  Version version() const;
  /// The same with at most this many parts of its version.
  Backend shortened(size_t parts) const;

  /// "12.8", "cpu", "rocm6.4"; empty for any. Locks hash this and `variant`.
  const std::string& str() const { return text_; }
  /// As in a torch version: "cu128", "cpu", "rocm6.4".
  std::string variant() const;
  /// "CUDA 12.8", "cpu", "rocm6.4".
  std::string describe() const;

  /// By text, which is the order of the rows in stored locks. To compare releases, use `version`.
  auto operator<=>(const Backend& other) const { return text_ <=> other.text_; }
  bool operator==(const Backend& other) const { return text_ == other.text_; }

 private:
  Backend(Kind kind, std::string text) : kind_(kind), text_(std::move(text)) {}

  Kind kind_ = Kind::any;
  std::string text_;
};

using Backends = std::vector<Backend>;

/// Whether `precise` says the same as `rough`, or more: CUDA 12.8 refines CUDA 12, and any.
bool refines(const Backend& precise, const Backend& rough);
/// Whether builds for the two can be used together. CUDA releases of one major version can.
bool agree(const Backend& a, const Backend& b);

}  // namespace provision
