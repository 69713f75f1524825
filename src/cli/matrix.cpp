#include "cli/locate.h"
#include "cli/options.h"
#include "cli/output.h"
#include "util/terminal.h"
#include "workflow/check.h"

namespace provision {
namespace {

/// The table if it fits, and otherwise a paragraph for each row.
std::string fitted(const std::vector<Strings>& table) {
  std::string text = format_columns(table);
  if (before(text, "\n").size() <= usual_width) return text;
  text.clear();
  for (size_t row = 1; row < table.size(); ++row) {
    const Strings& cells = table[row];
    Strings served;
    Strings unserved;
    for (size_t gpu = 2; gpu < cells.size(); ++gpu)
      (cells[gpu] == "yes" ? served : unserved).push_back(table[0][gpu]);
    text += cells[0] + (cells[1] == "-" ? "\n" : fmt::format(" (driver {})\n", cells[1]));
    if (!served.empty()) text += fmt::format("  runs on {}\n", join(served, ", "));
    if (!unserved.empty()) text += fmt::format("  not on  {}\n", join(unserved, ", "));
  }
  return wrap(text, usual_width, 8);
}

Result run_matrix(const Arguments& arguments, Session& session) {
  Workspace workspace(session, manifest_from(arguments, session.reporter));
  Host named;
  named.override_gpus(session.settings.gpus);
  const std::vector<GpuModel> gpus =
      named.gpu.gpus.empty() ? gpus_for_matrix(workspace) : named.gpu.gpus;
  const auto label = [](const GpuModel& gpu) {
    return gpu.name.empty() ? gpu.arch.word() : gpu.name;
  };
  std::vector<Strings> table{{"Row", "Driver"}};
  for (const GpuModel& gpu : gpus) table[0].push_back(label(gpu));
  Result result{{{"rows", Json::array()}}};
  Strings unread;
  for (const MatrixLine& line : matrix(workspace, gpus)) {
    Strings& cells = table.emplace_back(
        Strings{line.row, line.driver.empty() ? "-" : before(line.driver, ".") + "+"});
    Json entry{{"name", line.row}, {"driver", text_or_null(line.driver)}, {"unread", line.unread}};
    append(unread, line.unread);
    for (size_t i = 0; i < gpus.size(); ++i) {
      const bool runs = line.runs[i];
      cells.emplace_back(runs ? "yes" : "-");
      entry["gpus"][label(gpus[i])] = runs;
    }
    result.json["rows"].push_back(entry);
  }
  result.text = arguments.flag("markdown") ? format_markdown(table) : fitted(table);
  result.is_verbatim = true;
  sort_unique(unread);
  if (!unread.empty())
    session.reporter.info(describe_unread(unread) + "; `provision check` reads them");
  return result;
}

}  // namespace

CommandSpec matrix_command() {
  return {"matrix",
          "Show which rows run on which GPUs",
          {manifest_argument(), flag("markdown", "Print a Markdown table")},
          {"provision matrix", "provision matrix --markdown --gpu a100 --gpu h100"},
          run_matrix};
}

}  // namespace provision
