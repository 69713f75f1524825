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

  /// A package whose device code is split by target imports without any, and then fails. So its
  /// extra for all GPUs is taken for granted, unless a root has chosen among them. Call it before
  /// other threads use this.
  void take_all_devices_unless_named_in(const Requirements& roots);

  /// The overrides that hold in this row and name an address.
  Requirements addresses() const;
  /// Whether it has left out a requirement of this name.
  bool has_left_out(const std::string& name);

 private:
  bool is_for_all_devices(const Requirement& requirement) const;

  Requirements overrides_;
  Strings without_;
  MarkerValues markers_;
  bool takes_all_devices_ = false;
  std::mutex mutex_;
  std::set<std::string> left_out_;
};

}  // namespace provision
