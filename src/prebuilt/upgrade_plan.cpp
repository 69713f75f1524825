#include "prebuilt/upgrade_plan.h"

#include "prebuilt/not_found.h"

namespace provision {
namespace {

Version series_of_row(const Situation& situation) {
  return Version::of(situation.row.key.torch_series());
}

/// Two declared rows that differ only in their torch would become one.
bool is_older_twin(const Situation& situation, const Situations& all) {
  const auto without_torch = [](Key key) {
    key.torch.clear();
    key.backend = key.backend.shortened(1);
    return key;
  };
  return situation.declared != nullptr && std::ranges::any_of(all, [&](const Situation& other) {
           return other.declared != situation.declared &&
                  without_torch(other.row.key) == without_torch(situation.row.key) &&
                  series_of_row(other) > series_of_row(situation);
         });
}

}  // namespace

UpgradePlanner::UpgradePlanner(Finder& finder, UpgradeRequest request)
    : finder_(finder),
      project_(finder.project()),
      here_(finder.here()),
      request_(std::move(request)),
      situations_(situations_of(project_, here_, {})) {
  const Manifest& manifest = project_.manifest;
  Strings pinned;
  for (const Pin& pin : manifest.pins) add_unique(pinned, pin.name);
  Strings rows;
  for (const Situation& situation : situations_) rows.push_back(situation.row.name);
  const auto is_named = [&](const Situation& each) { return each.row.is_called(request_.row); };
  if (std::ranges::none_of(situations_, is_named)) {
    throw Error(Code::usage, fmt::format("there is no row `{}`", request_.row),
                fmt::format("the rows are {}", join_some(rows, 30)));
  }

  // A newer build is not worth a GPU, unless its torch is asked for.
  for (Situation& situation : situations_) situation.may_lose_gpus = request_.key != Key{};

  // Another torch takes every pin along.
  const bool takes_all = request_.names.empty() || request_.key != Key{};
  Wants all;
  for (const std::string& name : pinned) {
    if (takes_all || includes(request_.names, name))
      all.push_back(want_of(name, project_, situations_[0]));
  }
  finder_.supplies(all, situations_);
  for (const Want& want : all) {
    const bool moves = includes(request_.names, want.name) || may_move(want.name);
    (moves ? movable_ : held_).push_back(want.name);
  }
}

/// A wheel that was pinned by its link may be a patched one, which a public build must not replace.
bool UpgradePlanner::may_move(const std::string& name) {
  const std::vector<Prebuilt*> listed = finder_.listings().builds_of(name);
  return std::ranges::all_of(project_.manifest.pins, [&](const Pin& pin) {
    const auto vouches = [&](const Prebuilt* build) {
      return build->file.sha256 == pin.sha256 ||
             (pin.origin.is_url() &&
              (build->source->in_manifest ||
               percent_decode(build->file.url.stored()) == percent_decode(pin.origin.url())));
    };
    if (pin.name != name) return true;
    return !pin.contains && (!pin.source.empty() || std::ranges::any_of(listed, vouches));
  });
}

void UpgradePlanner::require_own_sources() {
  for (const Pin& pin : project_.manifest.pins) {
    for (const Source* source : finder_.listings().unread(pin.name)) {
      if (source->name != pin.source) continue;
      throw Error(Code::network,
                  fmt::format("whether {} has a newer build is not known, since {} is down",
                              pin.name, source->name),
                  "try again, or name a mirror with --source NAME=URL");
    }
  }
}

Wants UpgradePlanner::wants_of(const Situation& situation) const {
  Wants wants;
  for (const Pin& pin : situation.row.pins) {
    Want& want = wants.emplace_back(want_of(pin.name, project_, situation));
    want.frozen = !includes(movable_, pin.name);
    const Version version = Prebuilt::pinned(pin, finder_.sources(), project_).version;
    // Only a torch that is asked for is worth an older version.
    const auto floor = Specifier::parse(">=" + version.str());
    if (request_.key == Key{} && !version.empty() && floor) want.versions.push_back(*floor);
  }
  for (const Mismatch& problem : situation.row.problems) {
    if (includes(movable_, problem.subject))
      wants.push_back(want_of(problem.subject, project_, situation));
  }
  return wants;
}

std::vector<const Situation*> UpgradePlanner::movers() const {
  std::vector<const Situation*> all;
  Version newest;
  for (const Situation& situation : situations_) {
    const Row& row = situation.row;
    if (!situation.row.is_called(request_.row) || row.host_torch ||
        series_of_row(situation).empty() || (row.key.is_snapshot() && request_.key.torch.empty()))
      continue;
    all.push_back(&situation);
    newest = std::max(newest, series_of_row(situation));
  }
  std::erase_if(all, [&](const Situation* situation) {
    if (request_.key.torch.empty()) return series_of_row(*situation) < newest;
    return request_.row.empty() && is_older_twin(*situation, situations_);
  });
  // The first one's builds lead the search.
  std::ranges::stable_sort(all, std::greater(),
                           [](const Situation* situation) { return situation->row.pins.size(); });
  return all;
}

Situation UpgradePlanner::moved(const Situation& situation, const std::string& torch) const {
  Situation result = situation;
  Key& key = result.key;
  const bool stays = !torch.empty() && torch_agrees(key, {torch}) && request_.key.backend.empty();
  if (stays && refines(key.torch, torch)) return result;
  if (!torch.empty()) result.name += " with torch " + torch;
  result.present = {};
  result.usual_backend = key.backend;
  key.torch = torch.empty() ? key.torch_series() : torch;
  key.torch_or_higher = torch.empty();
  key.cxx11abi = request_.key.cxx11abi;
  if (!key.backend.is_cuda()) return result;
  // Another CUDA major needs another driver, so it has to be asked for in some way.
  const bool may_change_major = request_.key != Key{} || here_.names_driver;
  key.backend = may_change_major ? request_.key.backend : key.backend.shortened(1);
  return result;
}

/// Nothing unless every one can. No wheel is fetched before the listings say that they can.
std::optional<std::vector<UpgradePlanner::Move>> UpgradePlanner::move_all(
    const std::vector<const Situation*>& movers, const std::string& torch) {
  for (const Situation* mover : movers) {
    if (!finder_.foresee(moved(*mover, torch), wants_of(*mover))) return std::nullopt;
  }
  std::vector<Move> moves;
  for (const Situation* mover : movers) {
    moves.push_back({mover, finder_.settle(moved(*mover, torch), wants_of(*mover))});
    if (!moves.back().to) return std::nullopt;
  }
  return moves;
}

std::vector<UpgradePlanner::Move> UpgradePlanner::move_to_newest(
    const std::vector<const Situation*>& movers) {
  if (movers.empty()) return {};
  Situation lead = moved(*movers[0], "");
  while (const auto best = finder_.foresee(lead, wants_of(*movers[0]))) {
    const std::string torch = best->torch_key.torch_series();
    if (auto moves = move_all(movers, torch)) return *moves;
    lead.refused_torches.push_back(torch);
  }
  return {};
}

std::vector<UpgradePlanner::Move> UpgradePlanner::move_as_asked(
    const std::vector<const Situation*>& movers) {
  if (movers.empty()) {
    throw Error(
        Code::usage, fmt::format("no row of {} names a torch to move", project_.manifest.name),
        fmt::format("ask for it with `provision add 'torch=={}.*'`", request_.key.torch_series()));
  }
  if (auto moves = move_all(movers, request_.key.torch)) return *moves;
  for (const Situation* mover : movers) {
    const Situation situation = moved(*mover, request_.key.torch);
    const Wants wants = wants_of(*mover);
    if (const auto outcome = finder_.foresee(situation, wants); !outcome)
      throw not_found(finder_, situation, wants, outcome);
  }
  const Situation first = moved(*movers[0], request_.key.torch);
  throw not_found(finder_, first, wants_of(*movers[0]), {});
}

std::vector<UpgradePlanner::Move> UpgradePlanner::plan() {
  std::vector<Move> moves =
      request_.key.torch.empty() ? move_to_newest(movers()) : move_as_asked(movers());
  for (const Situation& situation : situations_) {
    if (std::ranges::find(moves, &situation, &Move::from) != moves.end()) continue;
    const bool is_named = situation.row.is_called(request_.row);
    moves.push_back({&situation, is_named ? finder_.settle(situation, wants_of(situation))
                                          : Finder::Outcome{}});
  }
  std::ranges::sort(moves, {}, &Move::from);
  return moves;
}

}  // namespace provision
