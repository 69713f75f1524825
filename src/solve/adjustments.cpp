#include "solve/adjustments.h"

#include "spec/rocm.h"

namespace provision {

void Adjustments::take_all_devices_unless_named_in(const Requirements& roots) {
  takes_all_devices_ = std::ranges::none_of(roots, [](const Requirement& root) {
    return is_device_package(root.name) || std::ranges::any_of(root.extras, is_device_extra);
  });
}

bool Adjustments::is_for_all_devices(const Requirement& requirement) const {
  return takes_all_devices_ && is_device_package(requirement.name) &&
         evaluate_marker(requirement.marker, markers_, all_devices_extra).value_or(false);
}

Requirements Adjustments::of(const Requirements& requirements) {
  Requirements adjusted;
  for (Requirement original : requirements) {
    if (is_for_all_devices(original)) original.marker.clear();
    if (includes(without_, original.name)) {
      const std::lock_guard guard(mutex_);
      left_out_.insert(original.name);
      continue;
    }
    if (find_named(overrides_, original.name) == nullptr) {
      adjusted.push_back(original);
      continue;
    }
    // As in uv, a name whose overrides are all for other systems is not required at all.
    for (Requirement replacement : overrides_) {
      if (replacement.name != original.name || !replacement.applies(markers_)) continue;
      replacement.marker = original.marker;
      for (const std::string& extra : original.extras) add_unique(replacement.extras, extra);
      adjusted.push_back(std::move(replacement));
    }
  }
  return adjusted;
}

Requirements Adjustments::addresses() const {
  return those(overrides_, [&](const Requirement& each) {
    return !each.url.empty() && each.applies(markers_) && !includes(without_, each.name);
  });
}

bool Adjustments::has_left_out(const std::string& name) {
  const std::lock_guard guard(mutex_);
  return left_out_.contains(name);
}

}  // namespace provision
