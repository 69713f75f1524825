#pragma once

#include "rows/row.h"

namespace provision {

/// `unfit_part`, and what the wheel's tags and being torch add to it.
std::optional<Part> unfit_part_of(const Pin& pin, const Key& key);

/// The pins of one package, indexed so that a row looks only at those near its own key.
class Builds {
 public:
  /// `pin` must outlive this object.
  void add(const Pin& pin);

  /// Whether a row may go without the package.
  bool optional() const { return optional_; }
  bool is_for_group() const { return is_for_group_; }
  std::vector<const Pin*> fitting(const Key& key) const;
  /// Null if none fits.
  const Pin* best(const Key& key) const;
  /// Up to three different reasons, from the builds that miss by the fewest parts.
  Mismatches near_misses(const Key& key) const;

 private:
  /// By Python and torch series.
  std::map<std::pair<PythonVersion, std::string>, std::vector<const Pin*>> buckets_;
  std::vector<const Pin*> all_;
  bool optional_ = false;
  bool is_for_group_ = false;
};

}  // namespace provision
