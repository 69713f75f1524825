#include "solve/pins.h"

namespace provision {
namespace {

/// Locked packages by their hashes.
using Known = std::multimap<std::string_view, const LockedPackage*>;

LockedPackage source_of(const Pin& pin, const Known& known, IndexClient& index_client) {
  LockedPackage package{.name = pin.name,
                        .origin = pin.origin,
                        .file = pin.file_name(),
                        .sha256 = pin.sha256,
                        .key = pin.key,
                        .contains = pin.contains};
  if (pin.origin.is_url()) package.origin = Origin::at_url(Url::of(pin.origin.url()).stored());
  for (const std::string& mirror : pin.mirrors) package.mirrors.push_back(Url::of(mirror).stored());
  const auto [first, end] = known.equal_range(pin.sha256);
  for (auto at = first; at != end; ++at) {
    const LockedPackage* old = at->second;
    if (old->name != pin.name) continue;
    package.size = old->size;
    if (!pin.origin.is_index() || !old->origin.is_index()) continue;
    package.origin = old->origin;
    package.file = old->file;
  }
  if (pin.origin.is_index() && package.origin.index().empty()) {
    const Release release = index_client.find_pinned(pin);
    package.origin = Origin::on_index(release.index);
    package.file = release.file.name;
    package.size = release.file.size;
  }
  return package;
}

void require_suitable(const Pin& pin, const LockedPackage& package, const Metadata& metadata,
                      const Key& key) {
  if (metadata.name != pin.name) {
    throw Error(Code::usage,
                fmt::format("the wheel pinned as {} on line {} is the package {}", pin.name,
                            pin.line, metadata.name),
                fmt::format("pin it as [wheels.{}]", metadata.name));
  }
  const auto wheel = WheelName::parse(package.file);
  std::string why;
  if (wheel && !wheel->tags.allows(key.python, key.platform))
    why = fmt::format("is tagged {}", wheel->tags.str());
  if (!metadata.allows_python(key.python))
    why = fmt::format("requires Python {}", metadata.requires_python);
  if (why.empty()) return;
  throw Conflict(fmt::format("{} {}, and the row is for Python {} on {}", pin.name, why,
                             key.python.str(), key.platform),
                 "state the wheel's Python and platform in its key");
}

}  // namespace

Nodes lock_pins(const Row& row, const std::vector<const LockedRow*>& known,
                const LockServices& services) {
  Known by_hash;
  for (const LockedRow* other : known) {
    for (const LockedPackage& package : other->packages) by_hash.emplace(package.sha256, &package);
  }
  std::vector<LockedPackage> packages;
  std::vector<FetchRequest> wanted;
  for (const Pin& pin : row.pins) {
    packages.push_back(source_of(pin, by_hash, services.index_client));
    wanted.push_back(services.index_client.request_for(packages.back()));
  }
  const std::vector<CachedWheel> wheels = services.store.wheels(wanted);
  Nodes nodes;
  for (size_t i = 0; i < wheels.size(); ++i) {
    const Pin& pin = row.pins[i];
    LockedPackage& package = packages[i];
    Metadata metadata = wheels[i].metadata();
    if (!lower(package.file).ends_with(".whl")) {
      // The address does not end in the file's name, so the wheel's own contents give it.
      package.file =
          fmt::format("{}-{}-{}.whl", replace_all(metadata.name, "-", "_"), metadata.version,
                      after_last(Headers(wheels[i].info_file("WHEEL")).first("tag"), '/'));
    }
    require_suitable(pin, package, metadata, row.key);
    for (const std::string& line : metadata.unreadable)
      services.reporter.get().warn(fmt::format(
          "{} has a requirement that cannot be read, and is ignored: {}", pin.name, line));
    if (!pin.deps) metadata.requirements.clear();
    const Binaries binaries = services.store.binaries(wheels[i]);
    package.version = metadata.version;
    package.size = wheels[i].size;
    package.gpu = binaries.decisive_targets();
    package.ptx_cuda = package.gpu.ptx.empty() ? "" : binaries.ptx_cuda();
    package.glibc = binaries.glibc_floor();
    nodes[pin.name] = {package, metadata};
  }
  return nodes;
}

}  // namespace provision
