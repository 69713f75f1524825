#pragma once

#include "spec/python_version.h"
#include "spec/version.h"
#include "util/text.h"

namespace provision {

/// What wheels are chosen for: CPython on Linux with glibc.
struct Runtime {
  PythonVersion python;
  std::string platform = "x86_64";
  std::string glibc = "2.28";
};

/// A wheel's compatibility tags. Every combination of the three lists applies.
struct Tags {
  Strings pythons;
  Strings abis;
  Strings platforms;

  bool empty() const { return pythons.empty(); }
  bool allows_python(const PythonVersion& python) const;
  /// How well the wheel suits the runtime, in the order of Python's `packaging`: lower is
  /// better, and nothing means that it does not fit.
  std::optional<int> rank(const Runtime& runtime) const;

  /// The only Python that fits, if there is just one.
  PythonVersion exact_python() const;
  /// The oldest Python of an abi3 wheel.
  PythonVersion abi3_python() const;
  /// "x86_64", "aarch64" or another Linux machine; empty for any, and for other systems.
  std::string machine() const;
  /// "Windows", "macOS" and so on, if the wheel is not for glibc Linux on x86_64 or aarch64.
  std::string foreign_system() const;
  /// Whether it suits this Python and machine with a new enough glibc.
  bool allows(const PythonVersion& python, const std::string& platform) const;
  /// The oldest glibc that a manylinux tag admits.
  std::string glibc() const;
  std::string str() const;

  bool operator==(const Tags&) const = default;
};

/// The parts of a wheel's file name. Publishers bend the format, so the version may be invalid,
/// and text may follow the platform.
struct WheelName {
  /// Normalised.
  std::string name;
  std::string version;
  std::string build;
  Tags tags;
  /// Text in places where the format allows none.
  std::string stray;

  static std::optional<WheelName> parse(std::string_view file_name);
};

/// The version in "NAME-VERSION.tar.gz" or ".zip"; nothing if that is not an sdist of `name`.
std::optional<Version> sdist_version(std::string_view file_name, std::string_view name);

/// "x86_64" or "aarch64" from their usual spellings. Empty for anything else.
std::string normalize_platform(std::string_view text);

}  // namespace provision
