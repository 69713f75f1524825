#pragma once

// Turns links, paths and repositories into pins.

#include "net/hosting.h"
#include "workflow/destination.h"

namespace provision {

struct PinOptions {
  /// What the user says the build is for.
  std::optional<Key> key;
  /// The hashes that will do; any, if empty.
  Strings hashes;
};

/// A wheel that has been fetched from a link or path that a user gave.
struct FetchedWheel {
  Url url;
  CachedWheel wheel;
  Findings findings;

  /// Refuses a wheel for another system by its name, before fetching it. A Hugging Face branch
  /// becomes a commit.
  static FetchedWheel of(Session& session, const std::string& address, const Strings& hashes = {});
};

/// Fetches a wheel and works out its pin. A path is written relative to `folder`.
Pin pin_wheel(Session& session, const std::string& address, const fs::path& folder,
              const PinOptions& options);

/// Whether a link is to a repository, folder or release, and not to one file.
bool is_listing(const std::string& address, const Credentials& credentials);

struct ListingOptions {
  Strings packages;
  bool all = false;
};

/// Pins the newest of a listing's wheels that fit the manifest's declared rows, or else this host.
std::vector<Pin> pin_listing(Session& session, const std::string& address, const Manifest& manifest,
                             const fs::path& folder, const ListingOptions& options);

}  // namespace provision
