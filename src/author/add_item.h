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
  /// Where the items go. A row is given by its label.
  Scope scope;
};

/// The requirement, if `item` is one that names no address.
std::optional<Requirement> named_package(const std::string& item, const Credentials& credentials);

/// Whether `item` is a file that lists packages, such as requirements.txt.
bool is_list_of_packages(const std::string& item);

/// Adds a project's folder, which may be followed by extras.
void add_editable(Draft& draft, const std::string& item, const Scope& scope);

/// Whether it is the address of a repository, or of an archive of one, which does not show the name
/// of its package.
bool is_unnamed_source(const std::string& item, const Credentials& credentials);

/// Adds a link, a path, a page of links, a repository or a requirement.
void add_item(Session& session, Draft& draft, const std::string& item, const AddOptions& options);

}  // namespace provision
