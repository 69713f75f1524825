#pragma once

#include <map>

#include "spec/python_version.h"
#include "store/cache.h"
#include "util/process.h"
#include "util/text.h"

namespace provision {

/// A CPython installation. For a venv this is the interpreter that it was made from.
struct Python {
  fs::path executable;
  /// "3.12.4".
  std::string full_version;
  PythonVersion version;
  std::string machine;
  /// Empty on musl.
  std::string glibc;
  fs::path prefix;
  /// sysconfig's: purelib, platlib, scripts, data, include, stdlib.
  std::map<std::string, fs::path> paths;
  std::vector<fs::path> sites;
  bool is_prerelease = false;
  /// The usual standard modules that it was built without.
  Strings missing_modules;

  /// For that of an image: how it is started here, and what tells its build from every other.
  std::optional<Command> launcher;
  std::string build;

  /// Starts it so that nothing that is installed runs.
  Command bare() const { return launcher.value_or(Command{{executable, "-I", "-S"}}); }
  /// "cp312-cp312".
  std::string tag() const;
};

/// The venv that an executable belongs to, or an empty path.
fs::path venv_of(const fs::path& executable);
/// A value of a venv's pyvenv.cfg.
std::string venv_setting(const fs::path& venv, std::string_view key);

/// Finds interpreters and asks them about themselves. Answers are cached on disk, because
/// starting Python would take most of the time of a run with nothing to do.
class Pythons {
 public:
  explicit Pythons(Cache& cache) : cache_(cache) {}

  /// Nothing if it does not run, or is no CPython 3.
  std::optional<Python> describe(const fs::path& executable);
  /// It is really started, unless the files that its last start needed are unchanged.
  bool starts(const fs::path& executable);
  /// On PATH, or from pyenv, uv or conda, and one with all its standard modules if there is one.
  /// An empty `version` means the Python in use.
  std::optional<Python> find(const PythonVersion& version);
  std::vector<Python> all();
  /// Forgets what was not found, after a Python has been installed.
  void rescan() { found_.clear(); }

  /// Where uv keeps the Pythons that it manages.
  static fs::path managed_folder();

 private:
  Cache& cache_;
  std::map<PythonVersion, std::optional<Python>> found_;
};

}  // namespace provision
