#pragma once

#include "spec/backend.h"

namespace provision {

/// What sets a row apart that was solved again, for hosts that its base row cannot serve. It is
/// empty in every other row.
struct Alternative {
  /// A CUDA major, any ROCm, XPU or the CPU.
  Backend backend;
  /// The GPUs that its torch must run on.
  Archs gpus;
  /// The newest glibc that it may need.
  std::string glibc;

  /// Reads what `str` writes.
  static std::optional<Alternative> parse(std::string_view text);
  /// "cu12", "cu12-sm120", "rocm", "cpu" or "glibc2.31". Locks hash it.
  std::string str() const;
  bool empty() const { return backend.empty() && glibc.empty(); }

  /// An alternative is called "BASE/cu12".
  std::string name_under(const std::string& base_name) const { return base_name + "/" + str(); }
  std::string base_name_of(const std::string& own_name) const;
  std::string digest_under(const std::string& base_digest) const;

  auto operator<=>(const Alternative&) const = default;
};

}  // namespace provision
