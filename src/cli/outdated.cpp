#include "workflow/outdated.h"
#include "cli/locate.h"
#include "cli/options.h"
#include "cli/searching.h"

namespace provision {
namespace {

std::string describe_newer(const Outdated::Package& package) {
  if (!package.newer) return "-";
  return fmt::format("{} from {}", package.newer->version, package.newer->source);
}

std::string describe_torches(const Outdated& found) {
  if (found.torch.empty()) return "";
  std::string text =
      found.newest_torch == found.torch
          ? fmt::format("torch {} is the newest that every pin has a build for.\n", found.torch)
          : fmt::format("torch {} can move to {}, which every pin has a build for.\n", found.torch,
                        found.newest_torch);
  text += fmt::format("What blocks torch {}:\n", found.next_torch);
  for (const Mismatch& blocker : found.blockers)
    text += fmt::format("  {}: {}\n", blocker.subject, blocker.predicate());
  return text;
}

Result run_outdated(const Arguments& arguments, Session& session) {
  const Outdated found = outdated(session, manifest_from(arguments, session.reporter),
                                  finder_options_from(arguments, Refresh::none));
  Result result{{{"packages", Json::array()},
                 {"torch", text_or_null(found.torch)},
                 {"newest_torch", text_or_null(found.newest_torch)},
                 {"next_torch", text_or_null(found.next_torch)},
                 {"blockers", Json::array()}}};
  std::vector<Strings> rows{{"Package", "Pinned", "For", "Newer there", "Latest"}};
  bool can_move = found.newest_torch != found.torch;
  Strings held;
  for (const Outdated::Package& package : found.packages) {
    const ShownBuild& pinned = package.pinned;
    Json& entry = result.json["packages"].emplace_back(build_json(pinned));
    entry.update({{"newer", package.newer ? build_json(*package.newer) : Json()},
                  {"latest", text_or_null(package.latest)},
                  {"held", package.held}});
    const Key key{pinned.key.torch, pinned.key.torch_or_higher, pinned.key.backend,
                  pinned.key.python};
    rows.push_back(
        {pinned.package, pinned.version, key.str(), describe_newer(package), package.latest});
    if (package.held && package.newer) add_unique(held, pinned.package);
    can_move = can_move || (package.newer && !package.held);
  }
  for (const Mismatch& blocker : found.blockers)
    result.json["blockers"].push_back(
        {{"package", blocker.subject}, {"reason", blocker.predicate()}});

  result.text = found.packages.empty() ? "Nothing is pinned\n" : format_columns(rows);
  if (!found.torch.empty()) result.text += "\n" + describe_torches(found);
  if (can_move) result.text += "`provision upgrade` moves the pins.\n";
  for (const std::string& name : held)
    result.text +=
        fmt::format("{0} is not from a source; `provision upgrade {0}` moves it.\n", name);
  return result;
}

}  // namespace

CommandSpec outdated_command() {
  return {"outdated",
          "Show newer builds of the pins, and the newest torch they share",
          Options{manifest_argument()} + source_options(),
          {"provision outdated", "provision outdated --community --json"},
          run_outdated};
}

}  // namespace provision
