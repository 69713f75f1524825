#include "project/image_spec.h"

#include <fmt/format.h>

#include "project/pin_parser.h"
#include "util/error.h"
#include "util/paths.h"

namespace provision {
namespace {

std::string parse_place(const Toml& value, std::string_view what, Fields& fields) {
  std::string path = fields.text(value);
  if (value.is(Toml::Kind::string) &&
      (!path.starts_with('/') || path.find('\0') != std::string::npos))
    fields.problem(value, fmt::format("{} must be a path in the image that starts with /", what));
  return path;
}

std::optional<Strings> parse_words(const Toml& value, Fields& fields) {
  if (!value) return std::nullopt;
  if (value.is(Toml::Kind::array)) return fields.texts(value);
  fields.problem(
      value,
      fmt::format(R"(`{}` must be a list of words, such as ["python", "-m", "app"])", value.name));
  return std::nullopt;
}

}  // namespace

ImageName base_named(const std::string& text) {
  ImageName name = ImageName::of(trim(text));
  if (name.kind != ImageName::Kind::archive) return name;
  throw Error(Code::usage, fmt::format("{} is an archive, which cannot be a base", text),
              "unpack it into a folder with tar, and name that as oci:FOLDER");
}

std::optional<ImageSpec> parse_image(const Toml& table, Fields& fields) {
  if (!fields.expect_table(table, "[image]",
                           {"base", "path", "copy", "workdir", "user", "entrypoint", "cmd"},
                           top_level_fields()))
    return std::nullopt;
  ImageSpec image{.workdir = parse_place(table["workdir"], "`workdir`", fields),
                  .user = table["user"].is(Toml::Kind::integer) ? table["user"].text
                                                                : fields.text(table["user"]),
                  .entrypoint = parse_words(table["entrypoint"], fields),
                  .cmd = parse_words(table["cmd"], fields)};
  try {
    if (const std::string base = fields.text(table["base"]); table["base"].is(Toml::Kind::string))
      image.base = base_named(base);
  } catch (const Error& error) {
    fields.problem(table["base"], fmt::format("{}; {}", error.what(), error.hint()));
  }
  if (table["path"]) image.path = parse_place(table["path"], "`path`", fields);
  if (has(image.path, ":"))
    fields.problem(table["path"], "`path` goes on PATH, and so cannot hold a colon");
  if (!fields.expect_table(table["copy"], "`copy`", {})) return image;
  for (const Toml& item : table["copy"].items) {
    if (item.is(Toml::Kind::table)) {
      fields.problem(
          item, "in `copy`, write a name that has a dot in quotes, as \"train.py\" = \"/app/\"");
    } else if (item.name.empty()) {
      fields.problem(item, "in `copy`, the manifest's own folder is \".\"");
    } else {
      image.copies.emplace_back(
          item.name, parse_place(item, fmt::format("the place of `{}`", item.name), fields));
    }
  }
  return image;
}

}  // namespace provision
