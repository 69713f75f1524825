#pragma once

// Which pages of a source to ask for, and reading one.

#include "prebuilt/listing_cache.h"
#include "prebuilt/situation.h"

namespace provision {

struct SourcePage {
  /// `url` has its placeholders filled in.
  Url url;
  SourceSpec::Kind kind = SourceSpec::Kind::links;
  IfAbsent if_absent = IfAbsent::fail;
  /// What the values of those state.
  Key key;
};

/// The first pages that could list these packages for these situations.
std::vector<SourcePage> first_pages(const Source& source, const Strings& packages,
                                    const Situations& situations, const Credentials& credentials);

/// Where to look when the first pages cannot be read.
std::vector<SourcePage> spare_pages(const Source& source, const Credentials& credentials);

/// Throws if the page cannot be had, or is malformed.
ListingPage read_page(const SourcePage& page, const ListingCache& cache, std::chrono::seconds life,
                      Http& http);

}  // namespace provision
