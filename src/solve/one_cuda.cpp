#include "solve/one_cuda.h"

#include "solve/cuda_use.h"
#include "solve/dissent.h"
#include "solve/flavouring.h"
#include "solve/locker.h"
#include "solve/other_vendors.h"
#include "spec/torch.h"

namespace provision {
namespace {

class CudaChooser {
 public:
  CudaChooser(const LockRequest& request, const Manifest& manifest, const LockServices& services,
              const Strings& as_written)
      : request_(request),
        manifest_(manifest),
        services_(services),
        stated_(request.row.key.backend),
        flavouring_(request, manifest, services, as_written),
        roots_(with_flavours(each_of(roots_of(request), &Requirement::name))) {}

  OrConflict<LockedRow> lock() {
    if (stated_.is_cpu()) return lock_for(stated_, false);
    if (stated_.is_cuda()) return best_of({stated_.shortened(1)});

    // The rest of the row has the first word, so that a GPU library follows torch where it can.
    Reporter silent;
    LockServices services = services_;
    if (!flavouring_.empty()) services.reporter = silent;
    OrConflict<LockedRow> rest = lock_row(flavouring_.request_for({}), manifest_, services);
    if (!rest) return rest;
    rest_ = *rest;
    const Backend own = cuda_major_of(*rest);
    if (flavouring_.empty() && !own.is_cuda()) return rest;
    if (own.empty()) return best_of(majors_to_try({}));
    if (own.is_cpu()) return lock_for(own, false);
    if (!own.is_cuda()) {
      LockRequest settled = request_;
      settled.row.key.backend = rest->key.backend;
      return lock_for_other_vendor(settled, manifest_, services_);
    }

    const std::vector<Stray> strays = strays_in(*rest, own, roots_);
    rest_->key.fill_from({.backend = own});
    if (flavouring_.empty() && strays.empty()) return *rest_;
    if (!strays.empty() && strays[0].has_a_say)
      return best_of(majors_to_try({strays[0].major, own}));
    return best_of(flavouring_.empty() ? Backends{own} : majors_to_try({own}));
  }

 private:
  /// Those given, then the one that is locked, then the newest.
  Backends majors_to_try(Backends majors) const {
    if (!request_.precedents.empty() && !request_.options.upgrade_all &&
        request_.precedents[0]->name == request_.row.name &&
        request_.precedents[0]->key.backend.is_cuda())
      add_unique(majors, request_.precedents[0]->key.backend.shortened(1));
    for (const Backend& major : cuda_majors()) add_unique(majors, major);
    return majors;
  }

  OrConflict<LockedRow> lock_for(const Backend& backend, bool is_strict) const {
    LockRequest request = flavouring_.request_for(backend);
    request.cuda.major = backend.is_cuda() ? backend : Backend();
    request.cuda.is_strict = is_strict;
    request.cuda.is_chosen = stated_.empty();
    if (rest_) request.cuda.glibc = rest_->glibc;
    request.row.key.fill_from({.backend = backend});
    // PyPI's torches will do for a CUDA that nobody has asked for, unless the lock has another.
    const bool may_skip =
        stated_.empty() && std::ranges::none_of(request.precedents, [&](const LockedRow* row) {
          return row->name == request.row.name && row->has_torch_of_pytorch_index();
        });
    request.may_skip_pytorch_index = request.may_skip_pytorch_index || may_skip;
    std::optional<OrConflict<LockedRow>> locked;
    const auto lock = [&] { locked = lock_row(request, manifest_, services_); };
    if (!may_skip || !services_.index_client.survives_pytorch_index(lock)) lock();
    OrConflict<LockedRow> row = std::move(locked).value();
    if (!row) return row;
    row->flavours = flavouring_.flavours_for(backend);
    const std::string early = flavouring_.taken_too_early(*row);
    if (early.empty()) return row;
    return Conflict(fmt::format("only a pre-release of {} suits the other requirements", early),
                    "allow newer versions of those, or ask for that pre-release");
  }

  /// A flavour may ask for other versions of NVIDIA's libraries than torch does, and work with
  /// those.
  OrConflict<LockedRow> lock_or_share(const Backend& major) {
    flavouring_.share_with_torch(false);
    OrConflict<LockedRow> own = lock_for(major, false);
    if (own || !flavouring_.share_with_torch(true)) return own;
    OrConflict<LockedRow> sharing = lock_for(major, false);
    return sharing && find_named(sharing->packages, "torch") != nullptr ? sharing : own;
  }

  OrConflict<LockedRow> best_of(const Backends& majors) {
    for (const Backend& major : majors) {
      std::optional<LockedRow> row = all_for(major);
      if (!row) continue;
      mention_move_to(major, *row);
      return std::move(*row);
    }
    if (side_by_side_) return *side_by_side_;
    const Backend usual = rest_ ? cuda_major_of(*rest_) : stated_.shortened(1);
    return disagreement(dissents_, usual, champion_of(usual), flavouring_.names());
  }

  void mention_move_to(const Backend& major, const LockedRow& row) const {
    if (!rest_ || rest_->key.torch.empty() || cuda_major_of(*rest_) == major) return;
    services_.reporter.get().info(fmt::format(
        "For the sake of its GPU libraries, {} is for {}, with torch {} in the place of {}",
        row.name, major.describe(), row.key.torch, rest_->key.torch));
  }

  /// The row with every package for this major. If there is none, notes why.
  std::optional<LockedRow> all_for(const Backend& major) {
    if (const GpuLibrary* library = flavouring_.lacking(major)) {
      dissents_.push_back({major, library->name, flavouring_.majors_of(*library)});
      return std::nullopt;
    }
    const bool is_known = rest_ && flavouring_.empty() && cuda_major_of(*rest_) == major;
    OrConflict<LockedRow> loose = is_known ? *rest_ : lock_or_share(major);
    if (!loose) {
      dissents_.push_back({.major = major, .conflict = loose.why()});
      return std::nullopt;
    }
    const std::vector<Stray> strays = strays_in(*loose, major, roots_);
    if (strays.empty()) return std::move(*loose);
    OrConflict<LockedRow> strict = lock_for(major, true);
    if (strict && strays_in(*strict, major, roots_).empty() && !has_escaped_cuda(*loose, *strict))
      return std::move(*strict);

    dissents_.push_back(
        {major, strays[0].package->name, {strays[0].major}, stated_as(*strays[0].package)});
    if (may_stay_side_by_side(*loose, strays) &&
        (!side_by_side_ || cuda_major_of(*side_by_side_) < major))
      side_by_side_ = *loose;
    return std::nullopt;
  }

  /// An alternative is for hosts that cannot run a newer CUDA. With torch it is still of use there
  /// if that is only some dependency's, and the check has the last word.
  bool may_stay_side_by_side(const LockedRow& row, const std::vector<Stray>& strays) const {
    const bool is_alternative = !request_.row.alternative.backend.empty();
    const bool has_torch = find_named(row.packages, "torch") != nullptr;
    return std::ranges::none_of(strays, [&](const Stray& stray) {
      return stray.overwrites || (is_alternative && (stray.has_a_say || !has_torch));
    });
  }

  /// Who is for this major, as in "torch 2.14.0".
  std::string champion_of(const Backend& major) const {
    if (!stated_.empty()) return "this row";
    const LockedPackage* package = rest_ ? bringer_of(major, *rest_, roots_) : nullptr;
    if (package != nullptr && !stated_as(*package).empty()) return stated_as(*package);
    if (package != nullptr) return fmt::format("{} {}", package->name, package->version);
    return join(flavouring_.names(), " with ");
  }

  std::string stated_as(const LockedPackage& package) const {
    const GpuLibrary* library = GpuLibrary::of(package.name);
    for (const Requirement& root : roots_of(request_)) {
      if (library != nullptr && library->is_stated_by(root) && root.url.empty())
        return Requirement{root.name, root.extras}.str();
    }
    return "";
  }

  const LockRequest& request_;
  const Manifest& manifest_;
  const LockServices& services_;
  Backend stated_;
  Flavouring flavouring_;
  Strings roots_;
  /// The row without its plain names, if it leaves CUDA open.
  std::optional<LockedRow> rest_;
  std::vector<Dissent> dissents_;
  /// Of the rows that have two majors and may, the one whose driver runs both.
  std::optional<LockedRow> side_by_side_;
};

/// The GPU libraries that the other requirements hold at a release from before their flavours.
Strings held_before_flavours(const LockRequest& request, const Manifest& manifest,
                             LockServices services) {
  const Requirements roots = roots_of(request);
  Strings names;
  for (const GpuLibrary& library : GpuLibrary::all()) {
    if (find_named(roots, library.name) != nullptr && library.predates_flavours(Version::of("0")))
      names.push_back(library.name);
  }
  if (names.empty()) return names;
  Reporter silent;
  services.reporter = silent;
  const OrConflict<LockedRow> row = CudaChooser(request, manifest, services, names).lock();
  return those(names, [&](const std::string& name) {
    const LockedPackage* package = row ? find_named(row->packages, name) : nullptr;
    return package != nullptr &&
           GpuLibrary::of(name)->predates_flavours(lenient_version(package->version));
  });
}

}  // namespace

OrConflict<LockedRow> lock_for_one_cuda(const LockRequest& request, const Manifest& manifest,
                                        const LockServices& services) {
  const Backend& backend = request.row.key.backend;
  // Nothing says which CUDA the host's torch will have.
  if (request.row.host_torch && backend.empty()) return lock_row(request, manifest, services);
  if (backend.is_for_other_gpus()) return lock_for_other_vendor(request, manifest, services);
  OrConflict<LockedRow> row = CudaChooser(request, manifest, services, {}).lock();
  const Strings too_old = row ? Strings{} : held_before_flavours(request, manifest, services);
  return too_old.empty() ? row : CudaChooser(request, manifest, services, too_old).lock();
}

}  // namespace provision
