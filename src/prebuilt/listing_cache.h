#pragma once

#include "hosting/listing_page.h"
#include "prebuilt/sources.h"

namespace provision {

/// The pages of one source, kept in the cache as the files that they list. Thread-safe.
class ListingCache {
 public:
  /// How long a page is used without asking whether it has changed.
  static constexpr std::chrono::seconds usual_life = std::chrono::hours(1);

  ListingCache(Session& session, const Source& source);

  /// Gets the conditions of the copy in the cache, and gives nothing if that is still right.
  using Fetch = std::function<std::optional<ListingPage>(const Strings& conditions)>;
  /// The copy if it is younger than `life`, or under `--offline`; else what `fetch` says.
  ListingPage page(const Url& url, std::chrono::seconds life, const Fetch& fetch) const;
  /// The copy, however old.
  std::optional<ListingPage> old_page(const Url& url) const;

  void forget(const Url& url) const;
  void forget() const;

 private:
  std::string id_of(const Url& url) const;

  Session& session_;
  std::string kind_;
};

}  // namespace provision
