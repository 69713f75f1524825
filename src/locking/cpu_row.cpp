#include "locking/cpu_row.h"

#include "spec/libraries.h"
#include "spec/packages.h"

namespace provision {
namespace {

/// Whether it has operators for torch, and none that load without torch's CUDA libraries.
bool needs_cuda_torch(const Binaries& binaries) {
  const auto is_for_cuda = [](const std::string& library) {
    return is_torch_library(library) && has(library, "cuda");
  };
  return binaries.links_torch() &&
         std::ranges::all_of(binaries.libraries, [&](const Library& each) {
           return !each.elf.links_torch() || std::ranges::any_of(each.elf.needed, is_for_cuda);
         });
}

}  // namespace

Strings only_for_gpus(const LockedRow& row, const Project& project, const LockServices& services) {
  const Requirements required = project.all_requirements();
  Strings names;
  for (const LockedPackage& package : row.packages) {
    // PyTorch's index has a build for the CPU of what it serves.
    const bool has_one_build = !is_torch_companion(package.name) && !package.pinned() &&
                               !package.origin.index().is_pytorch() &&
                               !services.index_client.claim_on(package.name).is_pytorch();
    if (!has_one_build || package.kind != LockedPackage::Kind::wheel ||
        package.file.ends_with("-any.whl") || !includes(package.needs, "torch") ||
        find_named(required, package.name) == nullptr)
      continue;
    if (is_known_to_need_gpu(package.name) ||
        needs_cuda_torch(services.store.binaries(
            services.store.wheel(services.index_client.request_for(package)))))
      names.push_back(package.name);
  }
  return names;
}

}  // namespace provision
