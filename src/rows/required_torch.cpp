#include "rows/required_torch.h"

#include "rows/key_branching.h"
#include "spec/key_scanner.h"
#include "spec/packages.h"

namespace provision {

bool follow_required_torch(Row& row, const Requirements& requirements) {
  if (row.host_torch || find_named(row.pins, "torch") != nullptr || includes(row.without, "torch"))
    return false;
  const Key before = row.key;
  for (const Requirement& requirement : requirements) {
    const auto exact = requirement.name == "torch" ? requirement.specifier.exact() : std::nullopt;
    if (!exact || !requirement.applies(marker_values(row.key.python, row.key.platform))) continue;
    const Key required = key_of_torch(exact->str());
    if (!torch_agrees(row.key, required) || !agree(row.key.backend, required.backend)) continue;
    refine_torch(row.key, required);
    refine_backend(row.key, required);
    if (row.declared) break;
    // A derived row's patch and CUDA minor are only those that a pin was built with.
    if (Version::of(required.torch).release.size() >= 3) row.key.torch = required.torch;
    if (!required.backend.empty()) row.key.backend = required.backend;
    break;
  }
  return row.key != before;
}

bool follow_named_variant(Row& row, const Requirements& requirements) {
  if (!row.key.backend.empty() || row.host_torch || find_named(row.pins, "torch") != nullptr)
    return false;
  for (const Requirement& requirement : requirements) {
    const auto exact = requirement.specifier.exact();
    const bool of_torch = requirement.name == "torch" || is_torch_companion(requirement.name);
    if (!of_torch || !exact ||
        !requirement.applies(marker_values(row.key.python, row.key.platform)))
      continue;
    row.key.backend = key_of_torch(exact->str()).backend;
    if (!row.key.backend.empty()) return true;
  }
  return false;
}

}  // namespace provision
