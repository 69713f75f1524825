#include "check/remedy.h"

#include "spec/gpu_libraries.h"
#include "spec/libraries.h"
#include "spec/modules.h"
#include "spec/packages.h"

namespace provision {
namespace {

using Lack = cause::ImportFailed::Lack;

/// A call with the wrong arguments fails in the caller, whose code names what it calls.
bool is_wrong_call(const cause::ImportFailed& failure) {
  return failure.error_type == "TypeError" && !failure.near.empty();
}

Remedy remedy_for_import(const cause::ImportFailed& failure, const Finding& finding) {
  const bool is_of_versions = failure.lack == Lack::name || failure.lack == Lack::package ||
                              failure.lack == Lack::unknown || !failure.last_python.empty();
  // A package that mostly works is not moved on a guess.
  const bool is_guess = failure.provider.empty()
                            ? !is_wrong_call(failure)
                            : failure.provider == "torch" && failure.lack == Lack::unknown &&
                                  !includes(failure.near, "torch");
  if (!is_of_versions || failure.is_clash || (!finding.is_broken() && is_guess))
    return {.depends_on_cuda = failure.lack == Lack::library};
  const bool is_customary = failure.provider == customary_supplier(before(failure.missing, "."));
  return {Remedy::Kind::versions, finding.package, is_customary ? failure.provider : ""};
}

Remedy remedy_for_unused_gpu(const cause::GpuUnused& unused) {
  using Why = cause::GpuUnused::Why;
  if (unused.why == Why::no_devices) return {};
  if (unused.why == Why::out_of_reach) return {Remedy::Kind::reach};
  Remedy remedy{Remedy::Kind::flavour, unused.library, "", unused.cuda, true};
  for (const std::string& library : unused.details)
    append(remedy.suppliers, suppliers_of(library, unused.cuda));
  return remedy;
}

Remedy remedy_for_old_driver(const cause::OldDriver& old, const Finding& finding) {
  if (finding.package == "torch") return {Remedy::Kind::torch_for_host, finding.package};
  if (const GpuLibrary* library = GpuLibrary::of(finding.package))
    return {Remedy::Kind::flavour, library->name, "", old.cuda, true};
  if (!finding.is_broken()) return {};
  return {Remedy::Kind::cuda, finding.package, "", old.cuda, true};
}

Remedy remedy_for_compiling(const cause::CannotCompile& unable, const std::string& package) {
  using Missing = cause::CannotCompile::Lack;
  if (unable.lack == Missing::ninja) return {Remedy::Kind::requirement, package, "ninja"};
  const bool is_of_nvcc =
      includes(std::array{Missing::nvcc, Missing::reach, Missing::matching_nvcc}, unable.lack);
  return {is_of_nvcc ? Remedy::Kind::toolkit : Remedy::Kind::none, package};
}

}  // namespace

std::vector<VersionMove> moves_for(const Finding& finding, const LockedRow& row) {
  const auto& failure = std::get<cause::ImportFailed>(finding.cause);
  const std::string& importer = failure.importer;
  std::vector<VersionMove> moves;
  const auto add = [&](const std::string& package, const std::string& beside, bool is_guess) {
    if (!package.empty() && !beside.empty() && package != beside)
      add_unique(moves, {package, beside, is_guess});
  };
  add(failure.provider, importer, false);
  if (!finding.is_broken()) {
    if (is_wrong_call(failure)) add(failure.near[0], importer, failure.near[0] == "torch");
    add(importer, failure.provider, false);
    return moves;
  }

  constexpr size_t most_near = 3;
  const std::string& innermost = failure.callers.at(0);
  const Strings near(failure.near.begin(),
                     failure.near.begin() + std::ssize(failure.near | std::views::take(most_near)));
  for (const std::string& name : near) add(name, innermost, name == "torch");
  add(importer, failure.provider, false);
  for (size_t i = 1; i < failure.callers.size(); ++i)
    add(failure.callers[i - 1], failure.callers[i], failure.callers[i - 1] == "torch");
  for (const std::string& name : near) add(innermost, name, false);
  // An older dependency may have behaved otherwise, or have brought the missing package along.
  const LockedPackage* package = find_named(row.packages, importer);
  if (package == nullptr || failure.lack == Lack::standard_module) return moves;
  for (const std::string& name : package->needs) {
    if (!comes_with_torch(name) && !is_torch_companion(name)) add(name, importer, true);
  }
  return moves;
}

Remedy remedy_for(const Finding& finding) {
  using Kind = Remedy::Kind;
  using Supplier = cause::MissingLibrary::Supplier;
  const std::string& name = finding.package;
  const auto* missing = std::get_if<cause::MissingLibrary>(&finding.cause);
  const auto lacks = [&](Supplier supplier) {
    return missing != nullptr && missing->supplier == supplier;
  };

  if (const auto* failure = std::get_if<cause::ImportFailed>(&finding.cause))
    return remedy_for_import(*failure, finding);
  if (const auto* lost = std::get_if<cause::Overwritten>(&finding.cause))
    return {lost->by_poorer ? Kind::reinstall : Kind::none, name};
  if (const auto* unused = std::get_if<cause::GpuUnused>(&finding.cause))
    return remedy_for_unused_gpu(*unused);
  if (const auto* old = std::get_if<cause::OldDriver>(&finding.cause))
    return remedy_for_old_driver(*old, finding);
  if (const auto* unable = std::get_if<cause::CannotCompile>(&finding.cause))
    return remedy_for_compiling(*unable, name);
  if (const auto* other = std::get_if<cause::OtherVendor>(&finding.cause)) {
    const GpuLibrary* library = GpuLibrary::of(name);
    if (library == nullptr) return {Kind::torch_for_host, name};
    return {Kind::flavour, library->name, "", other->built.str(), true};
  }
  if (finding.is<cause::CpuTorch>()) return {Kind::torch_for_host, name};
  if (finding.is<cause::MissingFiles, cause::TwoVersions, cause::DamagedFile>() ||
      lacks(Supplier::own_wheel))
    return {Kind::reinstall, name};
  if (const auto* mixed = std::get_if<cause::MixedCuda>(&finding.cause))
    return {mixed->overwrites.empty() ? Kind::none : Kind::reinstall, mixed->overwrites};
  if (const auto* unmet = std::get_if<cause::UnmetRequirement>(&finding.cause))
    return {unmet->name == "torch" ? Kind::torch : Kind::requirement, name, unmet->requirement};
  if (const auto* split = std::get_if<cause::NoDeviceCode>(&finding.cause))
    return {Kind::requirement, name, split->requirement};
  if (finding.is<cause::OldNumpyAbi>()) return {Kind::requirement, name, "numpy<2"};

  // The rest would replace a build that may be of use as it is.
  if (!finding.is_broken()) return {};
  if (finding.is<cause::WrongMachine, cause::WrongPython>()) return {Kind::reinstall, name};
  if (finding.is<cause::MissingSymbols>()) return {Kind::torch, name};
  if (lacks(Supplier::torch) || lacks(Supplier::cuda)) {
    return {.kind = lacks(Supplier::torch) ? Kind::torch : Kind::cuda,
            .package = name,
            .cuda = cuda_major_of(missing->need.library),
            .depends_on_cuda = true};
  }
  if (const auto* none = std::get_if<cause::NoBuildForCuda>(&finding.cause))
    return {
        .kind = Kind::cuda, .package = name, .cuda = none->majors.back(), .depends_on_cuda = true};
  if (finding.is<cause::DriverNotLinked>()) return {Kind::gpu, name};
  if (const auto* unsupported = std::get_if<cause::UnsupportedGpu>(&finding.cause))
    return {unsupported->only_this_build ? Kind::gpu : Kind::none, name};
  if (finding.is<cause::NoKernels>())
    return {.kind = name == "torch" ? Kind::torch_for_host : Kind::gpu,
            .package = name,
            .depends_on_cuda = true};
  return {.depends_on_cuda = finding.is<cause::PtxTooNew, cause::CompressedKernels>()};
}

}  // namespace provision
