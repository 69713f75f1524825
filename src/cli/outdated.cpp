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
                 {"releases", Json::array()},
                 {"torch", text_or_null(found.torch)},
                 {"newest_torch", text_or_null(found.newest_torch)},
                 {"next_torch", text_or_null(found.next_torch)},
                 {"blockers", Json::array()}}};
  std::vector<Strings> rows{{"Package", "Now", "Can move to", "Latest", "Remark"}};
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
    rows.push_back({pinned.package, pinned.version, describe_newer(package), package.latest,
                    "pinned for " + key.str()});
    if (package.held && package.newer) add_unique(held, pinned.package);
    can_move = can_move || (package.newer && !package.held);
  }
  for (const NewerRelease& release : found.releases) {
    result.json["releases"].push_back({{"package", release.package},
                                       {"version", release.locked},
                                       {"newer", text_or_null(release.allowed)},
                                       {"latest", release.latest},
                                       {"held_by", release.held_by},
                                       {"required", release.is_required}});
    rows.push_back({release.package, release.locked,
                    release.allowed.empty() ? "-" : release.allowed, release.latest,
                    release.held_by.empty() ? "" : "held by " + join_some(release.held_by, 2)});
    can_move = can_move || !release.allowed.empty();
  }
  for (const Mismatch& blocker : found.blockers)
    result.json["blockers"].push_back(
        {{"package", blocker.subject}, {"reason", blocker.predicate()}});

  result.text = rows.size() > 1 ? format_columns(rows) : "";
  if (!found.has_lock) {
    result.text += "Nothing is locked yet, so only pins are compared\n";
  } else if (found.releases.empty()) {
    result.text += "No package of an index has a newer release\n";
  }
  if (!found.torch.empty()) result.text += "\n" + describe_torches(found);
  if (can_move) result.text += "`provision upgrade` moves them.\n";
  for (const std::string& name : held)
    result.text +=
        fmt::format("{0} is not from a source; `provision upgrade {0}` moves it.\n", name);
  return result;
}

}  // namespace

CommandSpec outdated_command() {
  return {"outdated",
          "Show newer releases and builds, and what holds them back",
          Options{manifest_argument()} + source_options(),
          {"provision outdated", "provision outdated --community --json"},
          run_outdated};
}

}  // namespace provision
