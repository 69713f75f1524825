#pragma once

#include "index/index_client.h"
#include "solve/closure.h"

namespace provision {

/// The solver's answer.
struct Solution {
  Nodes nodes;
  /// Of those that come from an index.
  std::map<std::string, Release> releases;
  /// What the user should know of how it came about.
  Strings notes;
};

/// What is asked of a solution's packages.
struct Demands {
  Requirements roots;
  Requirements constraints;
  MarkerValues markers;
  /// The versions that earlier locks have, which stay whatever they need.
  std::map<std::string, std::string> locked;

  bool is_locked(const Release& release) const;
};

/// Tells whether a version could take the place of a solution's own.
class Substitutes {
 public:
  Substitutes(const Solution& solution, const Demands& demands);
  bool allow(const std::string& name, const Version& version) const;

 private:
  std::map<std::string, std::vector<Specifier>> asked_;
};

}  // namespace provision
