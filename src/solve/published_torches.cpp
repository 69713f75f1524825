#include "solve/torches.h"

#include "spec/key_scanner.h"
#include "spec/packages.h"
#include "spec/rocm.h"
#include "spec/torch.h"

namespace provision {
namespace {

/// PyPI's files do not name their variant. The table knows it, or the dependencies show it.
Backend variant_of(const Release& release, const Runtime& runtime, IndexClient& index_client) {
  Backend variant = key_of_torch(release.version.str()).backend;
  if (variant.empty() && runtime.platform == "x86_64")
    variant = pypi_torch_variant(release.version);
  if (!variant.empty()) return variant;
  for (const Requirement& requirement : index_client.metadata(release).requirements) {
    if (!states_cuda_release(requirement.name) ||
        !requirement.applies(marker_values(runtime.python, runtime.platform)))
      continue;
    const Strings numbers = words(requirement.specifier.str(), "=<>~,.");
    if (numbers.size() >= 2) return Backend::cuda(fmt::format("{}.{}", numbers[0], numbers[1]));
  }
  return Backend::cpu();
}

/// With no version, or only a major one, it names no folder.
bool is_any_rocm(const Backend& backend) {
  return backend.is_rocm() && backend == backend.shortened(1);
}

class Chooser {
 public:
  Chooser(TorchRequest request, IndexClient& index_client)
      : request_(std::move(request)), index_client_(index_client) {}

  /// Those whose variant refines `backend`.
  TorchBuilds builds(const Backend& backend, Search search) {
    const std::vector<Release> main = matching(main_index());
    TorchBuilds found;
    for (const Release& release : main) {
      const TorchBuild build{release, variant_of(release, request_.filter.runtime, index_client_)};
      if (fits(build, backend)) add(found, build);
    }
    const bool has_best = !found.empty() && rank(found[0].release) == rank(main[0]);
    // A row that states nothing of torch takes what PyPI has, as pip would.
    const bool states_nothing = request_.key.torch.empty() && backend.empty() && main.empty();
    const bool enough = has_best && (search == Search::until_best || backend.empty());
    const bool is_down = request_.may_skip_pytorch_index && index_client_.pytorch_failure();
    if (!own_index().empty() || is_down || states_nothing || enough) return found;

    const bool series_is_fixed = !request_.key.torch.empty() && !request_.key.torch_or_higher;
    const Backends known = folders(backend);
    Backends all = known;
    append(all, unlisted_folders(known, backend));
    for (const Backend& variant : all) {
      if (!includes(known, variant) && !found.empty()) break;
      for (const Release& release : in_folder(variant)) {
        if (fits({release, variant}, backend)) add(found, {release, variant});
      }
      // No other folder can have a better one.
      if (search == Search::until_best && series_is_fixed && !found.empty() &&
          (main.empty() || rank(found[0].release) >= rank(main[0])))
        break;
    }
    return found;
  }

  Mismatches passed_over() {
    const Key& key = request_.key;
    Mismatches passed;
    const auto releases = index_client_.releases(main_index(), "torch", request_.filter, &passed);
    for (const Release& release : releases) {
      if (release.sdist) continue;
      if (!request_.is_in_range(release.version.without_local())) {
        passed.push_back(release.mismatch(Part::fixed, "", key.torch));
        continue;
      }
      const TorchBuild build{release, variant_of(release, request_.filter.runtime, index_client_)};
      if (!refines(build.backend, key.backend)) {
        passed.push_back(
            release.mismatch(Part::backend, build.backend.describe(), key.backend.describe()));
      } else if (!request_.serves_gpus(build.version(), build.backend)) {
        passed.push_back(release.mismatch(Part::gpu, build.backend.describe()));
      }
    }
    return passed;
  }

 private:
  /// Empty unless the manifest gives torch to another index than PyTorch's.
  IndexRef own_index() const {
    const IndexRef claimed = index_client_.claim_on("torch");
    return claimed.is_pytorch() ? IndexRef{} : claimed;
  }

  IndexRef main_index() const { return own_index().empty() ? IndexRef::pypi() : own_index(); }

  /// Keeps the order, and the first build of each version.
  void add(TorchBuilds& builds, const TorchBuild& build) const {
    const auto place = std::ranges::find_if(builds, [&](const TorchBuild& other) {
      return rank(other.release) <= rank(build.release);
    });
    if (place == builds.end() || place->version() != build.version()) builds.insert(place, build);
  }

  std::vector<Release> in_folder(const Backend& variant) {
    std::vector<Release> releases = matching(IndexRef::pytorch(variant, request_.key.is_nightly()));
    // Every folder also lists the old files at the index's root, which are not of its variant.
    // Only on aarch64 have a folder's own files gone without a label.
    if (request_.key.platform == "x86_64")
      std::erase_if(releases, [](const Release& release) { return release.version.local.empty(); });
    return releases;
  }

  /// The preferred version first, then the newest.
  std::pair<bool, Version> rank(const Release& release) const {
    return {request_.preferred &&
                release.version.without_local() == request_.preferred->without_local(),
            release.version.without_local()};
  }

  bool is_named_in_full(const Version& version) const {
    const Version named = Version::of(request_.key.torch);
    return named.release.size() >= 3 && version == named && !request_.key.torch_or_higher;
  }

  std::vector<Release> matching(const IndexRef& index) {
    std::vector<Release> releases = index_client_.releases(index, "torch", request_.filter);
    std::erase_if(releases, [&](const Release& release) {
      const Version version = release.version.without_local();
      const auto names_it = [&](const Specifier& specifier) {
        return specifier.exact().value_or(Version{}).without_local() == version;
      };
      const auto allows = [&](const Specifier& specifier) {
        return specifier.allows(release.version) || names_it(specifier);
      };
      const bool named =
          is_named_in_full(version) || std::ranges::any_of(request_.specifiers, names_it);
      const bool usable = !version.is_prerelease() && (!release.file.yanked || rank(release).first);
      return release.sdist || !request_.is_in_range(version) || !(named || usable) ||
             !std::ranges::all_of(request_.specifiers, allows);
    });
    std::ranges::stable_sort(releases,
                             [&](const Release& a, const Release& b) { return rank(a) > rank(b); });
    return releases;
  }

  bool fits(const TorchBuild& build, const Backend& wanted) const {
    const Backend& variant = build.backend;
    const auto abi = torch_cxx11abi(build.version(), variant, request_.key.platform);
    if (request_.key.cxx11abi && abi && abi != request_.key.cxx11abi) return false;
    if (!request_.serves_gpus(build.version(), build.backend)) return false;
    if (wanted.empty()) return request_.key.gpu.empty() || !variant.is_cpu();
    // The folder rocm6.2 holds the builds for ROCm 6.2.4.
    return refines(variant, wanted) || (wanted.is_rocm() && refines(wanted, variant));
  }

  /// The PyTorch index's folders to look in, best first.
  Backends folders(const Backend& wanted) const {
    if (wanted.excludes_cuda() && !is_any_rocm(wanted)) {
      Backends both{wanted};
      add_unique(both, wanted.shortened(2));
      return both;
    }
    if (wanted.is_rocm()) {
      const Version series =
          request_.key.torch_or_higher ? Version() : Version::of(request_.key.torch);
      return with_locked_first(those(torch_rocm_variants(series),
                                     [&](const Backend& each) { return refines(each, wanted); }));
    }
    const Backends all = all_torch_cuda_variants();
    Backends known;
    if (!request_.key.torch_or_higher) known = torch_cuda_variants(Version::of(request_.key.torch));
    if (wanted != wanted.shortened(1)) {
      // A known torch was never built with a CUDA that no torch was, so asking is no use.
      const bool never_built =
          !known.empty() && !includes(all, wanted) && wanted.version() < all.back().version();
      if (never_built && request_.any_cuda_minor) return {};
      return {wanted};
    }
    if (known.empty()) known = all;
    std::erase_if(known, [&](const Backend& variant) { return !refines(variant, wanted); });
    std::ranges::reverse(known);
    return with_locked_first(known);
  }

  /// A torch that is locked keeps its variant.
  Backends with_locked_first(Backends known) const {
    const Backend locked =
        request_.preferred ? key_of_torch(request_.preferred->str()).backend : Backend();
    std::ranges::stable_partition(known, [&](const Backend& variant) { return variant == locked; });
    return known;
  }

  /// Builds for a later minor of a CUDA major are often added after a release, and after the table.
  static Backends unlisted_folders(const Backends& known, const Backend& wanted) {
    Backends later;
    if (wanted.excludes_cuda() || wanted != wanted.shortened(1)) return later;
    for (const Backend& variant : all_torch_cuda_variants()) {
      const auto precedes_it = [&](const Backend& other) {
        return other.shortened(1) == variant.shortened(1) && other.version() < variant.version();
      };
      if (!includes(known, variant) && std::ranges::any_of(known, precedes_it))
        later.insert(later.begin(), variant);
    }
    return later;
  }

  TorchRequest request_;
  IndexClient& index_client_;
};

TorchBuilds in_nearest_cuda(const TorchRequest& request, IndexClient& index_client, Search search) {
  Chooser chooser(request, index_client);
  TorchBuilds builds = chooser.builds(request.key.backend, search);
  const Backend major = request.key.backend.shortened(1);
  if (builds.empty() && request.any_cuda_minor && major.is_cuda() && major != request.key.backend)
    return chooser.builds(major, search);
  return builds;
}

}  // namespace

TorchBuilds published_torches(const TorchRequest& request, IndexClient& index_client,
                              Search search) {
  TorchBuilds builds = in_nearest_cuda(request, index_client, search);
  if (!builds.empty() || request.one_of_gpus.empty()) return builds;
  // The row is locked all the same, and a host with such a GPU is told that torch cannot run.
  TorchRequest any_gpu = request;
  any_gpu.one_of_gpus.clear();
  return in_nearest_cuda(any_gpu, index_client, search);
}

Error no_torch_for(const TorchRequest& request, IndexClient& index_client) {
  Strings asked;
  for (const Specifier& specifier : request.specifiers) {
    if (!specifier.empty()) add_unique(asked, "torch" + specifier.str());
  }
  Key build = request.key;
  build.gpu = {};
  build.gpu.native = request.gpus;
  Strings known = each_of(torch_cuda_variants(Version::of(request.key.torch)), &Backend::str);
  if (request.key.backend.excludes_cuda()) known.clear();

  Mismatches passed = torches_passed_over(request, index_client);
  std::erase_if(passed, [&](const Mismatch& file) {
    const auto allows = [&](const Specifier& specifier) { return specifier.allows(file.version); };
    return !request.is_in_range(file.version.without_local()) ||
           !std::ranges::all_of(request.specifiers, allows);
  });
  const Mismatch* nearest = nearest_of(passed);
  const std::string message =
      fmt::format("no index has a torch for {}{}{}", build.str(),
                  asked.empty() ? "" : fmt::format(" that satisfies {}", join(asked, " and ")),
                  nearest == nullptr ? "" : "\n\n" + indent(nearest->describe()));
  if (nearest != nullptr && (nearest->part == Part::python || nearest->part == Part::upload_time))
    return Conflict{message, nearest->fix()};
  for (const Arch& gpu : request.gpus) {
    if (const auto known = GfxOverride::of(gpu))
      return Conflict{message, fmt::format("set {}, with which this GPU runs the code for {}; for "
                                           "the CPU, pass --gpu none",
                                           known->assignment(), known->passes_for.word())};
  }
  return Conflict{message,
                  fmt::format("correct the key{}, or pin torch itself with `provision add URL`",
                              known.empty() ? ""
                                            : fmt::format(" (torch {} is published for CUDA {})",
                                                          request.key.torch, join(known, ", ")))};
}

Mismatches torches_passed_over(const TorchRequest& request, IndexClient& index_client) {
  return Chooser(request, index_client).passed_over();
}

Backend backend_on_pypi(const Version& torch, const Runtime& runtime, IndexClient& index_client) {
  Backend known = runtime.platform == "x86_64" ? pypi_torch_variant(torch) : Backend();
  if (!known.empty() || torch.empty() || is_ngc_release(torch)) return known;
  for (const Release& release : index_client.releases(IndexRef::pypi(), "torch", {runtime})) {
    if (!release.sdist && release.version.prefix(2) == torch.prefix(2))
      return variant_of(release, runtime, index_client);
  }
  return {};
}

}  // namespace provision
