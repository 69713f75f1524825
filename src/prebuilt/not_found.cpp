#include "prebuilt/not_found.h"

#include "binary/gpu_check.h"
#include "prebuilt/catalogue.h"
#include "prebuilt/shortfall.h"

namespace provision {
namespace {

/// A source that is down, or a wheel that is not what it claims, is another kind of failure than
/// a build that does not exist.
Code code_for(Finder& finder, const Supplies& supplies, const NearestMiss& miss) {
  for (const Mismatch& blocker : miss.blockers) {
    if (!finder.listings().unread(blocker.subject).empty()) return Code::network;
    for (const Supply& supply : supplies) {
      for (const Prebuilt* build : supply.builds) {
        const Code code = build->fault ? build->fault->code() : Code::incompatible;
        if (build->name == blocker.subject && (code == Code::integrity || code == Code::network))
          return code;
      }
    }
  }
  return Code::incompatible;
}

std::string unknown_name_hint(const std::string& name, const Finder& finder) {
  Strings known;
  for (const Source& source : finder.sources()) append(known, source.packages);
  if (includes(known, name)) return "";
  return "pin a wheel with `provision add URL`, name its publisher as [source.NAME], or check the "
         "name" +
         did_you_mean(name, known);
}

Strings ways_out_for(const Mismatch& blocker, const Supply& supply, Finder& finder,
                     const Situation& situation) {
  const Project& project = finder.project();
  const std::string& name = blocker.subject;
  if (const auto unsupported = unsupported_gpu(name, {}, {}, situation.gpu))
    return {fmt::format("go without {0} on {1}, which it does not support however it is built",
                        name, unsupported->gpu.label())};
  Strings hints;
  Strings down = each_of(finder.listings().unread(name), &Source::name);
  if (!down.empty()) {
    hints.push_back(
        fmt::format("{} could not be read: try again, or name a mirror with --source "
                    "NAME=URL",
                    join(down, ", ")));
  }
  if (supply.want->frozen) {
    hints.push_back(fmt::format("let {0} move too, by naming it in `provision upgrade`", name));
  } else if (find_named(project.manifest.builds, name) != nullptr ||
             find_named(Catalogue::built_in().recipes, name) != nullptr) {
    hints.push_back(fmt::format("make one with `{}provision build {}`",
                                project.manifest_bytes.empty() ? "provision init && " : "", name));
  } else if (supply.builds.empty() && down.empty()) {
    hints.push_back(unknown_name_hint(name, finder));
  }
  return hints;
}

std::string community_hint(Finder& finder, const Situation& situation, const Wants& wants) {
  if (finder.options().community || !finder.options().from.empty()) return "";
  const auto choice = finder.foresee(situation, wants, Finder::Community::included);
  if (!choice) return "";
  Strings offers;
  for (const Prebuilt* build : choice->builds) {
    if (build->pin == nullptr && build->source->is_community())
      add_unique(offers, fmt::format("{} from {}", build->name, build->source->name));
  }
  if (offers.empty()) return "";
  return fmt::format("the community has {} for {}: allow that with --community",
                     join(offers, " and "), choice->key.str());
}

std::string other_torch_hint(Finder& finder, const Situation& situation, const Wants& wants) {
  if (situation.row.key.torch_series().empty() || situation.row.host_torch ||
      situation.key.torch != situation.row.key.torch)
    return "";
  Situation open = situation;
  open.key.torch.clear();
  open.key.cxx11abi.reset();
  open.key.backend = open.key.backend.is_cuda() ? Backend() : open.key.backend;
  const auto choice = finder.foresee(open, wants);
  if (!choice || torch_agrees(choice->torch_key, situation.key)) return "";
  return fmt::format(
      "there are builds for torch {0}: move there with `provision upgrade --torch {0}`",
      choice->torch_key.torch_series());
}

}  // namespace

Error not_found(Finder& finder, const Situation& situation, const Wants& wants,
                const Finder::Outcome& outcome) {
  const Project& project = finder.project();
  const bool gave_up = outcome.gave_up;
  Strings reasons = each_of(outcome.refused_torches, &Mismatch::predicate);
  reasons.resize(std::min<size_t>(reasons.size(), 3));
  const Supplies supplies = finder.supplies(wants, {situation});
  Situation lenient = situation;
  if (lenient.gpu_rule == GpuRule::kept && lenient.may_lose_gpus) lenient.gpu_rule = GpuRule::any;
  const NearestMiss miss = NearestMiss::of(lenient, supplies);
  if (miss.torch_key && miss.blockers.empty() && reasons.empty() && !gave_up)
    reasons.emplace_back("the builds for one torch have no GPU in common");
  const Code code = code_for(finder, supplies, miss);

  std::vector<Pin> others = project.manifest.pins;
  std::erase_if(others, [&](const Pin& pin) { return find_named(wants, pin.name) != nullptr; });
  const std::vector<Strings> table = build_table(situation, supplies, others, miss);

  Strings hints{community_hint(finder, situation, wants),
                other_torch_hint(finder, situation, wants)};
  Json blockers = Json::array();
  if (gave_up) reasons.emplace_back("too many builds failed, so the rest were not fetched");
  if (gave_up) hints.emplace_back("narrow the search with --from SOURCE, or a version");
  if (!miss.torch_key) reasons.push_back(why_no_torch(situation).predicate());
  if (!reasons.empty() && !gave_up)
    hints.emplace_back("loosen the requirements, or name the GPU with --gpu");
  const bool has_builds =
      std::ranges::any_of(supplies, [](const Supply& supply) { return !supply.builds.empty(); });
  if (!miss.blockers.empty() && has_builds) {
    reasons.push_back(fmt::format(
        "The nearest miss is torch {}{}:", miss.torch_key->torch_series(),
        miss.torch_key->backend.empty() ? "" : " with " + miss.torch_key->backend.describe()));
  }
  for (const Mismatch& blocker : miss.blockers) {
    reasons.push_back(
        fmt::format("{}{}: {}", has_builds ? "  " : "", blocker.subject, blocker.predicate()));
    blockers.push_back({{"package", blocker.subject}, {"reason", blocker.predicate()}});
    const Supply& supply = supplies[find_named(wants, blocker.subject) - wants.data()];
    for (const std::string& hint : ways_out_for(blocker, supply, finder, situation))
      add_unique(hints, hint);
  }
  std::erase(hints, "");
  if (hints.empty())
    hints.emplace_back("pin a build with `provision add URL`, or try another --python");

  Strings names = each_of(wants, &Want::name);
  std::string message =
      names.size() == 1
          ? fmt::format("no build of {} serves {}", names[0], situation.name)
          : fmt::format("no torch has builds of {} for {}",
                        join(names, names.size() == 2 ? " and " : ", "), situation.name);
  if (!table.empty()) message += "\n\n" + indent(trim(format_columns(table)));
  message += "\n\n" + indent(join(reasons, "\n"));
  return Error(code, message, join(hints, "; or "))
      .with_details(dump_json({{"table", table}, {"blockers", blockers}}));
}

}  // namespace provision
