#pragma once

// From pins to rows. ARCHITECTURE.md works through an example.

#include "rows/row.h"

namespace provision {

/// The manifest's declared rows, or those that its pins' keys give. Incomplete rows are included,
/// with their problems. `pythons` fill in where neither keys nor `python` name one.
std::vector<Row> rows_of(const Manifest& manifest, const PythonVersions& pythons);

/// A warning for each pin that is in no usable row, with the reason. `unsolved` says, by name, why
/// rows that are complete could not be locked.
Strings unused_pins(const Manifest& manifest, const std::vector<Row>& rows,
                    const std::map<std::string, std::string>& unsolved = {});

/// The manifest with a placeholder build, which fits any row, for each `[build.NAME]`.
Manifest with_placeholders(Manifest manifest);

}  // namespace provision
