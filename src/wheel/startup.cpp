#include "wheel/startup.h"

#include <fmt/format.h>

#include "spec/packages.h"
#include "util/encoding.h"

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

/// The folder from which Python would import it at its start, which is empty for site-packages.
/// Nothing for another file.
std::optional<std::string> folder_of_customizer(const std::string& inside) {
  const fs::path module = replace_all(inside, "/__init__.", ".");
  if (!starts_with_any(module.filename().native(), "sitecustomize. usercustomize."))
    return std::nullopt;
  return module.parent_path();
}

bool names_any_of(std::string_view pth, const Strings& folders) {
  return std::ranges::any_of(words(pth, "\r\n"), [&](const std::string& line) {
    const fs::path folder = (fs::path(trim(without_bom(line))) / "").lexically_normal();
    return includes(folders, folder.parent_path());
  });
}

}  // namespace

bool may_run_at_startup(const std::string& path) {
  const bool is_settings = path.ends_with(".pth") || path.ends_with(".start");
  if (!is_settings && !has(path, "customize")) return false;
  const std::string inside = path_in_site_packages(path);
  if (inside.empty()) return false;
  return is_settings ? !has(inside, "/") : folder_of_customizer(inside).has_value();
}

Strings startup_files_among(const Members& files) {
  Strings folders;
  for (const auto& [path, contents] : files)
    folders.push_back(folder_of_customizer(path_in_site_packages(path)).value_or(""));
  std::erase(folders, "");
  Strings names;
  for (const auto& [path, contents] : files) {
    const std::string inside = path_in_site_packages(path);
    const bool runs = path.ends_with(".pth")
                          ? has_import_line(contents) || names_any_of(contents, folders)
                          : folder_of_customizer(inside).value_or("").empty();
    if (runs) names.push_back(inside);
  }
  return names;
}

Strings unfamiliar_startup_files(const std::string& package, const std::string& version,
                                 const Members& files) {
  return those(startup_files_among(files), [&](const std::string& file) {
    return !is_familiar_startup_file(package, version, file);
  });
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
