#include "solve/other_vendors.h"

#include "solve/flavouring.h"
#include "solve/locker.h"

namespace provision {
namespace {

/// The major versions that flavours are tried for. The oldest is first, since most libraries have a
/// build for that.
Backends flavour_majors_for(const Backend& backend, const Strings& libraries) {
  Backends majors;
  for (const std::string& name : libraries) {
    for (const Backend& major : GpuLibrary::of(name)->majors_for(backend))
      add_unique(majors, major);
  }
  std::ranges::sort(majors, {}, &Backend::version);
  return majors.empty() ? Backends{backend} : majors;
}

}  // namespace

OrConflict<LockedRow> lock_for_other_vendor(const LockRequest& request, const Manifest& manifest,
                                            const LockServices& services) {
  const Backend& backend = request.row.key.backend;
  const Flavouring flavouring(request, manifest, services, {});
  std::optional<Error> first_conflict;
  for (const Backend& major : flavour_majors_for(backend, flavouring.names())) {
    const GpuLibrary* lacking = flavouring.lacking(major);
    OrConflict<LockedRow> row =
        lacking == nullptr ? lock_row(flavouring.request_for(major), manifest, services)
                           : Conflict(fmt::format("{} has no build for {}, nor for the CPU",
                                                  lacking->name, major.describe()),
                                      fmt::format("declare a row for {} with without = [\"{}\"]",
                                                  backend.describe(), lacking->name));
    if (row) {
      row->flavours = flavouring.flavours_for(major);
      return row;
    }
    if (!first_conflict) first_conflict = row.why();
  }
  return first_conflict.value();
}

}  // namespace provision
