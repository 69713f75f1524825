#pragma once

#include "spec/origin.h"

namespace provision {

/// Who controls what is served from there, for messages: "github.com/OWNER", "wheels.example.com",
/// "a local file" or "an index".
std::string publisher_of(const Origin& origin);

/// What to tell of a package whose publisher is no longer the same; empty if it is.
std::string change_of_publisher(const std::string& package, const Origin& was, const Origin& now);

}  // namespace provision
