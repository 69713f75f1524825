#include "audit/public_names.h"

#include "prebuilt/catalogue.h"
#include "session/index_settings.h"
#include "spec/index_address.h"
#include "spec/packages.h"

namespace provision {
namespace {

/// A team's index often serves its own packages beside PyPI's. Only provision's own option says
/// that an address is a mirror, and one that takes a login is no mere mirror.
std::string why_main_index_is_private(const Manifest& manifest, const Settings& settings,
                                      const Credentials& credentials) {
  const Url url = index_urls(settings, manifest).at(IndexRef::pypi_name).get();
  const IndexSpec* declared = find_named(manifest.indexes, IndexRef::pypi_name);
  const bool has_own_address =
      declared != nullptr && !declared->url.empty() && !is_pypi(Url::of(declared->url));
  const bool is_called_mirror =
      !settings.index_url.empty() && credentials.authorization(url).empty();
  if (!has_own_address && (is_pypi(url) || is_called_mirror)) return "";
  return fmt::format("it is from {}, which may be a private index",
                     has_own_address ? Url::of(declared->url).shown() : url.shown());
}

}  // namespace

PublicNames::PublicNames(const Project& project, const Settings& settings,
                         const Credentials& credentials, Strings stated)
    : manifest_(project.manifest),
      stated_(std::move(stated)),
      of_main_index_(why_main_index_is_private(manifest_, settings, credentials)) {}

bool PublicNames::is_stated(const std::string& name) const {
  return std::ranges::any_of(stated_,
                             [&](const std::string& glob) { return glob_matches(glob, name); });
}

std::string PublicNames::why_private(const LockedPackage& package) const {
  const std::string& name = package.name;
  if (package.kind == LockedPackage::Kind::editable) return "it is a project on this machine";
  const IndexRef index = package.origin.index();
  if (index == IndexRef::pypi()) return of_main_index_;
  if (index.is_pytorch()) {
    const IndexSpec* declared = find_named(manifest_.indexes, index.name);
    const bool is_own_claim =
        declared != nullptr && !declared->url.empty() && manifest_.index_of(name) == index.name;
    if (!is_own_claim) return "";
  }
  if (!index.empty()) return fmt::format("it is from the index `{}`", index.name);
  const SourceSpec* source = source_of_pin(package, manifest_);
  if (source == nullptr) return "it is from an address, and not from PyPI";
  const bool is_own = find_named(manifest_.sources, source->name) != nullptr;
  return is_own ? fmt::format("it is from the source `{}`", source->name) : "";
}

const SourceSpec* source_of_pin(const LockedPackage& package, const Manifest& manifest) {
  for (const Pin& pin : manifest.pins) {
    if (pin.sha256 != package.sha256 || pin.source.empty()) continue;
    const SourceSpec* own = find_named(manifest.sources, pin.source);
    return own != nullptr ? own : find_named(Catalogue::built_in().sources, pin.source);
  }
  return nullptr;
}

}  // namespace provision
