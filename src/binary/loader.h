#pragma once

#include <set>

#include "binary/binaries.h"
#include "binary/ld_cache.h"

namespace provision {

/// Predicts what glibc's dynamic loader would do in an environment that does not exist yet.
class Loader {
 public:
  struct Object {
    /// Where it is, or will be once installed.
    std::string path;
    const Elf* elf = nullptr;
    /// Empty for a file of the host's.
    std::string package;
  };
  /// The loaded objects, by each name that they answer to.
  using Process = std::map<std::string, Object>;

  struct Link {
    Object from;
    std::string name;
    /// Its `elf` is null if the library was not found.
    Object to;
    /// The LD_LIBRARY_PATH entry that supplied it, if one did.
    std::string library_path_entry;
    /// This link brought it into the process.
    bool loaded_it = false;
  };

  struct Options {
    SearchPaths paths;
    std::string machine;
    /// Files that are there now and will not be.
    std::set<std::string> leaving;
    bool ignore_host_toolkits = false;
    /// What LD_PRELOAD and /etc/ld.so.preload list.
    Strings preloads;
    /// Where the libraries lie that no package has.
    Root root;
  };

  explicit Loader(Options options) : options_(std::move(options)) {}

  void add_file(const Object& object);
  /// A file of this name in any package, wherever it lies. That of `package` comes first.
  const Object* find_anywhere(const std::string& name, const std::string& package) const;

  /// Every library of every package.
  const std::map<std::string, Object>& files() const { return files_; }

  /// The process of a Python that has just started. With no Python, that of any C program.
  Process start(const fs::path& python);
  /// Loads an object and all that it needs into `process`. Returns every link it had to follow.
  std::vector<Link> load(const Object& root, Process& process);

 private:
  Object open(const std::string& given);
  Link search(const Object& from, const std::string& name, const Strings& inherited_rpath);

  Options options_;
  std::map<std::string, Object> files_;
  std::multimap<std::string, Object> by_name_;
  std::map<std::string, std::optional<Elf>> host_files_;
  Strings program_rpath_;
};

}  // namespace provision
