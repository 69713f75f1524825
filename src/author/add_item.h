#pragma once

#include "author/draft.h"
#include "author/pin_listing.h"
#include "author/pin_wheel.h"

namespace provision {

struct AddOptions {
  PinOptions pinning;
  ListingOptions listing;
  /// What the new pins get.
  bool optional = false;
  bool deps = true;
  bool overrides = false;
};

/// The requirement, if `item` is one that names no address.
std::optional<Requirement> named_package(const std::string& item, const Credentials& credentials);

/// Adds a link, a path, a page of links, a repository or a requirement.
void add_item(Session& session, Draft& draft, const std::string& item, const AddOptions& options);

}  // namespace provision
