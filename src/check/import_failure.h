#pragma once

// From the facts that provision_failure.py gives to a cause: who imported, who should have
// provided, and what was missing.

#include <unordered_map>

#include "binary/finding.h"
#include "install/found_files.h"
#include "util/json.h"

namespace provision {

/// One import that a trial makes.
struct ImportStep {
  enum class Depth { top, script, submodule };

  std::string package;
  std::string module;
  Depth depth = Depth::top;
  /// It is made only while the time for submodules lasts.
  bool is_optional = false;
};

class FailureReader {
 public:
  /// `installed` is in the order in which Python finds them, and must outlive this object.
  FailureReader(const std::vector<Distribution>& installed, PythonVersion python)
      : installed_(installed), python_(std::move(python)) {}

  /// Nothing if the import only lacks what was not asked for. A failure is `doubtful`, since only
  /// the package's other imports can show that it is more.
  std::optional<Finding> read(const ImportStep& step, const Json& facts);
  /// For a top-level module that `read` has found nothing wrong with.
  std::string advice_on_extra(const ImportStep& step, const Json& facts) const;

 private:
  std::string owner_of(const std::string& file);
  Strings owners_of(const Strings& files);
  std::string label_of(const std::string& package) const;
  std::optional<Requirement> requirement_for(const std::string& module,
                                             const std::string& package) const;
  void read_missing_package(const Json& facts, cause::ImportFailed& failure) const;
  void read_suspects(const Json& facts, cause::ImportFailed& failure);
  bool is_optional(const ImportStep& step, const Json& facts,
                   const cause::ImportFailed& failure) const;

  const std::vector<Distribution>& installed_;
  PythonVersion python_;
  /// By absolute path. It is filled in at the first failure.
  std::unordered_map<std::string, const Distribution*> owners_;
};

/// Without those that only repeat one of the binary check's, which are given as `findings_json`.
Findings without_repeats(Findings findings, const Json& known);

}  // namespace provision
