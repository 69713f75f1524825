#pragma once

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "binary/python_code.h"
#include "store/module_cache.h"

namespace provision {

/// Foresees which modules a first import loads, by reading import statements. Wheels may be added
/// in any order, and between steps.
class ImportWalk {
 public:
  struct Found {
    const ModuleCache* wheel = nullptr;
    const ModuleCache::Module* module = nullptr;
  };

  /// `wheel` must outlive this object.
  void add(const ModuleCache& wheel);
  /// The user is taken to import the wheel's top-level modules, and to run these scripts.
  void start_at(const ModuleCache& wheel, const std::vector<EntryPoint>& scripts);

  /// Reads one more module that will be imported. Nothing if the wheels so far have no more.
  std::optional<Found> next();

 private:
  void want(const std::string& name);
  void want_from(const std::string& module, const std::string& attribute);
  void follow(const std::string& name, const Found& found, const PythonCode& code);

  std::unordered_map<std::string, Found> modules_;
  std::unordered_set<std::string> wanted_;
  std::deque<std::string> pending_;
  /// The modules of scripts, whose functions run too.
  std::unordered_set<std::string> programs_;
  /// A package that loads its attributes on demand still names their modules, for type checkers.
  /// By "PACKAGE.ATTRIBUTE": the module.
  std::unordered_map<std::string, std::string> lazy_attributes_;
};

}  // namespace provision
