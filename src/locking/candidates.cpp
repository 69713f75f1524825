#include "locking/candidates.h"

#include <set>

#include "rows/alternatives.h"
#include "rows/key_branching.h"
#include "rows/row_digest.h"
#include "rows/rows.h"
#include "session/probe.h"
#include "session/python_choice.h"
#include "spec/key_scanner.h"
#include "spec/packages.h"

namespace provision {

namespace {

/// Finds a row's fresh entries in a lock.
class FreshEntries {
 public:
  explicit FreshEntries(const Lock& lock) {
    for (const LockedRow& row : lock.rows) {
      if (!row.digest.empty()) by_digest_.emplace(row.digest, &row);
      if (!row.alternative.empty()) add_unique(alternatives_, row.alternative);
    }
  }

  /// `groupless` is the digest that version 0.2.0 gave the row, if that will do too.
  void attach_to(Candidate& candidate, const std::string& groupless) const {
    if (!candidate.row.is_complete()) return;
    candidate.locked = find(candidate.digest);
    if (const LockedRow* old = find(groupless); candidate.locked == nullptr && is_of_0_2_0(old))
      candidate.locked = old;
    if (candidate.locked == nullptr) return;
    for (const Alternative& alternative : alternatives_) {
      const LockedRow* row = find(alternative.digest_under(candidate.digest));
      if (row == nullptr) row = find(alternative.digest_under(candidate.locked->digest));
      if (row != nullptr) candidate.alternatives.push_back(row);
    }
    // In the order of the lock.
    std::ranges::sort(candidate.alternatives);
  }

 private:
  static bool is_of_0_2_0(const LockedRow* row) {
    return row != nullptr && std::ranges::any_of(row->packages, [](const LockedPackage& package) {
             return package.kind == LockedPackage::Kind::editable && package.dependencies.empty();
           });
  }

  const LockedRow* find(const std::string& digest) const {
    const auto found = by_digest_.find(digest);
    return found == by_digest_.end() ? nullptr : found->second;
  }

  std::map<std::string, const LockedRow*> by_digest_;
  std::vector<Alternative> alternatives_;
};

/// Makes a row's key say the torch that a requirement names exactly, as it does from the start for
/// one in `requires`. Stored locks depend on the keys that rows are derived with, so this comes
/// after a row's digest is taken. Returns whether the key has changed.
bool follow_required_torch(Row& row, const Requirements& requirements) {
  if (row.host_torch || find_named(row.pins, "torch") != nullptr || includes(row.without, "torch"))
    return false;
  const Key before = row.key;
  for (const Requirement& requirement : requirements) {
    const auto exact = requirement.name == "torch" ? requirement.specifier.exact() : std::nullopt;
    if (!exact || !requirement.applies(marker_values(row.key.python, row.key.platform))) continue;
    const Key required = key_of_torch(exact->str());
    if (!torch_agrees(row.key, required) || !agree(row.key.backend, required.backend)) continue;
    refine_torch(row.key, required);
    refine_backend(row.key, required);
    if (row.declared) break;
    // A derived row's patch and CUDA minor are only those that a pin was built with.
    if (Version::of(required.torch).release.size() >= 3) row.key.torch = required.torch;
    if (!required.backend.empty()) row.key.backend = required.backend;
    break;
  }
  return row.key != before;
}

/// The same for a row with no backend, and a variant such as `+cpu` in any of these that is about
/// torch or a companion. It does not make the row need torch.
bool follow_named_variant(Row& row, const Requirements& requirements) {
  if (!row.key.backend.empty() || row.host_torch || find_named(row.pins, "torch") != nullptr)
    return false;
  for (const Requirement& requirement : requirements) {
    const auto exact = requirement.specifier.exact();
    const bool of_torch = requirement.name == "torch" || is_torch_companion(requirement.name);
    if (!of_torch || !exact ||
        !requirement.applies(marker_values(row.key.python, row.key.platform)))
      continue;
    row.key.backend = key_of_torch(exact->str()).backend;
    if (!row.key.backend.empty()) return true;
  }
  return false;
}

/// Those that bear on the row's torch, the most binding first.
Requirements about_torch(const Project& project) {
  Requirements all = project.manifest.overrides;
  append(all, project.requirements);
  append(all, project.constraints);
  for (const auto& [name, group] : project.groups()) append(all, group);
  return those(all, [](const Requirement& each) {
    return each.name == "torch" || is_torch_companion(each.name);
  });
}

void follow_requirements(std::vector<Candidate>& candidates, const Project& project) {
  const bool overridden = find_named(project.manifest.overrides, "torch") != nullptr;
  const Requirements naming_variants = about_torch(project);
  Requirements of_torch =
      those(project.requirements, [](const Requirement& each) { return each.name == "torch"; });
  std::set<std::string> names;
  for (const Candidate& candidate : candidates) names.insert(candidate.row.name);
  for (Candidate& candidate : candidates) {
    Requirements asking = of_torch;
    const Requirements of_row = project.expanded(candidate.row.requirements);
    append(asking, of_row);
    Row row = candidate.row;
    const bool follows_torch = !overridden && follow_required_torch(row, asking);
    const bool follows_variant =
        follow_named_variant(row, naming_variants) || follow_named_variant(row, of_row);
    if (!follows_torch && !follows_variant) continue;
    // Another row was derived for this very torch, and is the better one.
    if (!row.declared && !names.insert(row.key.str()).second) continue;
    const bool named_in_lock = candidate.locked != nullptr && candidate.locked->name == row.name;
    if (!row.declared && !named_in_lock) row.name = row.key.str();
    candidate.row = std::move(row);
  }
}

PythonVersions locked_pythons(const Project& project, const PythonWish& wish) {
  PythonVersions pythons;
  for (const LockedRow& row : project.lock.rows) add_unique(pythons, row.key.python);
  return those(pythons, [&](const PythonVersion& python) { return wish.allows(python); });
}

}  // namespace

std::vector<Candidate> candidates_of(Session& session, Project& project, const Manifest& manifest,
                                     const PythonVersion& python) {
  project.read_inputs(session.http);
  PythonVersions pythons =
      locked_pythons(project, PythonWish::of(manifest, project.location, session.reporter));
  if (!python.empty()) add_unique(pythons, python);
  const FreshEntries fresh(project.lock);
  std::vector<Candidate> candidates;
  for (Row& row : rows_of(manifest, pythons)) {
    Candidate candidate{std::move(row)};
    candidate.digest = row_digest(candidate.row, project, project.editable_digest);
    const bool may_lack_groups =
        !project.needs_own_groups && project.groupless_digest != project.editable_digest;
    fresh.attach_to(candidate, may_lack_groups
                                   ? row_digest(candidate.row, project, project.groupless_digest)
                                   : "");
    // Its name may come from a torch that only the absent file requires.
    if (project.lacks_own() && candidate.locked != nullptr && !candidate.row.declared)
      candidate.row.name = candidate.locked->name;
    candidates.push_back(std::move(candidate));
  }
  follow_requirements(candidates, project);
  return candidates;
}

std::vector<Candidate> frozen_candidates(const Project& project) {
  if (project.lock.rows.empty())
    throw Error(Code::stale,
                fmt::format("{} does not exist, or has no rows", project.location.lock_name()),
                "run `provision lock`");
  std::vector<Candidate> candidates;
  for (const LockedRow& row : project.lock.rows)
    candidates.push_back({row_of(row, !project.manifest.rows.empty()), row.digest, &row});
  return candidates;
}

std::vector<Candidate> all_candidates(Session& session, Project& project, const Manifest& manifest,
                                      StatedPython stated) {
  const PythonWish wish = PythonWish::of(manifest, project.location, session.reporter);
  // An existing lock keeps its Pythons, so that it is the same on a host with another.
  PythonVersion python = requested_python(session);
  if (python.empty() && stated == StatedPython::always) python = wish.stated;
  if (python.empty() && locked_pythons(project, wish).empty()) {
    python = python_in_use(session,
                           Destination(session, project.location, Destination::Access::read), wish);
    if (!wish.allows(python)) python = python_for(session, wish);
  }
  return candidates_of(session, project, manifest, python);
}

Limits limits_in_force(const Project& project) {
  Limits limits;
  for (const LockedRow& row : project.lock.rows) {
    for (const Limit& limit : row.limits) {
      const Strings& skipped = project.manifest.check.skipped;
      const bool holds_skipped =
          limit.is_from_import && includes(skipped, limit.requirement.value_or(Requirement{}).name);
      if (!includes(skipped, limit.name) && !holds_skipped) add_unique(limits, limit);
    }
  }
  return limits;
}

std::vector<Candidate> lacking_for_stated_gpus(const Settings& settings, const Manifest& manifest,
                                               const Candidate& base) {
  if (base.locked == nullptr) return {};
  const Archs gpus = stated_host(settings, base.row.key.platform).gpu.archs();
  std::vector<Candidate> lacking;
  for (const Alternative& alternative : other_vendors_alternatives(base.row, *base.locked, gpus)) {
    const auto serves = [&](const LockedRow* row) { return covers(*row, alternative); };
    Candidate candidate = alternative_to(base, alternative);
    if (candidate.locked == nullptr && std::ranges::none_of(base.alternatives, serves) &&
        find_named(manifest.rows, candidate.row.name) == nullptr)
      lacking.push_back(std::move(candidate));
  }
  return lacking;
}

void require_fresh_lock(Session& session, Project& project) {
  const std::string hint = "run `provision lock`, and commit the result";
  if (project.lock_bytes.empty())
    throw Error(Code::stale, fmt::format("{} does not exist", project.location.lock_name()), hint);
  const PythonWish wish = PythonWish::of(project.manifest, project.location, session.reporter);
  if (!wish.stated.empty() && project.manifest.pythons.empty() &&
      !includes(locked_pythons(project, wish), wish.stated))
    session.reporter.warn(fmt::format(".python-version says {}, which {} has no row for",
                                      wish.stated.str(), project.location.lock_name()));
  Strings problems;
  std::set<std::string> known;
  for (const Candidate& candidate : all_candidates(session, project, project.manifest)) {
    const Row& row = candidate.row;
    if (!candidate.row.is_complete() && !row.declared) continue;
    known.insert({row.name, candidate.digest});
    if (candidate.locked != nullptr) known.insert(candidate.locked->digest);
    for (const LockedRow* alternative : candidate.alternatives) known.insert(alternative->digest);
    if (const auto lacking = lacking_for_stated_gpus(session.settings, project.manifest, candidate);
        !lacking.empty())
      problems.push_back(fmt::format("{}: not locked", lacking[0].row.name));
    if (candidate.locked != nullptr || project.lock.was_dropped(candidate.digest)) continue;
    problems.push_back(fmt::format("{}: {}", row.name,
                                   find_named(project.lock.rows, row.name) == nullptr
                                       ? "not locked"
                                       : "its part of the manifest has changed"));
  }
  const Limits limits = limits_in_force(project);
  for (const LockedRow& row : project.lock.rows) {
    // A stale row's alternatives are stale with it, and need no line of their own.
    const bool goes_with_base = !row.alternative.empty() && !problems.empty();
    if (!known.contains(row.name) && !known.contains(row.digest) && !goes_with_base)
      problems.push_back(fmt::format("{}: no longer in the manifest", row.name));
    if (known.contains(row.digest) && row.lacks_any_of(limits))
      problems.push_back(
          fmt::format("{}: another row has found a limit of one of its files", row.name));
  }
  if (const auto& image = project.manifest.image; image && project.lock.lacks_base(image->base))
    problems.push_back(fmt::format("the base {}: not locked", image->base.str()));
  if (!problems.empty())
    throw Error(Code::stale,
                fmt::format("{} is stale\n\n{}", project.location.lock_name(),
                            indent(join(problems, "\n"))),
                hint);
}

}  // namespace provision
