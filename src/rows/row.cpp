#include "rows/row.h"

namespace provision {

Strings Row::to_build() const {
  Strings names;
  for (const Pin& pin : pins) {
    if (pin.to_build) names.push_back(pin.name);
  }
  return names;
}

bool Row::pins_leave_python_open() const {
  return std::ranges::all_of(pins, [](const Pin& pin) { return pin.key.python.empty(); });
}

Row row_of(const LockedRow& locked, bool declared) {
  Row row{locked.name, locked.key, declared, locked.host_torch};
  row.alternative = locked.alternative;
  for (const LockedPackage& package : locked.packages) {
    if (package.key)
      row.pins.push_back({.name = package.name, .sha256 = package.sha256, .key = *package.key});
  }
  return row;
}

}  // namespace provision
