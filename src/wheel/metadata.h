#pragma once

#include <map>

#include "spec/requirement.h"
#include "wheel/zip.h"

namespace provision {

/// The `Name: value` lines at the top of METADATA, PKG-INFO and WHEEL, with names in lower case.
class Headers {
 public:
  explicit Headers(std::string_view text);
  std::string first(std::string_view name) const;
  Strings all(std::string_view name) const;

 private:
  std::vector<std::pair<std::string, std::string>> fields_;
};

struct Metadata {
  /// Normalised.
  std::string name;
  /// As written, which may not be a valid version.
  std::string version;
  std::string requires_python;
  Requirements requirements;
  Strings extras;
  /// Requires-Dist lines that are not requirements.
  Strings unreadable;

  /// Throws an integrity error if the name or version is missing or unsafe.
  static Metadata parse(std::string_view text);
  /// The fields above, as a METADATA file.
  std::string str() const;
  bool allows_python(const PythonVersion& python) const;
};

/// The nearest valid version: later `+` signs become dots.
Version lenient_version(std::string_view text);
/// Whether some patch release of `python` ("3.12") satisfies a Requires-Python value.
bool python_satisfies(const PythonVersion& python, std::string_view requires_python);

/// The name of the archive's one `.dist-info` folder. Throws if it is not a wheel.
std::string find_dist_info(const Zip& zip);

/// Some of a wheel's files with their contents, by their paths, and what picks them.
using Members = std::map<std::string, std::string>;
using MemberTest = std::function<bool(const std::string& path)>;

/// Picks a file of the dist-info folder, such as METADATA.
MemberTest info_file_called(std::string_view name);
/// Empty if there is none.
std::string only_text_in(const Members& members);

/// A wheel's path split into where it goes and the rest.
struct Placement {
  enum class Scheme { root, purelib, platlib, scripts, data, headers };
  Scheme scheme = Scheme::root;
  std::string_view path;

  /// Throws for a folder in `.data` that the wheel specification does not have.
  static Placement of(std::string_view member);
  bool in_site_packages() const { return scheme <= Scheme::platlib; }
};

struct EntryPoint {
  std::string name;
  std::string module;
  std::string attribute;
};

/// The console and GUI scripts. Throws if one could become a path, or code of another shape.
std::vector<EntryPoint> parse_entry_points(std::string_view text);

}  // namespace provision
