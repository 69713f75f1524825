#pragma once

#include <initializer_list>
#include <map>
#include <string>

#include "util/files.h"

namespace provision {

using Variables = std::map<std::string, std::string>;

/// An environment variable; empty if unset.
std::string variable(const std::string& name);
/// The first of these that is set and not empty.
std::string first_variable(std::initializer_list<const char*> names);
Variables all_variables();
/// Empty if there is none of that name.
std::string value_in(const Variables& variables, const std::string& name);

fs::path home_folder();
/// `$name`, or else `fallback` under the home folder.
fs::path xdg_folder(const char* name, const char* fallback);
/// Expands a leading `~`, which the shell leaves alone in `--flag=~/x` and in files.
fs::path expand_home(const std::string& path);

/// Every executable of that name on PATH, in order.
std::vector<fs::path> find_programs(const std::string& name,
                                    const std::string& path = variable("PATH"));
/// The first of them, or an empty path.
fs::path find_program(const std::string& name, const std::string& path = variable("PATH"));

}  // namespace provision
