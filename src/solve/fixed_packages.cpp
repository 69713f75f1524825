#include "solve/fixed_packages.h"

#include "project/requirements_file.h"
#include "util/hash.h"

namespace provision {
namespace {

Metadata fetch_wheel(LockedPackage& package, const std::string& address, Store& store) {
  const CachedWheel wheel =
      store.wheel({package.name, package.sha256, package.size, {Url::of(address)}});
  package.sha256 = wheel.sha256;
  package.size = wheel.size;
  return wheel.metadata();
}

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

LockedPackage direct_package(const std::string& name, const std::string& address) {
  Url url = Url::of(address);
  LockedPackage package{.name = name, .subdirectory = url.fragment_value("subdirectory")};
  if (url.scheme.starts_with("git+")) {
    package.kind = LockedPackage::Kind::git;
    package.revision = percent_decode(after(url.path, "@"));
    url.scheme = url.scheme.substr(4);
    url.path = before(url.path, "@");
    // In an ssh address the user is no secret, and is needed.
    const bool with_user = url.scheme == "ssh" && !url.userinfo.empty();
    package.origin = Origin::at_url(
        with_user ? fmt::format("ssh://{}@{}{}", before(url.userinfo, ":"), url.host, url.path)
                  : url.shown());
    return package;
  }
  if (has(url.scheme, "+") || (url.is_file() && is_folder(url.local_path()))) {
    throw Error(
        Code::usage,
        fmt::format("{} @ {} is not a wheel, an sdist or a git repository", name, url.shown()),
        "a local project goes in `editable`");
  }
  package.kind =
      url.file_name().ends_with(".whl") ? LockedPackage::Kind::wheel : LockedPackage::Kind::sdist;
  package.origin = Origin::at_url(url.stored());
  package.file = url.file_name();
  package.sha256 = normalize_sha256(url.fragment_value("sha256"));
  return package;
}

Node lock_address(const Requirement& requirement, const Node* dependent, const LockedPackage* old,
                  const Row& row, const LockServices& services) {
  LockedPackage package = direct_package(requirement.name, requirement.url);
  if (old != nullptr && old->origin == package.origin && old->revision == package.revision &&
      old->subdirectory == package.subdirectory &&
      (package.sha256.empty() || package.sha256 == old->sha256)) {
    package.commit = old->commit;
    package.sha256 = old->sha256;
    package.size = old->size;
  }
  const Metadata metadata = package.kind == LockedPackage::Kind::wheel
                                ? fetch_wheel(package, requirement.url, services.store)
                                : services.describe_unbuilt(package, row);
  if (dependent == nullptr && is_named_after_address(requirement)) package.name = metadata.name;
  if (metadata.name != package.name) {
    throw Error(Code::usage,
                fmt::format("{} is the package {}, not {}", package.origin.url(), metadata.name,
                            requirement.name),
                dependent == nullptr
                    ? fmt::format("write it as `{} @ URL`", metadata.name)
                    : fmt::format("correct the requirement in {}", dependent->package.name));
  }
  package.version = metadata.version;
  return {package, metadata};
}

Node lock_editable(const Editable& editable, const Row& row, const LockServices& services) {
  LockedPackage package{.name = editable.path,
                        .kind = LockedPackage::Kind::editable,
                        .origin = Origin::at_path(editable.path)};
  const Metadata metadata = services.describe_unbuilt(package, row);
  if (!metadata.allows_python(row.key.python)) {
    throw Conflict(fmt::format("{} requires Python {}, and the row has {}", metadata.name,
                               metadata.requires_python, row.key.python.str()),
                   how_to_change_python);
  }
  for (const std::string& extra : editable.extras) {
    if (!includes(metadata.extras, extra))
      throw Error(Code::usage,
                  fmt::format("{} has no extra `{}`{}", metadata.name, extra,
                              did_you_mean(extra, metadata.extras)),
                  "correct `editable`");
  }
  package.name = metadata.name;
  package.version = metadata.version;
  return {package, metadata};
}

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
    package.ptx_cuda = package.gpu.portable.empty() ? "" : binaries.ptx_cuda();
    package.glibc = binaries.glibc_floor();
    nodes[pin.name] = {package, metadata};
  }
  return nodes;
}

}  // namespace provision
