#pragma once

// Which versions of index packages a row can use, given the torches that it can have.

#include <set>

#include "solve/lock_request.h"
#include "solve/torches.h"

namespace provision {

/// A version that suits none of a row's torches requires this name, which nothing provides.
inline constexpr const char* another_torch = "another-torch";
/// The same for a version whose metadata shows that it is not for the row's CUDA.
inline constexpr const char* another_cuda = "another-cuda";

inline bool is_stand_in(const std::string& name) {
  return name == another_torch || name == another_cuda;
}

struct OfferRules {
  ReleaseFilter filter;
  /// The row's, as it was stated.
  Backend backend;
  /// The version that the first root of each name asks for exactly, if it does.
  std::map<std::string, std::optional<Version>> exact_roots;
  Limits limits;
  bool no_build = false;
  /// If set, the file names of the only sdists that may be used.
  std::optional<Strings> known_sdists;
  /// Takes a wheel on PyPI that requires one exact torch to be built for the CUDA of PyPI's build
  /// of that torch. It nearly always is, but only its binaries could prove it.
  bool presumes_cuda = false;
  CudaTerms cuda;
};

/// The torches that a row can have.
struct TorchRange {
  /// Worked out only if a package has to do with torch. For a torch that is pinned or the host's,
  /// the one build has the index that its companions come from, and the version if that is known.
  Lazy<TorchBuilds> builds;
  /// The solver chooses among them.
  bool open = false;
};

/// Thread-safe.
class Offers {
 public:
  Offers(OfferRules rules, TorchRange torches, IndexClient& index_client)
      : rules_(std::move(rules)), torches_(std::move(torches)), index_client_(index_client) {}

  /// Newest first.
  const std::vector<Release>& releases(const std::string& name);
  /// Those that `releases` has been asked for.
  Strings names() const;
  /// Adds to a release's requirements those that it has and does not state.
  void complete(const Release& release, Metadata& metadata);
  /// Lets a package of PyTorch's index take its requirements from there, if PyPI lacks them.
  void follow(const Release& release, const Metadata& metadata);

  /// Whether the versions of this package are offered without their local part, because they
  /// stand for builds in several folders.
  bool is_provisional(const std::string& name) const;
  /// Whether some that were offered are, so that the solution must be found again.
  bool was_provisional() const { return was_provisional_; }
  /// Whether `presumes_cuda` has ruled anything out, in a search that has ended.
  bool has_presumed() const { return !presumed_.empty(); }

  std::vector<IndexRef> indexes_for(const std::string& name) const;
  Mismatches passed_over(const std::string& name);

 private:
  using TorchTest = std::function<bool(const TorchBuild&)>;

  bool is_beside_torch(const std::string& name) const;
  IndexRef home_of(const std::string& name, const TorchBuild& torch) const;
  std::vector<IndexRef> homes_of_rocm() const;
  ReleaseFilter filter_for(const std::string& name) const;
  std::vector<Release> find(const std::string& name, Mismatches* passed);
  void keep_for_our_torches(std::vector<Release>& releases, Mismatches* passed) const;
  void keep_for_our_cuda(std::vector<Release>& releases, Mismatches* passed) const;
  bool bears_on_torch(const Limit& limit, const Release& release) const;
  void require_our_cuda(const Release& release, Metadata& metadata);
  void keep_wanted_forms(std::vector<Release>& releases, Mismatches* passed) const;
  bool has_version(const IndexRef& index, const Release& release) const;
  Backend presumed_backend(const Release& release, const Metadata& metadata) const;
  Requirements torch_that(const TorchTest& suits) const;

  OfferRules rules_;
  TorchRange torches_;
  IndexClient& index_client_;
  std::atomic<bool> was_provisional_{false};

  mutable std::mutex mutex_;
  std::map<std::string, std::vector<Release>> known_;
  /// The folder of a package that requires each name.
  std::map<std::string, std::set<IndexRef>> folders_;
  Mismatches presumed_;
  Mismatches for_other_cudas_;
};

}  // namespace provision
