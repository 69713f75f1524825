#pragma once

// Which torches can serve a row. One request is put to the table of releases, which needs no
// network, and to the indexes, which have the last word.

#include "index/index_client.h"

namespace provision {

struct TorchRequest {
  /// The row's key, with whatever it leaves open.
  Key key;
  /// What requirements ask of torch.
  std::vector<Specifier> specifiers;
  ReleaseFilter filter;
  /// A version to keep if it still fits.
  std::optional<Version> preferred;
  /// A derived row's CUDA minor is the toolkit that an extension was built with, so a torch of
  /// the same major will do when there is no such variant.
  bool any_cuda_minor = false;
  /// It must run on each of the first, and on one of the second.
  Archs gpus;
  Archs one_of_gpus;
  /// PyPI's torches will do once PyTorch's index has failed.
  bool may_skip_pytorch_index = false;

  // The rest narrows only the table, since a lock is the same from any host.
  GpuHost driver;
  /// The torch that is installed or locked, which the table may lack.
  Key present;
  Strings refused_series;
  /// It is pinned or the image's, and need not be an official build.
  bool is_given = false;

  bool is_in_range(const Version& version) const;
  bool serves_gpus(const Version& version, const Backend& backend) const;
  /// Whether some torch with this backend could serve.
  bool allows(const Backend& backend) const;
};

/// Each as a whole key with no GPU part, from the table and from `stated`, the keys of builds. The
/// newest torch and CUDA are first.
std::vector<Key> possible_torches(const TorchRequest& request, const std::vector<Key>& stated);

/// The first of `ranges` that no torch of this series or version meets; null if there is none.
const Specifier* unmet_range(const Key& torch, const std::vector<Specifier>& ranges);

/// "2.11" for "2.10" or "2.10.1".
std::string series_after(const std::string& torch);

struct TorchBuild {
  Release release;
  Backend backend;

  Version version() const { return release.version.without_local(); }
};

using TorchBuilds = std::vector<TorchBuild>;

/// Whether to go on to PyTorch's folders although the best version has been found.
enum class Search { until_best, everywhere };

/// One build of each torch that suits the row: PyPI's if it is the wanted variant, else one from
/// PyTorch's index. The preferred version is first, then the newest.
TorchBuilds published_torches(const TorchRequest& request, IndexClient& index_client,
                              Search search);

/// The conflict for a request that has no builds.
Error no_torch_for(const TorchRequest& request, IndexClient& index_client);

/// Why each of the main index's torches does not suit the row.
Mismatches torches_passed_over(const TorchRequest& request, IndexClient& index_client);

/// What PyPI's build of that torch, or that series, computes on. Empty if it has none.
Backend backend_on_pypi(const Version& torch, const Runtime& runtime, IndexClient& index_client);

}  // namespace provision
