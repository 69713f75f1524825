#pragma once

// NVIDIA's wheels hold a toolkit's files, but not in the form that builds expect. Beside them
// provision puts:
//
//   lib64/NAME.so, NAME.so.13   relative links to the libraries of all of NVIDIA's packages
//   lib64/stubs/libcuda.so      see binary/driver_stub.h
//   include/NAME                links to the headers that lie in other folders, as cuDNN's do

#include "install/inventory.h"
#include "install/layout.h"

namespace provision {

/// The packages that an environment will see.
struct FuturePackages {
  std::vector<const Distribution*> present;
  const std::vector<Layout>& arriving;
};

/// Adds what is missing of all that, and removes what no longer belongs, also from a toolkit that
/// the environment had at `old_home`. A stub that is there is made again only if `is_thorough`.
void change_toolkit_links(const Environment& environment, const fs::path& old_home,
                          const FuturePackages& packages, bool is_thorough, Changes& changes);

/// What is there of it now. `home` may be empty.
Strings toolkit_links_in(const fs::path& home);

}  // namespace provision
