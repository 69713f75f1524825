#pragma once

#include "binary/checked_package.h"
#include "binary/python_code.h"

namespace provision {

/// What a package's Python code shows of how one of its libraries is used.
enum class Usage {
  /// Importing the package loads it, and fails if it does not load.
  on_import,
  /// Importing the package tries it, and goes on without it.
  with_fallback,
  /// Some of the code imports it, or names its file.
  named,
  /// Importing the package loads libraries whose names it works out.
  by_pattern,
  unknown
};

/// The modules that a user of these files imports, such as "numpy" or "cuda.bindings".
Strings top_level_modules(const FileEntries& files);

/// Of those, the ones that importing the package means: the one that is named like it, or else all
/// that are public. The others may need an extra, or count on being imported by these.
Strings principal_modules(const std::string& package, const FileEntries& files);

/// Answers questions about a package's Python code. Files are read only when a question needs them.
class PackageCode {
 public:
  /// Both must outlive this object.
  PackageCode(const CheckedPackage& package, const CheckHost& host)
      : package_(package), host_(host) {}

  Usage usage_of(const Library& library);
  /// Whether the text is anywhere in the code.
  bool mentions(const std::string& text);
  /// Whether it has calls that load libraries, or with `own` also those that load only its own.
  bool loads_by_hand(bool own);
  bool is_empty();
  /// Whether importing the package is certain to run this file of its own, or import this module of
  /// another's, whose name is given in lower case.
  bool always_runs(const std::string& path) { return reach().always.contains(path); }
  bool always_imports(const std::string& module);

 private:
  /// The files that importing the package runs or loads.
  struct Reach {
    std::set<std::string> always;
    std::set<std::string> tried;
    std::vector<PythonCode::Load> loads;
  };

  const Reach& reach();
  const std::map<std::string, std::string>& modules();
  const PythonCode& code_of(const std::string& path);
  /// The package's own files that a statement in `path` imports, with their parent packages.
  Strings targets_of(const PythonCode::Import& import, const std::string& path);
  /// The Python files that hold this text.
  const Strings& files_with(const std::string& text);
  bool is_named(const Library& library);

  const CheckedPackage& package_;
  const CheckHost& host_;
  std::optional<Reach> reach_;
  /// The file that Python would take for each dotted name.
  std::optional<std::map<std::string, std::string>> modules_;
  std::map<std::string, PythonCode> parsed_;
  std::map<std::string, Strings> holders_;
};

}  // namespace provision
