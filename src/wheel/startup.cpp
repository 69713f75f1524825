#include "wheel/startup.h"

#include <fmt/format.h>

namespace provision {
namespace {

/// Empty if it goes elsewhere.
std::string path_in_site_packages(const std::string& member) {
  const Placement place = Placement::of(member);
  if (place.in_site_packages()) return std::string(place.path);
  return place.scheme == Placement::Scheme::data ? after(place.path, "/site-packages/") : "";
}

/// Newer Pythons break lines at Unicode's separators too, and skip a BOM.
bool has_import_line(std::string_view text) {
  for (const std::string_view start : {"import ", "import\t"}) {
    for (size_t at = 0; (at = text.find(start, at)) != std::string_view::npos; ++at) {
      const auto previous = static_cast<uint8_t>(at == 0 ? '\n' : text[at - 1]);
      if (previous != '\t' && (previous < ' ' || previous > '~')) return true;
    }
  }
  return false;
}

std::string without_numbers(std::string name) {
  std::erase_if(name, [](char c) { return is_digit(c) || c == '.'; });
  return name;
}

}  // namespace

bool may_run_at_startup(const std::string& path) {
  const bool is_settings = path.ends_with(".pth") || path.ends_with(".start");
  if (!is_settings && !has(path, "customize")) return false;
  const std::string inside = path_in_site_packages(path);
  const std::string module = replace_all(inside, "/__init__.", ".");
  if (inside.empty() || has(module, "/")) return false;
  return is_settings || starts_with_any(module, "sitecustomize. usercustomize.");
}

Strings startup_files_among(const Members& files) {
  Strings names;
  for (const auto& [path, contents] : files) {
    if (!path.ends_with(".pth") || has_import_line(contents))
      names.push_back(path_in_site_packages(path));
  }
  return names;
}

Strings new_startup_files(const Strings& earlier, Strings now) {
  const Strings known = each_of(earlier, without_numbers);
  std::erase_if(now,
                [&](const std::string& name) { return includes(known, without_numbers(name)); });
  return now;
}

bool has_consent(const Strings& allowed, const std::string& package, const std::string& file) {
  return std::ranges::any_of(allowed, [&](const std::string& entry) {
    return normalize_name(trim(before(entry, "/"))) == package &&
           (!has(entry, "/") || without_numbers(after(entry, "/")) == without_numbers(file));
  });
}

std::string describe_new_startup_files(const std::string& package, const std::string& version,
                                       const Strings& files) {
  return fmt::format("{} {} adds {}, which {} code at every start of Python", package, version,
                     join(files, " and "), files.size() == 1 ? "runs" : "run");
}

}  // namespace provision
