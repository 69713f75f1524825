#pragma once

// What an index's address shows.

#include "spec/url.h"

namespace provision {

bool is_pypi(const Url& url);
/// PyTorch's own index, or what looks like a mirror of it.
bool is_on_pytorch_index(const Url& url);
/// Whatever their logins and last slashes.
bool is_same_index(const std::string& a, const std::string& b);
/// What to call an index or a page of links that has no name.
std::string name_for_address(const std::string& address);

}  // namespace provision
