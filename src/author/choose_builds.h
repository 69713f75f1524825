#pragma once

// Choosing among listed wheels, by their names. Nothing here uses the network.

#include "host/host.h"
#include "hosting/listing_page.h"
#include "project/manifest.h"
#include "spec/key_guess.h"

namespace provision {

/// A wheel that a host lists, with the pin that its name alone gives.
struct Listed {
  IndexFile file;
  KeyGuess guess;
  Pin pin;
  Version version;
};

/// The Linux wheels among `files`, newest version first; only those of `packages`, if any.
std::vector<Listed> wheels_among(const IndexFiles& files, const Strings& packages);

/// The newest builds that fit each declared row.
std::vector<Listed> for_rows(const std::vector<Listed>& wheels, const Manifest& manifest);

/// The builds that this host can run with this Python.
std::vector<Listed> for_host(std::vector<Listed> wheels, const Host& host,
                             const PythonVersion& python);

}  // namespace provision
