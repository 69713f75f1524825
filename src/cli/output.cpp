#include "cli/output.h"

#include <unistd.h>

#include <cstdio>

#include "util/encoding.h"
#include "util/terminal.h"

namespace provision {
namespace {

const char* word_for(Draft::Entry::Action action) {
  switch (action) {
    case Draft::Entry::Action::added:
      return "added";
    case Draft::Entry::Action::replaced:
      return "replaced";
    case Draft::Entry::Action::removed:
      return "removed";
    case Draft::Entry::Action::unchanged:
      break;
  }
  return "unchanged";
}

}  // namespace

std::string format_markdown(const std::vector<Strings>& rows) {
  std::string text;
  for (Strings row : rows) {
    for (std::string& cell : row) cell = replace_all(cell, "|", "\\|");
    const bool heading = text.empty();
    text += fmt::format("| {} |\n", join(row, " | "));
    if (heading) text += fmt::format("|{}|\n", join(Strings(row.size(), "---"), "|"));
  }
  return text;
}

Json key_json(const Key& key) {
  return {{"key", key.str()},
          {"python", text_or_null(key.python.str())},
          {"torch", text_or_null(key.torch)},
          {"cuda", text_or_null(key.backend.str())},
          {"cxx11abi", key.cxx11abi ? Json(*key.cxx11abi) : Json()},
          {"sm", to_strings(key.gpu.cuda_part().native)},
          {"gfx", to_strings(key.gpu.hip_targets())},
          {"platform", text_or_null(key.platform)}};
}

std::string describe_imports(const Strings& imported, const Strings& not_imported,
                             const std::string& why_none) {
  if (!why_none.empty()) return fmt::format("No package was imported, because of {}\n", why_none);
  const std::string done =
      imported.empty() ? "No package was imported" : "Imported " + join_some(imported, 6);
  if (not_imported.empty())
    return done + (imported.empty() ? ", since there is none to try\n" : "\n");
  return fmt::format("{}; {} could not be imported here\n", done, join_some(not_imported, 6));
}

std::string for_stdout(const std::string& text, bool is_verbatim) {
  const size_t width = is_verbatim ? 0 : terminal_width(STDOUT_FILENO);
  return width > 0 ? wrap(printable(text), width) : printable(text);
}

void print(const std::string& text) {
  if ((std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) && errno != EPIPE)
    throw system_failure("write to", "standard output", errno);
}

Result save_draft(const Draft& draft) {
  return result_of(draft.save());
}

Result result_of(const Draft::Saved& saved) {
  Result result{{{"changes", Json::array()}, {"skipped", saved.skipped}, {"notes", saved.notes}}};
  std::vector<Strings> rows;
  for (const Draft::Entry& entry : saved.entries) {
    result.json["changes"].push_back({{"action", word_for(entry.action)},
                                      {"name", entry.name},
                                      {entry.sha256.empty() ? "detail" : "key", entry.detail},
                                      {"sha256", text_or_null(entry.sha256)}});
    std::string detail = entry.detail == entry.name ? "" : entry.detail;
    if (!entry.scope.is_whole()) {
      result.json["changes"].back()[entry.scope.kind == Scope::Kind::group ? "group" : "row"] =
          entry.scope.name;
      detail = trim(fmt::format("{} ({})", detail, entry.scope.describe()));
    }
    if (!entry.file.empty()) {
      result.json["changes"].back()["file"] = entry.file;
      detail = trim(fmt::format("{} in {}", detail, entry.file));
    }
    rows.push_back({word_for(entry.action), entry.name, detail});
    if (!entry.found) continue;
    const FoundPin& found = *entry.found;
    result.json["changes"].back().update({{"version", found.version},
                                          {"source", text_or_null(found.pin.source)},
                                          {"trust", text_or_null(found.trust)},
                                          {"url", text_or_null(found.pin.origin.url())}});
    rows.back()[1] += " " + found.version;
    if (!found.builder.empty()) rows.push_back({"", "", "built by " + found.builder});
  }
  result.text = format_columns(rows);
  if (!saved.skipped.empty())
    result.text += fmt::format("\nNot carried over:\n{}\n", indent(join(saved.skipped, "\n")));
  if (!saved.notes.empty())
    result.text +=
        fmt::format("\nCarried over with a difference:\n{}\n", indent(join(saved.notes, "\n")));
  result.is_summary = saved.skipped.empty() && saved.notes.empty();
  return result;
}

}  // namespace provision
