#include "check/remedy.h"

#include "spec/libraries.h"

namespace provision {

Remedy remedy_for(const Finding& finding) {
  using Kind = Remedy::Kind;
  using Supplier = cause::MissingLibrary::Supplier;
  const std::string& name = finding.package;
  const auto* missing = std::get_if<cause::MissingLibrary>(&finding.cause);
  const auto lacks = [&](Supplier supplier) {
    return missing != nullptr && missing->supplier == supplier;
  };

  if (finding.is<cause::MissingFiles, cause::TwoVersions, cause::DamagedFile>() ||
      lacks(Supplier::own_wheel))
    return {Kind::reinstall, name};
  if (const auto* mixed = std::get_if<cause::MixedCuda>(&finding.cause))
    return {mixed->overwrites.empty() ? Kind::none : Kind::reinstall, mixed->overwrites};
  if (const auto* unmet = std::get_if<cause::UnmetRequirement>(&finding.cause))
    return {unmet->name == "torch" ? Kind::torch : Kind::requirement, name, unmet->requirement};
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
  if (finding.is<cause::DriverNotLinked>()) return {Kind::gpu, name};
  if (finding.is<cause::NoKernels>())
    return {.kind = Kind::gpu, .package = name, .depends_on_cuda = true};
  return {.depends_on_cuda = finding.is<cause::PtxTooNew, cause::CompressedKernels>()};
}

}  // namespace provision
