#pragma once

// Every rule that goes by the name of a Python module.

#include "spec/python_version.h"
#include "util/text.h"

namespace provision {

/// Whether a package's name suggests that it has this module, as "scikit-learn" has `sklearn.svm`.
bool may_supply(const std::string& package, const std::string& module);

/// The package of a top-level module that was long in every environment, so that others import it
/// without requiring it. Empty for other modules: a package is never installed on a guess.
std::string customary_supplier(const std::string& module);
/// The same for a `setup.py`, as a requirement.
std::string supplier_for_builds(const std::string& module);
/// Whether code that imports this package counts on it, even where an extra names it too.
bool is_always_expected(const std::string& package);

/// The standard modules that a build of Python leaves out if their libraries are not there.
const Strings& optional_python_modules();
bool is_optional_in_python(const std::string& module);
/// The Debian package that such a module needs when Python is built; empty for other modules.
std::string build_package_of(const std::string& module);
/// The last Python that had a standard module which this one no longer has; else empty.
std::string last_python_with(const std::string& module, const PythonVersion& python);

/// Whether a submodule of this name is for a package's users to import.
bool is_public_submodule(const std::string& name);

}  // namespace provision
