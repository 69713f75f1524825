#include "host/visible_gpus.h"

namespace provision {

std::vector<ListedGpu> visible_gpus(const std::vector<ListedGpu>& all, std::string_view setting) {
  std::vector<ListedGpu> visible;
  for (const std::string& raw : split(setting, ',')) {
    const std::string entry = trim(raw);
    std::vector<ListedGpu> matches;
    for (size_t i = 0; i < all.size(); ++i) {
      const auto starts = [&](const std::string& uuid) {
        return entry.size() > 4 && uuid.starts_with(entry);
      };
      const bool old_mig =
          entry.starts_with("MIG-GPU-") && all[i].uuid.starts_with(before(entry.substr(4), "/"));
      if (to_number(entry) == i || starts(all[i].uuid) || starts("GPU-" + all[i].uuid) || old_mig ||
          std::ranges::any_of(all[i].instances, starts))
        matches.push_back(all[i]);
    }
    // CUDA stops at the first entry that is not exactly one device.
    if (matches.size() != 1) break;
    visible.push_back(matches[0]);
  }
  return visible;
}

}  // namespace provision
