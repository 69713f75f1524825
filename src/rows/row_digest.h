#pragma once

#include "project/project.h"
#include "rows/row.h"

namespace provision {

/// A digest of the values that a row's lock depends on. Comments, order, the row's name and the
/// addresses of indexes are not among them. `of_projects` is the project's `editable_digest`.
std::string row_digest(const Row& row, const Project& project, const std::string& of_projects);

}  // namespace provision
