#include "solve/conflict.h"

#include "spec/packages.h"

namespace provision {
namespace {

constexpr size_t most_files_named = 6;

/// The file that would have met a wish, if the row could use it.
std::optional<Mismatch> missed_file(const VersionSearch::Wish& wish, const Mismatches& all,
                                    const ConflictContext& context) {
  const std::string& name = wish.requirement.name;
  const auto is_wanted = [&](const Version& version) {
    return wish.requirement.specifier.allows(version);
  };
  Mismatches passed = those(all, [&](const Mismatch& file) { return is_wanted(file.version); });

  std::optional<Version> best_usable;
  if (const auto fixed = context.fixed.find(name); fixed != context.fixed.end()) {
    if (is_wanted(lenient_version(fixed->second.package.version))) return std::nullopt;
  } else {
    for (const Release& release : context.offers.releases(name)) {
      const bool ruled_out =
          std::ranges::find(passed, release.file.name, &Mismatch::subject) != passed.end();
      if (!best_usable && !ruled_out && is_wanted(release.version)) best_usable = release.version;
    }
  }
  if (best_usable) {
    // Only of what the manifest itself names is a newer version worth a word.
    if (!wish.dependent.empty()) return std::nullopt;
    std::erase_if(passed, [&](const Mismatch& file) {
      return file.version.without_local() <= best_usable->without_local() ||
             file.version.is_prerelease() || file.part == Part::system || file.part == Part::yanked;
    });
  }
  const Mismatch* nearest = nearest_of(passed);
  return nearest == nullptr ? std::nullopt : std::optional(*nearest);
}

/// Of several pins that a conflict involves, the last of the most telling kind counts.
std::string hint_for_pins(const Unsolvable& conflict, const Row& row) {
  std::string hint;
  for (const Pin& pin : row.pins) {
    if (!conflict.mentions(pin.name)) continue;
    hint = fmt::format(
        "change `requires`, or on the pin of {} set `override = true` (use it whatever others "
        "ask for) or `deps = false` (ignore what it asks for)",
        pin.name);
  }
  for (const std::string& name : row.absent) {
    if (!conflict.mentions(name)) continue;
    hint = fmt::format(
        "{} is pinned and has no build in this row; list it in the row's own `requires` to take "
        "it from the index",
        name);
  }
  return hint;
}

/// Empty if one of its indexes has files of the package.
std::string absence_of(const std::string& name, const ConflictContext& context) {
  Strings indexes;
  for (const IndexRef& index : context.offers.indexes_for(name)) {
    if (context.index_client.has_package(index, name)) return "";
    if (context.index_client.is_quarantined(index, name))
      return fmt::format("the index `{}` has quarantined {} as unsafe", index.str(), name);
    indexes.push_back(fmt::format("`{}`", index.str()));
  }
  const std::string likely = likely_name(name, common_package_names(), 2);
  return fmt::format("{} was not found on the index {}{}", name, join(indexes, " or "),
                     likely.empty() ? "" : fmt::format("; did you mean `{}`?", likely));
}

/// The parts of a conflict that the solver puts down to packages, and that are not their own.
Strings adjustments_in(const Unsolvable& conflict, const ConflictContext& context) {
  Strings lines;
  for (const Limit& limit : context.limits) {
    if (!limit.is_from_import && limit.requirement && limit.requirement->name != "torch" &&
        conflict.mentions(limit.name) && conflict.mentions(limit.requirement->name))
      lines.push_back(
          fmt::format("{} is from its binaries: {}", limit.requirement->str(), limit.reason));
  }
  for (const Requirement& constraint : context.constraints) {
    if (conflict.mentions(constraint.name))
      lines.push_back(fmt::format("{} is a constraint of this project's", constraint.str()));
  }
  for (const Requirement& replacement : context.overrides) {
    if (conflict.mentions(replacement.name))
      lines.push_back(fmt::format("{} is from `overrides`", redact_urls(replacement.str())));
  }
  return lines;
}

}  // namespace

Error explain_conflict(const Unsolvable& conflict, const std::vector<VersionSearch::Wish>& wishes,
                       const ConflictContext& context) {
  std::map<std::string, Mismatches> passed;
  std::map<std::string, Mismatch> missed;
  Strings absences;
  for (const VersionSearch::Wish& wish : wishes) {
    const std::string& name = wish.requirement.name;
    const bool is_torch = name == "torch" && context.torch != nullptr;
    const bool on_index = !context.fixed.contains(name) && !includes(context.row.absent, name);
    if (!conflict.mentions(name) || (!wish.dependent.empty() && !conflict.mentions(wish.dependent)))
      continue;
    if ((!on_index && !is_torch) || is_stand_in(name) || missed.contains(name)) continue;
    const auto [files, first] = passed.try_emplace(name);
    if (first) {
      files->second = is_torch ? torches_passed_over(*context.torch, context.index_client)
                               : context.offers.passed_over(name);
      if (const std::string text = on_index ? absence_of(name, context) : ""; !text.empty())
        absences.push_back(text);
    }
    if (const auto file = missed_file(wish, files->second, context)) missed.emplace(name, *file);
  }

  Mismatches files;
  for (const auto& [name, file] : missed) files.push_back(file);
  // What is said of torch is most often only the other side of what is said of a dependent.
  std::ranges::stable_sort(files, std::greater(), [](const Mismatch& file) {
    return std::pair(file.package != "torch", file.part);
  });
  if (files.size() > most_files_named) files.resize(most_files_named);

  Strings lines = absences;
  append(lines, adjustments_in(conflict, context));
  for (const Mismatch& file : files) lines.push_back(file.describe());
  std::string hint = hint_for_pins(conflict, context.row);
  if (!files.empty()) hint = files[0].fix() + (hint.empty() ? "" : "; or " + hint);
  if (hint.empty() && !absences.empty())
    hint =
        "check the name's spelling, say which index has it with [index.NAME], or look for a "
        "prebuilt wheel with `provision add --prebuilt NAME`";
  if (hint.empty()) hint = "change `requires`, or overrule a dependency's wish in `overrides`";

  std::string reasons = "the requirements cannot all be met\n\n" + indent(conflict.explanation);
  for (const auto& [stand_in, what] : {std::pair{another_torch, "torch"}, {another_cuda, "CUDA"}}) {
    reasons = replace_all(reasons, fmt::format("{} has no version that this row can use", stand_in),
                          fmt::format("this row can have no other {}", what));
    reasons = replace_all(reasons, stand_in, fmt::format("another {}", what));
  }
  return Conflict{
      lines.empty() ? reasons : fmt::format("{}\n\n{}", reasons, indent(join(lines, "\n"))), hint};
}

}  // namespace provision
