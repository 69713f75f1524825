#include "workflow/image.h"

#include "image/container_settings.h"
#include "image/copies.h"
#include "image/image_checks.h"
#include "image/layering.h"
#include "locking/attempt_queue.h"
#include "locking/candidates.h"
#include "locking/lock_file.h"
#include "project/sharing.h"
#include "rows/alternatives.h"
#include "session/python_choice.h"
#include "sync/side_effects.h"
#include "workflow/base_lock.h"

namespace provision {
namespace {

std::unique_ptr<ImageSink> open_sink(Session& session, const ImageOptions& options) {
  const ImageName& target = options.target;
  if (target.kind == ImageName::Kind::registry)
    return registry_sink(target, options.push, session.http, session.cache);
  const fs::path path = absolute_path(expand_home(target.path));
  return target.kind == ImageName::Kind::folder
             ? folder_sink(path, target.tag_or_latest(), session.reporter)
             : archive_sink(path, options.archive_name);
}

/// One row in one set of versions, on its way into an image. Its parts point into each other.
struct ImageDraft {
  /// With every group, and with what the image gets.
  LockedRow whole;
  LockedRow row;
  ImageSystem system;
  fs::path added_python;
  std::optional<SyncPlan> plan;
  std::optional<Prepared> prepared;
};

class ImageMaker {
 public:
  ImageMaker(Workspace& workspace, const ImageOptions& options)
      : workspace_(workspace),
        session_(workspace.session),
        project_(workspace.project),
        options_(options),
        is_frozen_(options.frozen || project_.is_sealed_bundle()),
        shared_text_(manifest_to_share(project_, "image", session_.reporter)),
        shared_(Manifest::parse(shared_text_, project_.manifest.name)),
        spec_(shared_.image.value_or(ImageSpec{})),
        services_(workspace.builder.sync_services()) {}

  MadeImage make(ImageSink& sink) {
    require_no_secret_in(project_.manifest.image.value_or(ImageSpec{}));
    const auto base =
        open_base(workspace_, options_.base.value_or(spec_.base), options_.base.has_value());
    MadeImage made{.base = locked_base(*base)};
    const std::string platform = choose_platform();
    const BaseContents contents = base->contents(made.base.digest, platform);
    const UnpackedBase unpacked =
        UnpackedBase::of(*base, contents, session_.cache, session_.reporter);
    const ImageSystem system = ImageSystem::of(unpacked, contents, platform, session_.cache);
    if (!session_.settings.env.empty() && session_.settings.env != spec_.path)
      session_.reporter.note(
          fmt::format("--env does not apply to an image, whose `path` is {}", spec_.path));
    const OddFolders folders = with_workdir(unpacked.odd_folders, spec_, system);
    // A mistake there is found before any wheel is fetched.
    require_room_in(system);
    ImageSystem to_check = system;
    to_check.root = copies_into(system, folders).root;

    const RowSelector selector = selector_for(system);
    const ProjectLocker locker = workspace_.locker();
    const auto rows = selector.rows_to_try(project_, std::nullopt, locker.services(), true);
    if (!rows) throw rows.why().within("in the base " + made.base.name);
    AttemptQueue queue(locker, selector, *rows, {}, session_.reporter);
    const std::unique_ptr<ImageDraft> draft = first_that_works(queue, selector, to_check);
    made.row = draft->row.name;
    made.findings = draft->prepared.value().findings;
    if (selector.host.leaves_gpu_open_for(draft->row.key))
      session_.reporter.warn("no GPU was checked; name the ones that this image is for with --gpu");

    std::optional<LockedBase> unsaved;
    if (base->name().digest.empty() && !includes(project_.lock.bases, made.base))
      unsaved = made.base;
    made.lock_written =
        !selector.order.holds_to_lock && (unsaved || !queue.unsaved_with(draft->whole).empty());
    if (made.lock_written)
      save_rows(project_, queue.to_save_with(draft->whole), selector.candidates, session_.reporter,
                unsaved)
          ->keep();

    Assembly assembly{
        *base, contents,
        layers_of(*draft, copies_into(system, folders).layers, folders, contents.layers.size()),
        container_settings(member(contents.config, "config"), draft->plan.value().environment,
                           spec_, draft->prepared.value().oldest_cuda)};
    require_agreement(assembly.layers, system.root);
    warn_of_missing_program(assembly.settings, assembly.layers, system, session_.reporter);
    const Reporter::Activity activity(session_.reporter);
    session_.reporter.set_phase("Writing the image");
    const unsigned at_once =
        std::min(std::clamp(session_.threads, 4U, 8U), session_.http.options().connections);
    made.image = assembly.write(sink, session_.store, session_.cache, at_once);
    return made;
  }

 private:
  LockedBase locked_base(Base& base) const {
    const std::string name = base.name().str();
    const LockedBase* known = find_named(project_.lock.bases, name);
    if (known != nullptr && !options_.pull) return *known;
    if ((options_.locked || is_frozen_) && project_.lock.lacks_base(base.name())) {
      const bool is_stated = project_.manifest.image && !options_.base;
      throw Error(
          Code::stale,
          fmt::format("{} has no digest for the base {}", project_.location.lock_name(), name),
          is_stated ? "run `provision lock`, and commit the result"
                    : "name it as `base` under [image] and run `provision lock`, or write it as "
                      "NAME@sha256:DIGEST");
    }
    return {name, base.current_digest(), name != spec_.base.str()};
  }

  /// A lock keeps its Pythons, and a project that has none yet takes `python`.
  std::vector<Candidate> candidates(const PythonVersion& python) {
    if (is_frozen_) return frozen_candidates(project_);
    PythonVersion wanted = requested_python(session_);
    if (wanted.empty() && project_.lock.rows.empty()) wanted = python;
    return with_alternatives(candidates_of(session_, project_, project_.manifest, wanted));
  }

  /// That of the rows which `--row` names, and among several, this machine's.
  std::string choose_platform() {
    Strings all;
    Strings named;
    for (const Candidate& candidate : candidates(fallback_python())) {
      const std::string& platform = candidate.row.key.platform;
      add_unique(all, platform);
      if (candidate.row.is_called(options_.row) || has(options_.row, platform))
        add_unique(named, platform);
    }
    if (named.empty()) named = all;
    return named.size() == 1 ? named[0] : this_machine();
  }

  RowSelector selector_for(const ImageSystem& system) {
    const Host host = system.host(session_);
    PythonVersion python = host.pythons.empty() ? fallback_python() : host.pythons[0];
    if (project_.manifest.keeps_host_torch() && host.image_torch) python = host.image_python;
    const std::vector<Candidate> rows = candidates(python);
    return {
        .candidates = rows,
        .host = host,
        .from = is_frozen_ ? RowsFrom::lock : RowsFrom::manifest,
        .manifest_name = project_.manifest.name,
        .glibc_is_open = project_.manifest.glibc.empty(),
        .terms = {options_.install.check.for_project(project_).skipped, options_.install.groups},
        .order = {options_.row, options_.locked || is_frozen_, session_.settings.network.offline}};
  }

  fs::path prefix_in(const ImageSystem& system) const {
    return system.root.outside(system.resolved(spec_.path));
  }

  void require_room_in(const ImageSystem& system) const {
    const fs::path prefix = prefix_in(system);
    if (!spec_.workdir.empty()) {
      const fs::path workdir = nearest_existing(system.root.outside(spec_.workdir));
      if (is_file(workdir)) throw unlike_the_base(system.root.inside(workdir), "a file");
    }
    if (list_folder(prefix).empty() && is_folder(nearest_existing(prefix))) return;
    throw Error(Code::usage, fmt::format("the base image already has something at {}", spec_.path),
                "give the environment another `path` under [image]");
  }

  Python python_for(ImageDraft& draft) const {
    const std::vector<Python>& own = draft.system.pythons;
    const auto found = std::ranges::find(own, draft.row.key.python, &Python::version);
    if (found != own.end()) return *found;
    const AddedPython added =
        AddedPython::to(draft.system, draft.row.key.python,
                        options_.install.bytecode != Bytecode::none, session_, workspace_.uv);
    draft.added_python = added.folder;
    return added.python;
  }

  RowVerdict examine(ImageDraft& draft, const RowSelector& selector) const {
    InstallOptions install = options_.install;
    install.check = install.check.for_project(project_);
    install.check.nvcc = draft.whole.nvcc_in(shared_);
    install.variables = draft.whole.variables_in(shared_);
    install.owner = "wheels.toml";
    install.gpus = selector.host.gpu.archs();
    install.may_move = selector.order.may_lock();
    if (draft.row.host_torch) install.image = draft.system.with_torch();
    const Python python = install.image ? install.image->python : python_for(draft);
    Environment environment = Environment::venv(prefix_in(draft.system), python);
    environment.root = draft.system.root;

    SyncPlan& plan = draft.plan.emplace(services_, environment, draft.row, install);
    warn_of_side_effects(plan, session_.reporter);
    session_.reporter.info(fmt::format("Using {} for the image", draft.row.name));
    return draft.prepared.emplace(fetch_and_check(services_, plan, selector.host)).verdict;
  }

  std::unique_ptr<ImageDraft> first_that_works(AttemptQueue& queue, const RowSelector& selector,
                                               const ImageSystem& system) const {
    while (!queue.empty()) {
      const Attempt attempt = queue.pop();
      if (!queue.is_locked(attempt)) {
        queue.lock(attempt);
        continue;
      }
      auto draft = std::make_unique<ImageDraft>();
      draft->whole = attempt.row();
      draft->row = draft->whole.with_groups(options_.install.groups, options_.install.projects)
                       .for_gpus(selector.host.gpu.archs());
      draft->system = system;
      const Reporter::Activity activity(session_.reporter);
      const OrConflict<RowVerdict> examined =
          or_conflict([&] { return examine(*draft, selector); });
      const RowVerdict verdict = examined ? *examined : RowVerdict{.refusal = examined.why()};
      if (queue.accepts(attempt, verdict)) {
        draft->prepared.value().accept(session_.reporter);
        return draft;
      }
      queue.reject(attempt, verdict);
    }
    throw queue.failure();
  }

  Copies copies_into(const ImageSystem& system, const OddFolders& folders) const {
    Copies copies = Copies::of(spec_, {project_, shared_text_, session_.cache}, system, folders,
                               session_.reporter);
    require_agreement(copies.layers, system.root);
    return copies;
  }

  std::vector<Layer> layers_of(ImageDraft& draft, std::vector<Layer> copies,
                               const OddFolders& folders, size_t of_base) const {
    const SyncPlan& plan = draft.plan.value();
    Lock lock{.rows = {draft.whole}};
    lock.rows[0].text.clear();
    Layering layering{services_,
                      plan,
                      folders,
                      draft.added_python,
                      // `verify` needs these two.
                      {text_file(plan.environment.prefix / "wheels.toml", shared_text_),
                       text_file(plan.environment.prefix / "wheels.lock", lock.str())}};
    if (!spec_.workdir.empty()) layering.own_folders = {draft.system.resolved(spec_.workdir)};
    layering.other_layers = of_base + copies.size();
    std::vector<Layer> layers = layering.layers_of(std::move(draft.prepared.value().arrivals));
    std::ranges::move(copies, std::back_inserter(layers));
    return layers;
  }

  Workspace& workspace_;
  Session& session_;
  Project& project_;
  const ImageOptions& options_;
  bool is_frozen_;
  /// The manifest with no secret in it, which is all that the image gets to know.
  std::string shared_text_;
  Manifest shared_;
  ImageSpec spec_;
  SyncServices services_;
};

}  // namespace

MadeImage make_image(Session& session, const Location& location, const ImageOptions& options) {
  // Layers are made of the wheels' own compressed bytes.
  session.store.archives().keep_all();
  MadeImage made;
  with_restarts(session, location, [&](Workspace& workspace) {
    ImageOptions whole = options;
    whole.install.groups = workspace.project.choose_groups(options.groups);
    workspace.project.may_lack_editables = options.install.projects == OwnProjects::left_out;
    made = ImageMaker(workspace, whole).make(*open_sink(session, options));
    return Ending::done;
  });
  return made;
}

}  // namespace provision
