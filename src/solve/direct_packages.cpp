#include "solve/direct_packages.h"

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
  if (metadata.name != requirement.name) {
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
                   "set `python` in the manifest, or widen the project's requires-python");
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

}  // namespace provision
