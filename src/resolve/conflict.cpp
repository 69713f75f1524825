#include "resolve/conflict.h"

namespace provision {
namespace {

constexpr size_t most_files_named = 6;

/// The file that would have met a wish, if the row could use it.
std::optional<PassedOver> missed_file(const VersionSearch::Wish& wish,
                                      const std::vector<PassedOver>& all,
                                      const ConflictSources& sources) {
  const std::string& name = wish.requirement.name;
  const auto is_wanted = [&](const Version& version) {
    return wish.requirement.specifier.allows(version);
  };
  std::vector<PassedOver> passed = all;
  std::erase_if(passed, [&](const PassedOver& file) { return !is_wanted(file.version); });

  std::optional<Version> best_usable;
  if (const auto fixed = sources.fixed.find(name); fixed != sources.fixed.end()) {
    if (is_wanted(lenient_version(fixed->second.package.version))) return std::nullopt;
  } else {
    for (const Release& release : sources.offers.releases(name)) {
      const bool ruled_out =
          std::ranges::find(passed, release.file.name, &PassedOver::file) != passed.end();
      if (!best_usable && !ruled_out && is_wanted(release.version)) best_usable = release.version;
    }
  }
  if (best_usable) {
    // Only of what the manifest itself names is a newer version worth a word.
    if (!wish.dependent.empty()) return std::nullopt;
    std::erase_if(passed, [&](const PassedOver& file) {
      return file.version.without_local() <= best_usable->without_local() ||
             file.version.is_prerelease() || file.reason == PassedOver::Reason::system ||
             file.reason == PassedOver::Reason::yanked;
    });
  }
  const PassedOver* nearest = nearest_of(passed);
  return nearest == nullptr ? std::nullopt : std::optional(*nearest);
}

/// Of several pins that a conflict involves, the last of the most telling kind counts.
std::string hint_for_pins(const Unsolvable& conflict, const Row& row) {
  std::string hint;
  for (const Pin& pin : row.pins) {
    if (!conflict.involves(pin.name)) continue;
    hint = fmt::format(
        "change `requires`, or on the pin of {} set `override = true` (use it whatever others "
        "ask for) or `deps = false` (ignore what it asks for)",
        pin.name);
  }
  for (const std::string& name : row.absent) {
    if (!conflict.involves(name)) continue;
    hint = fmt::format(
        "{} is pinned and has no build in this row; list it in the row's own `requires` to take "
        "it from the index",
        name);
  }
  return hint;
}

/// Empty if one of its indexes has files of the package.
std::string absence_of(const std::string& name, const ConflictSources& sources) {
  Strings indexes;
  for (const IndexRef& index : sources.offers.indexes_for(name)) {
    if (sources.index_client.has_package(index, name)) return "";
    indexes.push_back(fmt::format("`{}`", index.str()));
  }
  return fmt::format("{} was not found on the index {}", name, join(indexes, " or "));
}

/// The parts of a conflict that the solver puts down to packages, and that are not their own.
Strings adjustments_in(const Unsolvable& conflict, const ConflictSources& sources) {
  Strings lines;
  for (const Limit& limit : sources.limits) {
    if (limit.requirement && limit.requirement->name != "torch" && conflict.involves(limit.name) &&
        conflict.involves(limit.requirement->name))
      lines.push_back(
          fmt::format("{} is from its binaries: {}", limit.requirement->str(), limit.reason));
  }
  for (const Requirement& constraint : sources.constraints) {
    if (conflict.involves(constraint.name))
      lines.push_back(fmt::format("{} is a constraint of this project's", constraint.str()));
  }
  for (const Requirement& replacement : sources.overrides) {
    if (conflict.involves(replacement.name))
      lines.push_back(fmt::format("{} is from `overrides`", redact_urls(replacement.str())));
  }
  return lines;
}

}  // namespace

Error explain_conflict(const Unsolvable& conflict, const std::vector<VersionSearch::Wish>& wishes,
                       const ConflictSources& sources) {
  std::map<std::string, std::vector<PassedOver>> passed;
  std::map<std::string, PassedOver> missed;
  Strings absences;
  for (const VersionSearch::Wish& wish : wishes) {
    const std::string& name = wish.requirement.name;
    const bool is_torch = name == "torch" && sources.torch != nullptr;
    const bool on_index = !sources.fixed.contains(name) && !includes(sources.row.absent, name);
    if (!conflict.involves(name) || (!wish.dependent.empty() && !conflict.involves(wish.dependent)))
      continue;
    if ((!on_index && !is_torch) || name == another_torch || missed.contains(name)) continue;
    const auto [files, first] = passed.try_emplace(name);
    if (first) {
      files->second = is_torch ? torches_passed_over(*sources.torch, sources.index_client)
                               : sources.offers.passed_over(name);
      if (const std::string text = on_index ? absence_of(name, sources) : ""; !text.empty())
        absences.push_back(text);
    }
    if (const auto file = missed_file(wish, files->second, sources)) missed.emplace(name, *file);
  }

  std::vector<PassedOver> files;
  for (const auto& [name, file] : missed) files.push_back(file);
  // What is said of torch is most often only the other side of what is said of a dependent.
  std::ranges::stable_sort(files, std::greater(), [](const PassedOver& file) {
    return std::pair(file.package != "torch", file.reason);
  });
  if (files.size() > most_files_named) files.resize(most_files_named);

  Strings lines = absences;
  append(lines, adjustments_in(conflict, sources));
  for (const PassedOver& file : files) lines.push_back(file.describe());
  std::string hint = hint_for_pins(conflict, sources.row);
  if (!files.empty()) hint = files[0].fix() + (hint.empty() ? "" : "; or " + hint);
  if (hint.empty() && !absences.empty())
    hint =
        "check the name's spelling, say which index has it with [index.NAME], or look for a "
        "prebuilt wheel with `provision add --prebuilt NAME`";
  if (hint.empty()) hint = "change `requires`, or overrule a dependency's wish in `overrides`";

  const std::string reasons =
      replace_all(replace_all(conflict.what(),
                              fmt::format("{} has no version that this row can use", another_torch),
                              "this row can have no other torch"),
                  another_torch, "another torch");
  return {Code::incompatible,
          lines.empty() ? reasons : fmt::format("{}\n\n{}", reasons, indent(join(lines, "\n"))),
          hint};
}

}  // namespace provision
