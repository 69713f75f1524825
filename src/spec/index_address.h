#pragma once

// What an index's address shows.

#include "spec/url.h"

namespace provision {

bool is_pypi(const Url& url);
/// PyTorch's own index, or what looks like a mirror of it.
bool is_on_pytorch_index(const Url& url);
/// Whatever their logins and last slashes.
bool is_same_index(const std::string& a, const std::string& b);
/// The Linux platforms on which a marker holds, for some Python.
Strings platforms_of(const std::string& marker);
/// Whether it holds on every Linux, for every Python.
bool always_holds(const std::string& marker);
/// A marker that holds where both do.
std::string both_markers(const std::string& first, const std::string& second);
/// What to call an index or a page of links that has no name.
std::string name_for_address(const std::string& address);

}  // namespace provision
