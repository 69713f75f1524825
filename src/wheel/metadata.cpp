#include "wheel/metadata.h"

#include "util/encoding.h"
#include "util/error.h"
#include "util/ini.h"

namespace provision {
namespace {

Error not_a_wheel(const std::string& why) {
  return {Code::integrity, fmt::format("not a valid wheel: {}", why),
          "ask its publisher for a correct wheel"};
}

bool is_dotted_name(std::string_view text) {
  const auto letter = [](char c) {
    return is_alnum(c) || c == '_' || static_cast<uint8_t>(c) >= 0x80;
  };
  return std::ranges::all_of(split(text, '.'), [&](const std::string& part) {
    return !part.empty() && !is_digit(part[0]) && std::ranges::all_of(part, letter);
  });
}

}  // namespace

Headers::Headers(std::string_view text) {
  text = without_bom(text);
  for (const std::string& line : lines(text.substr(0, text.find("\n\n")))) {
    if (line.empty()) break;
    if (!is_space(line[0])) {
      fields_.emplace_back(lower(before(line, ":")), trim(after(line, ":")));
    } else if (!fields_.empty()) {
      fields_.back().second.append(" ").append(trim(line));
    }
  }
}

Strings Headers::all(std::string_view name) const {
  Strings values;
  for (const auto& [field, value] : fields_) {
    if (field == name) values.push_back(trim(value));
  }
  return values;
}

std::string Headers::first(std::string_view name) const {
  const Strings values = all(name);
  return values.empty() ? "" : values[0];
}

Metadata Metadata::parse(std::string_view text) {
  const Headers headers(text);
  const std::string name = headers.first("name");
  Metadata metadata{normalize_name(name), headers.first("version"),
                    headers.first("requires-python")};
  if (!is_valid_name(name))
    throw not_a_wheel(fmt::format("`{}` in METADATA is not a package name", name.substr(0, 200)));
  if (!is_word(metadata.version, ".+!-_") || lenient_version(metadata.version).empty()) {
    throw not_a_wheel(
        fmt::format("`{}` in METADATA is not a version", metadata.version.substr(0, 200)));
  }
  for (const std::string& line : headers.all("requires-dist")) {
    if (auto requirement = Requirement::parse(line)) {
      metadata.requirements.push_back(std::move(*requirement));
    } else {
      metadata.unreadable.push_back(line);
    }
  }
  for (const std::string& extra : headers.all("provides-extra")) {
    if (is_valid_name(extra)) metadata.extras.push_back(normalize_name(extra));
  }
  return metadata;
}

std::string Metadata::str() const {
  std::string text = fmt::format("Metadata-Version: 2.1\nName: {}\nVersion: {}\n", name, version);
  if (!requires_python.empty()) text += fmt::format("Requires-Python: {}\n", requires_python);
  for (const std::string& extra : extras) text += fmt::format("Provides-Extra: {}\n", extra);
  for (const Requirement& requirement : requirements)
    text += fmt::format("Requires-Dist: {}\n", requirement.str());
  return text;
}

bool Metadata::allows_python(const PythonVersion& python) const {
  return python_satisfies(python, requires_python);
}

Version lenient_version(std::string_view text) {
  if (const auto version = Version::parse(text)) return *version;
  const std::string local = join(words(after(text, "+"), "+-_."), ".");
  return Version::of(fmt::format("{}{}{}", before(text, "+"), local.empty() ? "" : "+", local));
}

bool python_satisfies(const PythonVersion& python, std::string_view requires_python) {
  const auto specifier = Specifier::parse(requires_python);
  if (!specifier) return true;
  Version version = python.number().prefix(3);
  for (uint64_t& patch = version.release[2]; patch < 30; ++patch) {
    if (specifier->allows(version)) return true;
  }
  return false;
}

std::string find_dist_info(const Zip& zip) {
  Strings folders;
  for (const ZipMember& member : zip.members()) {
    const std::string top = before(member.name, "/");
    if (top.ends_with(".dist-info") && folders.size() < 2) add_unique(folders, top);
  }
  if (folders.size() != 1)
    throw not_a_wheel(folders.empty() ? "it has no .dist-info folder"
                                      : "it has several .dist-info folders");
  if (!is_word(folders[0], ".+!-_"))
    throw not_a_wheel(fmt::format("`{}` is not a safe name", folders[0]));
  for (const char* name : {"METADATA", "WHEEL"}) {
    const ZipMember* member = zip.find(fmt::format("{}/{}", folders[0], name));
    if (member == nullptr || member->folder)
      throw not_a_wheel(fmt::format("it has no {} file", name));
  }
  return folders[0];
}

MemberTest info_file_called(std::string_view name) {
  return [ending = fmt::format(".dist-info/{}", name)](const std::string& path) {
    return path.ends_with(ending) && std::ranges::count(path, '/') == 1;
  };
}

std::string only_text_in(const Members& members) {
  return members.empty() ? "" : members.begin()->second;
}

Placement Placement::of(std::string_view member) {
  const size_t first = member.find('/');
  if (first == std::string_view::npos || !member.substr(0, first).ends_with(".data"))
    return {Scheme::root, member};
  const std::string_view rest = member.substr(first + 1);
  for (const auto& [folder, scheme] :
       {std::pair<std::string_view, Scheme>{"purelib/", Scheme::purelib},
        {"platlib/", Scheme::platlib},
        {"scripts/", Scheme::scripts},
        {"data/", Scheme::data},
        {"headers/", Scheme::headers}}) {
    if (rest.starts_with(folder)) return {scheme, rest.substr(folder.size())};
  }
  throw not_a_wheel(
      fmt::format("`{}` is not in purelib, platlib, scripts, data or headers", member));
}

std::vector<EntryPoint> parse_entry_points(std::string_view text) {
  std::vector<EntryPoint> points;
  for (const IniEntry& entry : parse_ini(text, "=")) {
    if (entry.section != "console_scripts" && entry.section != "gui_scripts") continue;
    const std::string target = before(entry.value, "[");
    const EntryPoint point{entry.key, trim(before(target, ":")), trim(after(target, ":"))};
    const auto allowed = [](char c) {
      return is_alnum(c) || has("._-+@:,[]", {&c, 1}) || static_cast<uint8_t>(c) >= 0x80;
    };
    if (point.name.empty() || point.name == "." || point.name == ".." || point.name.size() > 200 ||
        !std::ranges::all_of(point.name, allowed)) {
      throw not_a_wheel(fmt::format("`{}` is not a safe name for a script", point.name));
    }
    if (!is_dotted_name(point.module) || !is_dotted_name(point.attribute)) {
      throw not_a_wheel(
          fmt::format("the script {} does not name a function as module:function", point.name));
    }
    points.push_back(point);
  }
  return points;
}

}  // namespace provision
