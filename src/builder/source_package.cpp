#include "builder/source_package.h"

namespace provision {

WheelKind wheel_kind_of(const LockedPackage& package) {
  return package.runs_in_place() ? WheelKind::editable : WheelKind::plain;
}

fs::path log_for(const std::string& identity, Cache& cache) {
  return cache.path("logs") / fmt::format("{}.log", identity.substr(0, 16));
}

std::string source_name(const LockedPackage& package) {
  return fmt::format("{} {} {}", package.source_digest(), package.origin.path(),
                     package.subdirectory);
}

Row row_to_build_for(const LockedRow& locked, const Manifest& manifest) {
  Row row{.name = locked.name,
          .key = locked.key,
          .declared = true,
          .host_torch = locked.host_torch,
          .nvcc = locked.nvcc_in(manifest)};
  for (const LockedPackage& package : locked.packages) {
    if (!package.pinned()) continue;
    const bool on_index = package.origin.is_index();
    row.pins.push_back({.name = package.name,
                        .origin = on_index ? Origin() : package.origin,
                        .version = on_index ? package.version : "",
                        .sha256 = package.sha256,
                        .key = *package.key,
                        .mirrors = package.mirrors,
                        .overrides = true});
  }
  return row;
}

}  // namespace provision
