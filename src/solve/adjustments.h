#pragma once

#include <mutex>
#include <set>

#include "spec/requirement.h"

namespace provision {

/// What `overrides` and `without` make of requirements. Thread-safe.
class Adjustments {
 public:
  Adjustments(Requirements overrides, Strings without, MarkerValues markers)
      : overrides_(std::move(overrides)),
        without_(std::move(without)),
        markers_(std::move(markers)) {}

  Requirements of(const Requirements& requirements);

  /// The overrides that hold in this row and name an address.
  Requirements addresses() const;
  /// Whether it has left out a requirement of this name.
  bool has_left_out(const std::string& name);

 private:
  Requirements overrides_;
  Strings without_;
  MarkerValues markers_;
  std::mutex mutex_;
  std::set<std::string> left_out_;
};

}  // namespace provision
