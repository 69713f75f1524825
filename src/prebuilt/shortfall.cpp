#include "prebuilt/shortfall.h"

#include "prebuilt/build_fit.h"
#include "solve/torches.h"

namespace provision {
namespace {

/// Less is nearer, and an earlier field counts for more.
struct Distance {
  size_t mismatches = SIZE_MAX;
  /// One that was read and refused is the one that the user will want to hear of.
  bool unread = true;
  uint64_t torches_away = 0;
  uint64_t pythons_away = 0;

  auto operator<=>(const Distance&) const = default;
};

struct Nearest {
  const Prebuilt* build = nullptr;
  Mismatches mismatches;
  Distance distance;
};

uint64_t torches_between(const Key& a, const Key& b) {
  const auto place = [](const Key& key) {
    const Version version = Version::of(key.torch);
    return static_cast<int64_t>(version.part(0) * 100 + version.part(1));
  };
  return a.torch.empty() ? 0 : static_cast<uint64_t>(std::abs(place(a) - place(b)));
}

uint64_t pythons_between(const Key& a, const Key& b) {
  if (a.python.empty()) return 0;
  return std::max(a.python.minor(), b.python.minor()) -
         std::min(a.python.minor(), b.python.minor());
}

/// `here` has each build's mismatches that hold for every torch.
Nearest nearest_build(const Supply& supply, const std::vector<Mismatches>& here,
                      const Key& torch_key, const Situation& situation) {
  Nearest worst{.distance = {0}};
  for (const GpuNeed& gpus : GpuNeed::parts(situation, torch_key)) {
    Nearest nearest;
    for (size_t i = 0; i < supply.builds.size(); ++i) {
      if (here[i].size() > nearest.distance.mismatches) continue;
      const Prebuilt& build = *supply.builds[i];
      // That a pin is for another torch is no news, if the sources have anything to tell of.
      if (build.pin != nullptr && supply.builds.back()->pin == nullptr &&
          !torch_agrees(build.key, torch_key))
        continue;
      Mismatches all = here[i];
      append(all, mismatches_for(build, torch_key, situation, gpus));
      const bool was_tried = build.known == Prebuilt::Known::binaries &&
                             torch_agrees(build.key, torch_key) &&
                             agree(build.key.backend, torch_key.backend);
      const Distance distance{all.size(), !was_tried, torches_between(build.key, torch_key),
                              pythons_between(build.key, torch_key)};
      const bool is_newer = distance == nearest.distance && build.version > nearest.build->version;
      if (distance < nearest.distance || is_newer) nearest = {&build, std::move(all), distance};
    }
    if (nearest.distance.mismatches > worst.distance.mismatches) worst = nearest;
  }
  return worst;
}

Mismatch blocker_of(const std::string& package, const Nearest& nearest) {
  Mismatch blocker{.of = Mismatch::Of::search,
                   .part = Part::unlisted,
                   .subject = package,
                   .causes = nearest.mismatches};
  if (const Prebuilt* build = nearest.build) {
    const bool is_pin = build->pin != nullptr;
    blocker.part = is_pin ? Part::nearest_pin : Part::nearest_build;
    blocker.wanted = is_pin ? std::to_string(build->pin->line) : build->version.str();
    blocker.had = is_pin ? "" : build->source->name;
  }
  return blocker;
}

/// "cu12 cu13" by the series of torch, or by "any".
using Cells = std::map<std::string, std::set<std::string>>;

void note_in(Cells& cells, const Key& key) {
  if (key.is_snapshot()) return;
  const std::string series = key.torch_series();
  cells[series.empty() ? "any" : series].insert(
      key.backend.empty() ? "yes" : key.backend.shortened(1).variant());
}

/// What the hardware could run, whatever torch and CUDA the row has.
Cells cells_of(const Supply& supply, const Situation& situation) {
  Situation open{.name = situation.name,
                 .key = {.python = situation.key.python, .platform = situation.key.platform},
                 .gpu = situation.gpu,
                 .gpu_rule = situation.gpu_rule,
                 .glibc = situation.glibc};
  if (situation.key.backend.excludes_cuda()) open.key.backend = situation.key.backend;
  Cells cells;
  for (const Prebuilt* build : fitting_builds(open, {supply}, {})) {
    if (!build->was_refused()) note_in(cells, build->key);
  }
  return cells;
}

}  // namespace

NearestMiss NearestMiss::of(const Situation& situation, const Supplies& supplies) {
  std::vector<std::vector<Mismatches>> here;
  for (const Supply& supply : supplies) {
    std::vector<Mismatches>& mismatches = here.emplace_back();
    for (const Prebuilt* build : supply.builds)
      mismatches.push_back(mismatches_here(*build, *supply.want, situation));
  }

  NearestMiss best;
  std::vector<Distance> best_distances;
  for (const Key& torch_key : possible_torches(situation.torch_request(), stated_keys(supplies))) {
    NearestMiss miss{torch_key};
    std::vector<Distance> distances;
    for (size_t i = 0; i < supplies.size(); ++i) {
      const Nearest nearest = nearest_build(supplies[i], here[i], torch_key, situation);
      if (nearest.distance.mismatches == 0) continue;
      miss.blockers.push_back(blocker_of(supplies[i].want->name, nearest));
      distances.push_back(nearest.distance);
    }
    if (best.torch_key &&
        std::pair(distances.size(), distances) >= std::pair(best_distances.size(), best_distances))
      continue;
    best = std::move(miss);
    best_distances = std::move(distances);
  }
  return best;
}

std::vector<Strings> build_table(const Situation& situation, const Supplies& supplies,
                                 const std::vector<Pin>& pins, const NearestMiss& miss) {
  std::vector<std::pair<std::string, Cells>> lines;
  for (const Supply& supply : supplies)
    lines.emplace_back(supply.want->name, cells_of(supply, situation));
  std::map<std::string, Cells> pinned;
  for (const Pin& pin : pins) {
    if (refines(situation.key.python, pin.key.python)) note_in(pinned[pin.name], pin.key);
  }
  for (const auto& [name, cells] : pinned) lines.emplace_back(name + " (pinned)", cells);

  // Each package's newest few, so that the table fits a terminal.
  constexpr size_t most_columns = 6;
  Strings columns;
  if (miss.torch_key) columns.push_back(miss.torch_key->torch_series());
  for (size_t round = 0; round < most_columns; ++round) {
    for (const auto& [name, cells] : lines) {
      Strings own;
      for (const auto& cell : cells) own.push_back(cell.first);
      std::ranges::sort(own, std::greater(), Version::of);
      if (round < own.size() && columns.size() < most_columns) add_unique(columns, own[round]);
    }
  }
  std::ranges::sort(columns, {}, Version::of);
  if (std::ranges::all_of(lines, [](const auto& line) { return line.second.empty(); })) return {};

  std::vector<Strings> table{{"torch"}};
  append(table[0], columns);
  for (auto& [name, cells] : lines) {
    Strings& row = table.emplace_back(Strings{name});
    for (const std::string& column : columns) {
      const std::set<std::string>& backends = cells[column];
      row.push_back(backends.empty() ? "-" : join({backends.begin(), backends.end()}, ","));
    }
  }
  return table;
}

Mismatch why_no_torch(const Situation& situation) {
  TorchRequest in_any_range = situation.torch_request();
  in_any_range.specifiers.clear();
  if (possible_torches(in_any_range, {}).empty())
    return {Mismatch::Of::search, Part::unpublished, situation.key.str(), "", "torch"};
  Strings ranges;
  for (const Specifier& range : situation.torch_ranges) ranges.push_back("torch" + range.str());
  return {
      Mismatch::Of::search, Part::requires_torch, join(ranges, " and "),
      situation.key.torch.empty() ? "every torch that runs there" : "torch " + situation.key.torch,
      "torch"};
}

}  // namespace provision
