#pragma once

#include "spec/marker.h"
#include "spec/name.h"
#include "spec/version.h"
#include "util/text.h"

namespace provision {

/// A PEP 508 requirement. Name and extras are normalised.
struct Requirement {
  std::string name;
  Strings extras;
  Specifier specifier;
  std::string url;
  std::string marker;

  static std::optional<Requirement> parse(std::string_view text);

  /// Whether it holds for a dependent that was asked for with `with_extras`.
  bool applies(const MarkerValues& values, const Strings& with_extras = {}) const;
  std::string str() const;
};

/// What two requirements on one package ask for together. The first address counts.
Requirement both_of(Requirement first, const Requirement& second);

/// A marker that holds where both do.
std::string both_markers(const std::string& first, const std::string& second);

using Requirements = std::vector<Requirement>;

}  // namespace provision
