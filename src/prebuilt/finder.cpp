#include "prebuilt/finder.h"

#include "prebuilt/build_fit.h"
#include "prebuilt/catalogue.h"
#include "rows/key_branching.h"
#include "spec/packages.h"
#include "spec/torch.h"

namespace provision {
namespace {

/// Each failure is a download of up to a gigabyte.
constexpr size_t usual_failures = 12;
constexpr size_t failures_to_keep_gpus = 3;
constexpr size_t failures_that_cast_doubt = 3;

/// A publisher builds one release with one CUDA for the same GPUs, as a rule. When several have
/// lacked this one, the rest are tried last.
void doubt_siblings(const std::vector<const Prebuilt*>& failed, const Supplies& supplies,
                    const Situation& situation) {
  const Prebuilt& last = *failed.back();
  if (last.key.gpu.empty() || last.names_gpu() || !last.verdicts.empty()) return;
  const auto is_sibling = [&](const Prebuilt* build) {
    return build->name == last.name && build->source == last.source &&
           build->version == last.version && agree(build->key.backend, last.key.backend);
  };
  const auto is_alike = [&](const Prebuilt* build) {
    return is_sibling(build) && build->key.gpu == last.key.gpu;
  };
  if (static_cast<size_t>(std::ranges::count_if(failed, is_alike)) < failures_that_cast_doubt)
    return;
  for (const Supply& supply : supplies) {
    for (Prebuilt* build : supply.builds) {
      if (is_sibling(build) && build->known != Prebuilt::Known::binaries)
        build->doubted_for.insert(situation.id());
    }
  }
}

/// A build whose address left its torch or its CUDA open may well serve another torch.
bool is_worth_telling(const Prebuilt& build, const Key& torch_key) {
  const bool has_other_torch = build.stated.torch.empty() && !torch_agrees(build.key, torch_key);
  const bool has_other_cuda =
      build.stated.backend.empty() && !agree(build.key.backend, torch_key.backend);
  return build.fault || !(has_other_torch || has_other_cuda);
}

}  // namespace

Finder::Finder(Session& session, ProjectLocker locker, FinderOptions options)
    : session_(session),
      locker_(std::move(locker)),
      project_(locker_.project()),
      here_(lazy([this] { return Here::of(session_, project_); })),
      options_(std::move(options)),
      sources_(sources_of(session, project_)),
      listings_(session, sources_, options_.refresh),
      torches_(locker_),
      inspector_(session, locker_.services().index_client, torches_, options_.skipped) {
  for (const std::string& name : options_.from) source_named(sources_, name, "--from");
  for (const Pin& pin : project_.manifest.pins) {
    const bool names_its_torch = !pin.key.torch_series().empty();
    pinned_.push_back(Prebuilt::pinned(pin, sources_, project_));
    pinned_.back().is_taken_as_stated =
        pin.origin.is_index() || pin.name == "torch" ||
        (names_its_torch && options_.preference == Preference::version);
  }
}

bool Finder::may_use(const Source& source, const Want& want, Community community) const {
  if (want.frozen) return false;
  if (!options_.from.empty()) return includes(options_.from, source.name);
  return !source.is_community() || options_.community || community == Community::included ||
         includes(want.trusted, source.name);
}

bool Finder::is_for_pinning(const std::string& name, const Situations& situations) {
  if (!session_.settings.no_default_sources && Catalogue::built_in().is_missing_from_pypi(name))
    return true;
  return is_in_own_sources(name, situations);
}

bool Finder::is_in_own_sources(const std::string& name, const Situations& situations) {
  listings_.read({name}, situations, [](const Source& source, const std::string& /*name*/) {
    return source.in_manifest;
  });
  const auto is_held = [&] {
    return std::ranges::any_of(listings_.builds_of(name),
                               [](const Prebuilt* build) { return build->source->in_manifest; });
  };
  const auto is_manifests = [](const Source& source, const std::string& /*name*/,
                               const Version& /*newest*/) { return source.in_manifest; };
  while (!is_held()) {
    if (!listings_.read_further({name}, is_manifests)) break;
  }
  // The index's package of a name that a source claims may be anybody's.
  return is_held() || std::ranges::any_of(listings_.unread(name), [](const Source* source) {
           return source->in_manifest && !source->packages.empty();
         });
}

Supplies Finder::supplies(const Wants& wants, const Situations& situations, Community community) {
  listings_.read(each_of(wants, &Want::name), situations,
                 [&](const Source& source, const std::string& name) {
                   return may_use(source, *find_named(wants, name), community);
                 });
  Supplies all;
  for (const Want& want : wants) {
    Supply& supply = all.emplace_back(Supply{&want});
    for (Prebuilt& build : pinned_) {
      const bool is_from = options_.from.empty() || includes(options_.from, build.pin->source);
      if (build.name == want.name && (want.frozen || is_from)) supply.builds.push_back(&build);
    }
    for (Prebuilt* build : listings_.builds_of(want.name)) {
      if (may_use(*build->source, want, community)) supply.builds.push_back(build);
    }
  }
  return all;
}

Finder::Outcome Finder::settle(const Situation& situation, const Wants& wants,
                               Community community) {
  auto choice = search(situation, wants, community, options_.depth);
  if (!choice) return choice;
  for (Prebuilt* build : choice->builds) build->chosen = true;
  return choice;
}

Finder::Outcome Finder::foresee(const Situation& situation, const Wants& wants,
                                Community community) {
  return search(situation, wants, community, Inspector::Depth::listing);
}

Finder::Outcome Finder::search(const Situation& situation, const Wants& wants, Community community,
                               Inspector::Depth depth) {
  if (situation.gpu_rule != GpuRule::kept || !situation.may_lose_gpus || situation.gpu.gpus.empty())
    return search_within(situation, wants, community, depth, usual_failures);
  if (auto best = search_within(situation, wants, community, depth, failures_to_keep_gpus))
    return best;
  Situation content = situation;
  content.gpu_rule = GpuRule::any;
  return search_within(content, wants, community, depth, usual_failures);
}

Finder::Outcome Finder::search_within(const Situation& situation, const Wants& wants,
                                      Community community, Inspector::Depth depth,
                                      size_t most_failures) {
  std::map<std::string, std::vector<const Prebuilt*>> failed;
  while (true) {
    const Supplies all = supplies(wants, {situation}, community);
    auto best =
        first_with_a_torch(choices_for(situation, all, options_.preference), situation, wants);
    if (read_further(best, situation, wants, community)) continue;
    if (!best) return best;
    if (!inspector_.learn(*best, situation, depth)) {
      if (depth == Inspector::Depth::listing) return best;
      if (auto whole = completed(*best, situation, wants, community, most_failures)) return {whole};
    }

    for (const Prebuilt* build : review(*best, situation, wants)) {
      failed[build->name].push_back(build);
      doubt_siblings(failed[build->name], all, situation);
      if (depth == Inspector::Depth::binaries && failed[build->name].size() >= most_failures)
        return {std::nullopt, best.refused_torches, true};
    }
  }
}

bool Finder::may_be_on_index(const std::string& name) const {
  const IndexRef index = project_.manifest.index_for(name);
  try {
    return index.is_pytorch() || locker_.services().index_client.has_package(index, name);
  } catch (const Error& error) {
    if (error.code() != Code::network) throw;
    return true;
  }
}

Pin Finder::flags_of(const std::string& package) const {
  const Pin* old = find_named(project_.manifest.pins, package);
  return {.deps = options_.deps && (old == nullptr || old->deps),
          .overrides = options_.overrides || (old != nullptr && old->overrides)};
}

std::optional<std::pair<Prebuilt*, Requirement>> Finder::next_dependency(const Choice& choice,
                                                                         const Situation& situation,
                                                                         const Wants& wants) {
  const Manifest& manifest = project_.manifest;
  const MarkerValues markers = marker_values(situation.key.python, situation.key.platform);
  for (Prebuilt* build : choice.builds) {
    if (build->pin != nullptr || !flags_of(build->name).deps) continue;
    for (const Requirement& requirement : build->requirements) {
      const std::string& name = requirement.name;
      const bool is_seen_to =
          find_named(wants, name) != nullptr || find_named(manifest.pins, name) != nullptr ||
          find_named(manifest.builds, name) != nullptr || !manifest.index_of(name).empty() ||
          includes(situation.row.without, name) || includes(situation.present_packages, name) ||
          comes_with_torch(name) || follows_torch(name) || !requirement.url.empty();
      if (!is_seen_to && requirement.applies(markers) && is_for_pinning(name, {situation}))
        return std::pair(build, requirement);
    }
  }
  return std::nullopt;
}

/// A dependency that no index has would fail every build alike, and is for `lock` to report. That
/// is not so where a pin works without it.
bool Finder::can_be_tried(const Choice& choice, const Situation& situation) {
  if (!options_.tries_locks) return false;
  const MarkerValues markers = marker_values(situation.key.python, situation.key.platform);
  for (const Prebuilt* build : choice.builds) {
    for (const Requirement& requirement : build->requirements) {
      const std::string& name = requirement.name;
      const bool is_supplied = std::ranges::count(choice.builds, name, &Prebuilt::name) > 0 ||
                               find_named(situation.row.pins, name) != nullptr ||
                               includes(situation.row.without, name) || !requirement.url.empty() ||
                               (name == "torch" && situation.row.host_torch);
      if (is_supplied || !flags_of(build->name).deps || !requirement.applies(markers) ||
          may_be_on_index(name))
        continue;
      if (name != "torch" && build->pin == nullptr &&
          find_named(project_.manifest.pins, build->name) != nullptr)
        return true;
      if (name != "torch")
        session_.reporter.warn(
            fmt::format("{} requires {}, which no index has", build->name, name));
      return false;
    }
  }
  return true;
}

std::optional<Choice> Finder::completed(const Choice& choice, const Situation& situation,
                                        const Wants& wants, Community community,
                                        size_t most_failures) {
  std::optional<Blame> blame;
  if (const auto dependency = next_dependency(choice, situation, wants)) {
    const auto& [build, requirement] = *dependency;
    Wants wider = wants;
    wider.push_back({requirement.name, {requirement.specifier}});
    // For this torch only, since a build for another may require something else.
    Situation here = situation;
    refine_torch(here.key, {.torch = choice.key.torch_series()});
    if (auto whole =
            search_within(here, wider, community, Inspector::Depth::binaries, most_failures))
      return whole;
    blame = {build, {.part = Part::dependency, .wanted = requirement.str()}};
  } else if (can_be_tried(choice, situation)) {
    blame = find_blame(
        choice, situation, supplies(wants, {situation}, community),
        [this](const std::string& name) { return flags_of(name); }, locker_);
  }
  if (!blame) return choice;
  blame->build->verdicts[verdict_id(choice.torch_key, situation)] = blame->mismatch;
  return std::nullopt;
}

Finder::Outcome Finder::first_with_a_torch(const std::vector<Choice>& choices,
                                           const Situation& situation, const Wants& wants) {
  using Kind = TorchSupply::Verdict::Kind;
  Strings pinned = each_of(wants, &Want::name);
  for (const Pin& pin : project_.manifest.pins) add_unique(pinned, pin.name);
  std::erase(pinned, "torch");
  Outcome outcome;
  for (const Choice& choice : choices) {
    TorchSupply::Verdict verdict;
    if (options_.asks_indexes) verdict = torches_.on_index(situation, choice);
    if (verdict.kind != Kind::refused) {
      const TorchSupply::Verdict other = torches_.with_requirements(situation, choice, pinned);
      if (other.kind != Kind::fine) verdict = other;
    }
    if (verdict.kind == Kind::fine) return {choice, outcome.refused_torches};
    if (verdict.kind == Kind::unknown && !outcome) outcome.emplace(choice);
    if (verdict.kind != Kind::refused) continue;
    const Mismatch refusal{.of = Mismatch::Of::search,
                           .part = Part::torch,
                           .wanted = choice.torch_key.torch_series(),
                           .subject = "torch",
                           .causes = {verdict.reason}};
    const auto is_same = [&](const Mismatch& other) {
      return other.wanted == refusal.wanted && other.causes[0].part == verdict.reason.part;
    };
    if (std::ranges::none_of(outcome.refused_torches, is_same))
      outcome.refused_torches.push_back(refusal);
  }
  return outcome;
}

/// Older releases are for older torches. So a source has no better answer further on once it has
/// served the package, or its last page had only torches before the one that is chosen.
bool Finder::read_further(const std::optional<Choice>& best, const Situation& situation,
                          const Wants& wants, Community community) {
  const auto is_worth = [&](const Source& source, const std::string& name, const Version& newest) {
    if (!may_use(source, *find_named(wants, name), community)) return false;
    const Version torch = Version::of((best ? best->torch_key : situation.key).torch_series());
    // A team publishes in any order.
    const bool is_past =
        !source.in_manifest && !newest.empty() && newest < torch && !is_ngc_release(torch);
    if (!best) return !is_past;
    for (const Prebuilt* build : best->builds) {
      if (build->name != name) continue;
      if (build->source == nullptr || build->source->precedence <= source.precedence) return false;
    }
    return !is_past;
  };
  return listings_.read_further(each_of(wants, &Want::name), is_worth);
}

std::vector<const Prebuilt*> Finder::review(const Choice& choice, const Situation& situation,
                                            const Wants& wants) {
  std::vector<const Prebuilt*> failed;
  for (const Prebuilt* build : choice.builds) {
    Mismatches mismatches = mismatches_here(*build, *find_named(wants, build->name), situation);
    const bool is_alone = std::ranges::count(choice.builds, build->name, &Prebuilt::name) == 1;
    append(mismatches, mismatches_for(*build, choice.torch_key, situation,
                                      is_alone ? GpuNeed::whole(situation, choice.torch_key)
                                               : GpuNeed::least(situation)));
    // Metadata only says which torch a build is for, and it may yet serve that one.
    if (mismatches.empty() || (build->known != Prebuilt::Known::binaries && !build->fault))
      continue;
    failed.push_back(build);
    // One that serves only some of the GPUs may yet be taken, beside others or for want of better.
    const bool serves_some =
        mismatches_here(*build, *find_named(wants, build->name), situation).empty() &&
        mismatches_for(*build, choice.torch_key, situation, GpuNeed::least(situation)).empty();
    if (!is_worth_telling(*build, choice.torch_key)) continue;
    if (serves_some) {
      session_.reporter.info(fmt::format("{} {}", build->describe(), mismatches[0].predicate()));
      continue;
    }
    session_.reporter.warn(
        fmt::format("{} is passed over: it {}", build->describe(), describe_all(mismatches)));
  }
  return failed;
}

}  // namespace provision
