#include "sync/bytecode.h"

#include "install/inventory.h"
#include "util/parallel.h"
#include "util/process.h"

namespace provision {

void compile_installed(const Environment& environment, unsigned threads) {
  std::vector<std::string> lists(threads);
  size_t count = 0;
  for (const Distribution& distribution : Inventory::of(environment).distributions) {
    if (!distribution.receipt) continue;
    for (const FileEntry& file : distribution.receipt->files) {
      if (file.path.ends_with(".py") && !file.path.starts_with("../"))
        lists[count++ % lists.size()] += distribution.locate(file.path) + "\n";
    }
  }
  const TempDir scratch(environment.state());
  // Packages ship files that are not valid Python, such as templates, so failures are ignored.
  parallel_for(lists.size(), threads, [&](size_t i) {
    const fs::path list = scratch.path() / std::to_string(i);
    File::create(list).write(lists[i]);
    run({.arguments = {environment.python.executable, "-I", "-S", "-W", "ignore", "-m",
                       "compileall", "-qq", "-i", list}});
  });
}

}  // namespace provision
