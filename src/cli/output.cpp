#include "cli/output.h"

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
          {"sm", to_strings(key.gpu.cubin)},
          {"platform", text_or_null(key.platform)}};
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
