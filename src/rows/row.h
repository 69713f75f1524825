#pragma once

#include "project/lock.h"
#include "rows/mismatch.h"

namespace provision {

/// The floor of a row whose manifest states none, and a ceiling that rules out nothing.
inline constexpr const char* usual_glibc = "2.28";
inline constexpr const char* any_glibc = "2.199";

/// One complete environment, before it is locked.
struct Row {
  std::string name;
  /// Python and platform are always set. torch's patch and CUDA's minor may be open.
  Key key;
  bool declared = false;
  bool host_torch = false;
  /// The best build of each package.
  std::vector<Pin> pins;
  /// The row's own.
  Requirements requirements;
  /// Pinned packages that this row goes without.
  Strings absent;
  /// For each pinned package that has no build for it.
  Mismatches problems;
  /// Packages that are left out, whoever requires them.
  Strings without;
  Alternative alternative;
  Nvcc nvcc = Nvcc::automatic;

  bool is_complete() const { return problems.empty(); }
  std::string describe_problems() const {
    return join(each_of(problems, &Mismatch::describe), "; ");
  }
  /// Any row is, where `wanted` is empty.
  bool is_called(const std::string& wanted) const {
    return wanted.empty() || name == wanted || name.starts_with(wanted + "/");
  }
  std::string base_name() const { return alternative.base_name_of(name); }

  /// The packages whose pin is only a placeholder for a build.
  Strings to_build() const;
  bool pins_leave_python_open() const;
};

/// A locked row as a Row, for `--frozen`.
Row row_of(const LockedRow& locked, bool declared);

/// A row with what the lock knows about it.
struct Candidate {
  Row row;
  std::string digest;
  /// Null unless the lock has it, and is fresh.
  const LockedRow* locked = nullptr;
  /// The lock's fresh alternatives to it.
  std::vector<const LockedRow*> alternatives;
  /// For an alternative, its base row's entry.
  const LockedRow* base = nullptr;

  /// The locked key, which says more, or else the row's.
  const Key& key() const { return locked == nullptr ? row.key : locked->key; }
};

}  // namespace provision
