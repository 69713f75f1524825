#include "project/fields.h"

#include "util/error.h"
#include "util/hash.h"

namespace provision {

void Fields::finish(const std::string& hint) {
  constexpr size_t most_shown = 50;
  if (problems_.empty()) return;
  std::ranges::stable_sort(problems_,
                           [](const auto& a, const auto& b) { return a.first < b.first; });
  Strings shown;
  for (const auto& [line, text] : problems_) {
    if (shown.size() < most_shown)
      shown.push_back(fmt::format("{}:{}: {}", file_, std::max<size_t>(line, 1), text));
  }
  if (shown.size() == 1) throw Error(Code::usage, shown[0], hint);
  throw Error(
      Code::usage,
      fmt::format("{} has {} problems\n\n{}", file_, problems_.size(), indent(join(shown, "\n"))),
      hint);
}

bool Fields::expect_table(const Toml& table, std::string_view what, const Strings& known,
                          const Strings& misplaced) {
  if (!table.is(Toml::Kind::table)) {
    if (table)
      problem(table,
              fmt::format("{} must be a table{}", what,
                          known.empty() ? "" : fmt::format(" with fields such as `{}`", known[0])));
    return false;
  }
  for (const Toml& item : table.items) {
    if (known.empty() || includes(known, item.name)) continue;
    std::string advice = did_you_mean(item.name, known);
    if (item.name == "hash" && includes(known, "sha256")) advice = "; did you mean `sha256`?";
    if (item.name == "dependencies" && includes(known, "requires"))
      advice = "; did you mean `requires`?";
    if (includes(misplaced, item.name))
      advice = "; it belongs at the top of the file, above every [table]";
    problem(item, fmt::format("unknown field `{}` in {}{}", item.name, what,
                              advice.empty() ? fmt::format("; the fields are {}", join(known, ", "))
                                             : advice));
  }
  return true;
}

std::string Fields::text(const Toml& value) {
  if (value && !value.is(Toml::Kind::string))
    problem(value, fmt::format("`{}` must be text in quotes", value.name));
  return value.is(Toml::Kind::string) ? value.text : "";
}

bool Fields::flag(const Toml& value, bool fallback) {
  if (value && !value.is(Toml::Kind::boolean))
    problem(value, fmt::format("`{}` must be true or false, with no quotes", value.name));
  return value.is(Toml::Kind::boolean) ? value.is_true() : fallback;
}

std::vector<const Toml*> Fields::list(const Toml& value) {
  std::vector<const Toml*> items;
  if (value.is(Toml::Kind::string)) return {&value};
  if (value && !value.is(Toml::Kind::array)) {
    problem(value, fmt::format("`{0}` must be a list of text in quotes, as in {0} = [\"{1}\"]",
                               value.name, value.text.empty() ? "…" : value.text));
    return items;
  }
  for (const Toml& item : value.items) {
    if (item.is(Toml::Kind::string)) {
      items.push_back(&item);
    } else {
      problem(item, fmt::format("each item of `{}` must be text in quotes", value.name));
    }
  }
  return items;
}

Strings Fields::texts(const Toml& value) {
  return each_of(list(value), &Toml::text);
}

std::string Fields::sha256(const Toml& value) {
  const std::string written = text(value);
  std::string hash = normalize_sha256(written);
  if (hash.empty() && value.is(Toml::Kind::string)) {
    problem(value, fmt::format("`sha256` must be 64 hex digits, and `{}` has {} characters; "
                               "`provision add URL` computes it",
                               written.substr(0, 80), written.size()));
  }
  return hash;
}

void Fields::check_format(const Toml& format, int supported) {
  if (format.is(Toml::Kind::integer) && format.number > supported) {
    throw Error(Code::usage,
                fmt::format("{} has format {}, and this provision reads up to format {}", file_,
                            format.number, supported),
                "upgrade provision; a newer one wrote this file");
  }
  if (format && (!format.is(Toml::Kind::integer) || format.number < 1))
    problem(format, fmt::format("`format` must be {}", supported));
}

}  // namespace provision
