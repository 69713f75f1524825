#pragma once

#include "project/project.h"

namespace provision {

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
  /// Why it cannot be completed; empty if it can.
  Strings problems;

  /// The packages whose pin is only a placeholder for a build.
  Strings to_build() const;
  bool pins_leave_python_open() const;
};

/// The manifest's declared rows, or those that its pins' keys give. Incomplete rows are included,
/// with their problems. `pythons` fill in where neither keys nor `python` name one.
std::vector<Row> rows_of(const Manifest& manifest, const Strings& pythons);

/// A warning for each pin that is in no complete row, with the reason.
Strings unused_pins(const Manifest& manifest, const std::vector<Row>& rows);

/// The manifest with a placeholder build, which fits any row, for each `[build.NAME]`.
Manifest with_placeholders(Manifest manifest);

/// A digest of the values that a row's lock depends on. Comments, order, the row's name and the
/// addresses of indexes are not among them.
std::string row_digest(const Row& row, const Project& project);

/// A locked row as a Row, for `--frozen`.
Row row_of(const LockedRow& locked, bool declared);

}  // namespace provision
