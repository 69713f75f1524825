#include "project/script.h"

#include "project/manifest.h"
#include "project/pin_parser.h"
#include "util/encoding.h"
#include "util/text_file.h"

namespace provision {
namespace {

/// What follows the `#`; nothing if the line is no comment.
std::optional<std::string> comment_in(const std::string& line) {
  if (!line.starts_with('#')) return std::nullopt;
  return line.substr(line.starts_with("# ") ? 2 : 1);
}

bool opens_block(const std::string& line) {
  return words(comment_in(line).value_or("")) == Strings{"///", "script"};
}

bool ends_within_string(const std::string& toml) {
  return std::ranges::any_of(Strings{"\"\"\"", "'''"}, [&](const std::string& quotes) {
    return split(replace_all(toml, quotes, "\x01"), '\x01').size() % 2 == 0;
  });
}

/// With an empty line for each one of the script's above it.
std::string block_at(const Strings& source, size_t start, const std::string& name) {
  std::string toml(start + 1, '\n');
  for (size_t at = start + 1; at < source.size(); ++at) {
    const std::optional<std::string> comment = comment_in(source[at]);
    if (!comment) break;
    if (trim(*comment) == "///" && !ends_within_string(toml)) return toml;
    toml += *comment + "\n";
  }
  throw Error(
      Code::usage,
      fmt::format("{}:{}: the block that `# /// script` opens is not closed", name, start + 1),
      "start each of its lines with `#`, blank ones too, and end it with `# ///`");
}

void validate_script(const Toml& root, const std::string& name) {
  Fields fields(name);
  fields.expect_table(root, "the script's metadata", {"dependencies", "requires-python", "tool"});
  parse_requirements(root["dependencies"], fields);
  if (root["dependencies"].is(Toml::Kind::string))
    fields.problem(root["dependencies"], "`dependencies` must be a list, in square brackets");
  if (const Toml& range = root["requires-python"]; !Specifier::parse(fields.text(range)))
    fields.problem(range, "`requires-python` must be like \">=3.11\"");
  fields.expect_table(root["tool"]["provision"], "[tool.provision]", {});
  fields.finish("correct the script's `# /// script` block");
  if (const Toml& own = root["tool"]["provision"]) Manifest::of(own, name);
}

}  // namespace

std::optional<ScriptMetadata> ScriptMetadata::of(std::string_view source, const std::string& name) {
  // Only the block has to be UTF-8, so the rest is not decoded.
  const Strings all =
      lines(replace_all(replace_all(without_bom(source), "\r\n", "\n"), "\r", "\n"));
  const auto first = std::ranges::find_if(all, opens_block);
  if (first == all.end()) return std::nullopt;
  if (const auto second = std::find_if(first + 1, all.end(), opens_block); second != all.end())
    throw Error(Code::usage,
                fmt::format("{}:{}: there is a second `# /// script` block", name,
                            second - all.begin() + 1),
                "join the two");
  const std::string text = decode_text(block_at(all, first - all.begin(), name), name);
  Toml project = parse_toml(text, name);
  validate_script(project, name);
  Toml root{.kind = Toml::Kind::table, .items = {project["tool"]}};
  project.name = "project";
  root.items.push_back(std::move(project));
  return ScriptMetadata{trim(text), std::move(root)};
}

std::string ScriptMetadata::manifest_text() const {
  return format_toml(root["tool"]["provision"], "");
}

}  // namespace provision
