#include "hosting/upload_place.h"

#include <fmt/format.h>

#include "net/secrets.h"

namespace provision {

std::string Upload::place() const {
  return fmt::format("{}/{}/{}", package, key.str(), file.filename().string());
}

std::string with_table_row(const std::string& readme, const Upload& upload) {
  const std::string row = fmt::format("| {} | `{}` | [{}]({}) | `{}` |", upload.package,
                                      upload.key.str(), upload.file.filename().string(),
                                      percent_encode(upload.place(), "/"), upload.sha256);
  if (has(readme, row)) return readme;
  const std::string line_break = has(readme, "\r\n") ? "\r\n" : "\n";
  const auto as_lines = [&](const Strings& lines) { return join(lines, line_break) + line_break; };
  const std::string mark = "<!-- provision wheels -->";
  const std::string heading = "| Package | Key | Wheel | SHA256 |";
  const std::string rule = "|---|---|---|---|";

  // The text is somebody's own, so lines are only ever added to it.
  std::string text = readme;
  if (!text.empty() && !text.ends_with('\n')) text += line_break;
  if (!has(text, mark)) {
    if (!text.empty()) text += line_break;
    return text +
           as_lines({"## Wheels", "", mark, heading, rule, row, "<!-- /provision wheels -->"});
  }
  const auto next_line = [&](size_t at) { return text.find('\n', at) + 1; };
  const size_t below_mark = next_line(text.find(mark));
  size_t at = std::min(text.find_first_not_of("\r\n", below_mark), text.size());
  if (text[at] != '|') return text.insert(below_mark, as_lines({heading, rule, row, ""}));
  for (size_t passed = 0; text[at] == '|'; ++passed, at = next_line(at)) {
    if (passed >= 2 && text.compare(at, row.size(), row) > 0) break;
  }
  return text.insert(at, as_lines({row}));
}

std::string record_to_share(Json record) {
  Variables variables;
  for (const auto& [name, value] : member(record, "env").items())
    variables[name] = text_of(record["env"], name.c_str());
  for (const auto& [name, value] : variables) {
    const std::string plain = without_secrets(value, variables);
    if (is_secret(name, plain) || plain == "***") {
      record["env"].erase(name);
    } else {
      record["env"][name] = plain;
    }
  }
  if (const std::string given = text_of(member(record, "source"), "given"); !given.empty())
    record["source"]["given"] = without_secrets(given, variables);
  return dump_json(record) + "\n";
}

fs::path record_of(const fs::path& wheel) {
  return wheel.string() + ".build.json";
}

}  // namespace provision
