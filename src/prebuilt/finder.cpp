#include "prebuilt/finder.h"

#include "prebuilt/catalogue.h"
#include "prebuilt/objections.h"
#include "spec/torch.h"

namespace provision {
namespace {

/// Each failure is a download of up to a gigabyte.
constexpr size_t most_failures = 12;
constexpr size_t failures_that_cast_doubt = 3;

Strings names_of(const Wants& wants) {
  Strings names;
  for (const Want& want : wants) names.push_back(want.name);
  return names;
}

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
        add_unique(build->doubted_for, situation.name);
    }
  }
}

/// A build whose address left its torch or its CUDA open may well serve another target.
bool is_worth_telling(const Prebuilt& build, const Key& target) {
  const bool has_other_torch = build.stated.torch.empty() && !torch_agrees(build.key, target);
  const bool has_other_cuda =
      build.stated.backend.empty() && !agree(build.key.backend, target.backend);
  return build.fault || !(has_other_torch || has_other_cuda);
}

}  // namespace

Finder::Finder(Session& session, const Project& project, const LockServices& services,
               FinderOptions options)
    : session_(session),
      project_(project),
      options_(std::move(options)),
      sources_(sources_of(session, project)),
      listings_(session, sources_, options_.refresh),
      torches_(project, services),
      inspector_(session, services.index_client, torches_, options_.skipped) {
  for (const std::string& name : options_.from) source_named(sources_, name, "--from");
  for (const Pin& pin : project.manifest.pins) {
    const bool names_its_torch = !pin.key.torch_series().empty();
    pinned_.push_back(Prebuilt::pinned(pin, sources_, project));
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

bool Finder::is_missing_from_pypi(const std::string& name) const {
  return !session_.settings.no_default_sources && Catalogue::built_in().is_missing_from_pypi(name);
}

bool Finder::is_for_pinning(const std::string& name, const Situations& situations) {
  if (is_missing_from_pypi(name)) return true;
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
  if (is_held()) return true;

  for (const Source* source : listings_.unread(name)) {
    if (!source->in_manifest) continue;
    // The index's package of that name may be anybody's.
    if (!source->packages.empty()) return true;
    session_.reporter.warn(
        fmt::format("{} is left to the index, although a source that is down may hold it", name));
  }
  return false;
}

Supplies Finder::supplies(const Wants& wants, const Situations& situations, Community community) {
  listings_.read(names_of(wants), situations, [&](const Source& source, const std::string& name) {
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

std::optional<Choice> Finder::settle(const Situation& situation, const Wants& wants,
                                     Community community) {
  auto choice = search(situation, wants, community, options_.depth);
  if (!choice) return choice;
  for (Prebuilt* build : choice->builds) build->chosen = true;
  return choice;
}

std::optional<Choice> Finder::foresee(const Situation& situation, const Wants& wants,
                                      Community community) {
  return search(situation, wants, community, Inspector::Depth::listing);
}

std::optional<Choice> Finder::search(const Situation& situation, const Wants& wants,
                                     Community community, Inspector::Depth depth) {
  gave_up_ = false;
  std::map<std::string, std::vector<const Prebuilt*>> failed;
  while (true) {
    const Supplies all = supplies(wants, {situation}, community);
    auto best =
        first_with_a_torch(choices_for(situation, all, options_.preference), situation, wants);
    if (read_further(best, situation, wants, community)) continue;
    if (!best || !inspector_.learn(*best, situation, depth)) return best;

    for (const Prebuilt* build : review(*best, situation, wants)) {
      failed[build->name].push_back(build);
      doubt_siblings(failed[build->name], all, situation);
      gave_up_ = gave_up_ || (depth == Inspector::Depth::binaries &&
                              failed[build->name].size() >= most_failures);
    }
    if (gave_up_) return std::nullopt;
  }
}

std::optional<Choice> Finder::first_with_a_torch(const std::vector<Choice>& choices,
                                                 const Situation& situation, const Wants& wants) {
  using Kind = TorchSupply::Verdict::Kind;
  Strings pinned = names_of(wants);
  for (const Pin& pin : project_.manifest.pins) add_unique(pinned, pin.name);
  std::erase(pinned, "torch");
  refused_torches_.clear();
  std::optional<Choice> unproven;
  for (const Choice& choice : choices) {
    TorchSupply::Verdict verdict;
    if (options_.asks_indexes) verdict = torches_.on_index(situation, choice);
    if (verdict.kind != Kind::refused) {
      const TorchSupply::Verdict other = torches_.with_requirements(situation, choice, pinned);
      if (other.kind != Kind::fine) verdict = other;
    }
    if (verdict.kind == Kind::fine) return choice;
    if (verdict.kind == Kind::unknown && !unproven) unproven = choice;
    if (verdict.kind == Kind::refused) {
      add_unique(refused_torches_, fmt::format("every package has a build for torch {}, but {}",
                                               choice.target.torch_series(), verdict.reason));
    }
  }
  return unproven;
}

/// Older releases are for older torches. So a source has no better answer further on once it has
/// served the package, or its last page had only torches before the one that is chosen.
bool Finder::read_further(const std::optional<Choice>& best, const Situation& situation,
                          const Wants& wants, Community community) {
  const auto is_worth = [&](const Source& source, const std::string& name, const Version& newest) {
    if (!may_use(source, *find_named(wants, name), community)) return false;
    const Version torch = Version::of((best ? best->target : situation.key).torch_series());
    const bool is_past = !newest.empty() && newest < torch && !is_ngc_release(torch);
    if (!best) return !is_past;
    for (const Prebuilt* build : best->builds) {
      if (build->name != name) continue;
      if (build->source == nullptr || build->source->precedence <= source.precedence) return false;
      // A team's build comes first whatever its torch.
      if (source.in_manifest && !build->source->in_manifest) return true;
    }
    return !is_past;
  };
  return listings_.read_further(names_of(wants), is_worth);
}

std::vector<const Prebuilt*> Finder::review(const Choice& choice, const Situation& situation,
                                            const Wants& wants) {
  std::vector<const Prebuilt*> failed;
  for (const Prebuilt* build : choice.builds) {
    Strings objections = objections_here(*build, *find_named(wants, build->name), situation);
    const bool is_alone = std::ranges::count(choice.builds, build->name, &Prebuilt::name) == 1;
    append(objections,
           objections_for(*build, choice.target, situation,
                          is_alone ? GpuNeed::whole(situation) : GpuNeed::least(situation)));
    // Metadata only says which torch a build is for, and it may yet serve that one.
    if (objections.empty() || (build->known != Prebuilt::Known::binaries && !build->fault))
      continue;
    failed.push_back(build);
    if (!is_worth_telling(*build, choice.target)) continue;
    session_.reporter.warn(
        fmt::format("{} is passed over: it {}", build->describe(), join(objections, ", and ")));
  }
  return failed;
}

}  // namespace provision
