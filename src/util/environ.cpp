#include "util/environ.h"

#include <unistd.h>

#include <cstdlib>

#include "util/text.h"

namespace provision {

std::string variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = variable(name); !value.empty()) return value;
  }
  return "";
}

Variables all_variables() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry)
    variables[before(*entry, "=")] = after(*entry, "=");
  return variables;
}

fs::path home_folder() {
  if (const std::string home = variable("HOME"); !home.empty()) return home;
  // Start-up scripts often run with no HOME. A static binary cannot ask NSS, so read the file.
  for (const std::string& line : lines(read_if_allowed("/etc/passwd").value_or(""))) {
    const Strings fields = split(line, ':');
    if (fields.size() > 5 && to_number(fields[2]) == getuid()) return fields[5];
  }
  return current_folder();
}

std::string value_in(const Variables& variables, const std::string& name) {
  const auto found = variables.find(name);
  return found == variables.end() ? "" : found->second;
}

fs::path xdg_folder(const char* name, const char* fallback) {
  const std::string value = variable(name);
  return value.empty() ? home_folder() / fallback : fs::path(value);
}

fs::path expand_home(const std::string& path) {
  if (path == "~") return home_folder();
  return path.starts_with("~/") ? home_folder() / path.substr(2) : fs::path(path);
}

std::vector<fs::path> find_programs(const std::string& name, const std::string& path) {
  std::vector<fs::path> found;
  for (const std::string& folder : has(name, "/") ? Strings{"."} : words(path, ":")) {
    const fs::path candidate = fs::path(folder) / name;
    if (is_allowed(candidate, Use::run) && is_file(candidate))
      add_unique(found, absolute_path(candidate));
  }
  return found;
}

fs::path find_program(const std::string& name, const std::string& path) {
  const auto found = find_programs(name, path);
  return found.empty() ? fs::path() : found.front();
}

}  // namespace provision
