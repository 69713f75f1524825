#include "author/pin_names.h"

#include "prebuilt/build_fit.h"
#include "prebuilt/not_found.h"
#include "spec/cuda.h"

namespace provision {
namespace {

class NamePinner {
 public:
  NamePinner(Finder& finder, const Strings& names, const AddOptions& options)
      : finder_(finder),
        project_(finder.project()),
        reporter_(finder.reporter()),
        names_(names),
        options_(options) {}

  /// One of the group must be served.
  void serve(const Situations& group) {
    const bool has_hosts = std::ranges::any_of(group, &Situation::is_for_host);
    std::optional<Error> failure;
    bool served = false;
    std::vector<const Situation*> unserved;
    for (const Situation& situation : group) {
      const bool counts = situation.is_for_host || !has_hosts;
      const Wants wants = wants_for(situation);
      const std::optional<Finder::Outcome> miss = serve_one(situation, wants);
      if (!miss) {
        served = served || counts;
        continue;
      }
      unserved.push_back(&situation);
      if (counts && !failure && !served) failure = not_found(finder_, situation, wants, *miss);
      if (options_.optional && wants.size() > 1 && !situation.key.torch.empty()) {
        for (const Want& want : wants) serve_one(situation, {want});
      }
    }
    if (!served && !options_.optional) throw refusal(*failure, group[0]);
    if (!first_failure_) first_failure_ = failure;
    for (const Situation* situation : unserved) {
      reporter_.warn(
          fmt::format("no build of {} serves {}, which {}", join(names_, " with "), situation->name,
                      options_.optional ? "goes without" : "can no longer be installed"));
    }
  }

  void put_into(Draft& draft) {
    for (const std::string& name : names_) {
      const auto is_of_it = [&](const FoundPin& found) { return found.pin.name == name; };
      if (std::ranges::any_of(pins_, is_of_it)) continue;
      if (first_failure_) throw Error(*first_failure_);
      throw Error(Code::usage, fmt::format("every row goes without {}", name),
                  "take it out of `without` first");
    }
    for (FoundPin found : pins_) {
      found.pin.optional = options_.optional || includes(conditional_, found.pin.name);
      if (options_.scope.kind == Scope::Kind::group) found.pin.group = options_.scope.name;
      found.pin.deps = options_.deps;
      found.pin.overrides = options_.overrides;
      draft.put(found);
    }
    for (const Pin* pin : ousted_pins_) draft.drop(*pin);
    for (const ManifestEditor::RowEdit& edit : row_edits_) draft.edit_row(edit);
    draft.share_triton();
  }

 private:
  static Error refusal(const Error& failure, const Situation& situation) {
    if (situation.declared == nullptr && situation.is_for_host) return failure;
    return failure.with_hint(failure.hint() +
                             "; or let the row go without, by its `without` or with --optional");
  }

  bool is_ruled_out_by_marker(const std::string& name, const Situation& situation) const {
    const MarkerValues markers = marker_values(situation.key.python, situation.key.platform);
    Requirements own = those(project_.requirements, [&](const Requirement& requirement) {
      return requirement.name == name;
    });
    return !own.empty() && std::ranges::none_of(own, [&](const Requirement& requirement) {
      return requirement.applies(markers);
    });
  }

  Wants wants_for(const Situation& situation) {
    Wants wants;
    for (const std::string& name : names_) {
      if (is_ruled_out_by_marker(name, situation)) {
        add_unique(conditional_, name);
      } else if (!includes(situation.row.without, name)) {
        wants.push_back(want_of(name, project_, situation));
      }
    }
    return wants;
  }

  /// Returns the search, if that has found nothing.
  std::optional<Finder::Outcome> serve_one(const Situation& situation, Wants wants) {
    if (situation.declared != nullptr && situation.key.backend.excludes_cuda())
      leave_out_cuda_packages(situation, wants);
    if (wants.empty()) return std::nullopt;
    auto choice = finder_.settle(situation, wants);
    if (!choice) return std::make_optional<Finder::Outcome>(choice);
    warn_of_lost_gpus(*choice, situation, reporter_);
    add_pins_of(*choice, finder_, project_.location.folder, reporter_, pins_);
    note_ousted_pins(situation, wants, *choice);
    mention_choice(situation, *choice);
    return std::nullopt;
  }

  /// A row for the CPU, or for another vendor, does not keep the others from a CUDA package.
  void leave_out_cuda_packages(const Situation& situation, Wants& wants) {
    ManifestEditor::RowEdit edit{*situation.declared};
    std::erase_if(wants, [&](const Want& want) {
      const Wants alone{want};
      const Finder::Outcome outcome = finder_.settle(situation, alone);
      if (outcome) return false;
      // A source that is down may have the build.
      if (!finder_.listings().unread(want.name).empty())
        throw not_found(finder_, situation, alone, outcome);
      if (!first_failure_) first_failure_ = not_found(finder_, situation, alone, outcome);
      edit.without.push_back(want.name);
      return true;
    });
    const bool is_edited = !row_edits_.empty() && row_edits_.back().row.line == edit.row.line &&
                           row_edits_.back().row.key == edit.row.key;
    if (!edit.without.empty() && !is_edited && !options_.optional) row_edits_.push_back(edit);
  }

  /// A pin that has been passed over, and that the same row could take, would compete with the new
  /// one.
  void note_ousted_pins(const Situation& situation, const Wants& wants, const Choice& choice) {
    for (const Supply& supply : finder_.supplies(wants, {situation})) {
      for (const Prebuilt* build : supply.builds) {
        if (build->pin == nullptr || includes(choice.builds, build) || build->chosen) continue;
        const auto takes_its_place = [&](const Prebuilt* other) {
          return other->name == build->name && fits(build->key, other->key) &&
                 fits(other->key, build->key);
        };
        if (build->was_refused() || (std::ranges::any_of(choice.builds, takes_its_place) &&
                                     mismatches_for(*build, choice.torch_key, situation,
                                                    GpuNeed::whole(situation, choice.torch_key))
                                         .empty()))
          add_unique(ousted_pins_, build->pin);
      }
    }
  }

  void mention_choice(const Situation& situation, const Choice& choice) const {
    if (choice.key.torch.empty() && choice.key.backend.empty()) return;
    const Key& torch_key = choice.torch_key;
    const bool was_open = situation.key.torch.empty();
    if (was_open && !choice.key.torch.empty() && !situation.present.torch.empty()) {
      reporter_.info(torch_agrees(situation.present, torch_key)
                         ? fmt::format("torch stays at {}; `provision outdated` shows newer ones",
                                       torch_key.torch_series())
                         : fmt::format("torch moves from {} to {}",
                                       situation.present.torch_series(), torch_key.torch_series()));
    }
    if (!choice.key.backend.is_cuda()) return;
    if (situation.gpu.gpus.empty())
      reporter_.warn("no GPU is visible, so no kernels were checked; name one with --gpu");
    if (situation.gpu.cuda.empty() && situation.key.backend.empty()) {
      reporter_.info(fmt::format("{} needs {}; name an older one with --driver",
                                 choice.key.backend.describe(),
                                 describe_driver(minimum_driver(choice.key.backend.str()))));
    }
  }

  Finder& finder_;
  const Project& project_;
  Reporter& reporter_;
  const Strings& names_;
  const AddOptions& options_;
  /// Names that a marker keeps out of some row.
  Strings conditional_;
  FoundPins pins_;
  std::vector<const Pin*> ousted_pins_;
  std::vector<ManifestEditor::RowEdit> row_edits_;
  /// Of a row that may go without.
  std::optional<Error> first_failure_;
};

}  // namespace

void pin_names(Finder& finder, const Strings& names, const Key& key, const AddOptions& options,
               Draft& draft) {
  Situations situations = situations_of(finder.project(), finder.here(), names);
  narrow_situations(situations, key);
  NamePinner pinner(finder, names, options);
  for (const Situations& group : interchangeable(situations, finder.project().manifest))
    pinner.serve(group);
  pinner.put_into(draft);
}

}  // namespace provision
