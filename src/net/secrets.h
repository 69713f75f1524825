#pragma once

// The one rule for what is a secret, and its two uses: keeping variables from other people's code,
// and taking secrets out of text that is going to be shared.

#include "util/environ.h"
#include "util/text.h"

namespace provision {

enum class Service { hugging_face, github, github_enterprise };

/// Empty if no variable gives one.
std::string token_from_variables(Service service);

/// Whether a variable holds a secret: by its name, as with DB_PASS or SERVICE_APIKEY, or by its
/// value, which may be an address with a login or have the form of a known service's token.
bool is_secret(std::string_view name, const std::string& value);

/// Whether a file or folder of this name is where tools keep logins, as `.env` and `.netrc` are.
bool is_named_for_logins(const std::string& name);
/// That, or whether it is a file with a private key.
bool holds_logins(const fs::path& path);

/// Removes the secret ones and provision's own. The proxies stay, since nothing can be reached
/// without them, and a list of flags loses only those that are secret. Returns the names of the
/// variables that have lost something, apart from those that provision itself reads.
Strings remove_secrets(Variables& variables);

/// `text` with no login, token or signature in any URL.
std::string without_logins(std::string_view text);

/// The same with no query at all, no token of a known form, no value of a secret `NAME=VALUE`, and
/// nothing that a secret variable holds: one of this process, or of `more`.
std::string without_secrets(std::string_view text, const Variables& more = {});

}  // namespace provision
