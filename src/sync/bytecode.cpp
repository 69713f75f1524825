#include "sync/bytecode.h"

#include "embedded/read_bytecode.py.h"
#include "util/error.h"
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

Error cannot_compile_for_image(const Python& python, const Root& root, const std::string& reason) {
  return {
      Code::incompatible,
      fmt::format("the image's {} cannot compile here: {}", root.inside(python.executable).string(),
                  root.told_from_inside(reason.empty() ? "it was stopped" : reason)),
      fmt::format("make the image on an {} machine whose cache may hold programs, or pass "
                  "--no-compile-bytecode",
                  python.machine)};
}

std::vector<SpoiledBytecode> unreadable_bytecode(const Environment& environment,
                                                 const std::vector<const Distribution*>& packages) {
  std::vector<SpoiledBytecode> all;
  for (const Distribution* package : packages) {
    for (const FileEntry& file : package->receipt->files) {
      if (!file.path.ends_with(".py")) continue;
      const std::string path = package->locate(bytecode_of(file.path, environment.python.version));
      if (is_allowed(path, Use::read)) all.push_back({package->name, path});
    }
  }
  // Well below the system's limit on a program's arguments.
  constexpr size_t batch = 500;
  std::vector<SpoiledBytecode> unreadable;
  for (size_t next = 0; next < all.size();) {
    const size_t end = std::min(next + batch, all.size());
    Strings arguments{environment.python.executable, "-I", "-S", "-c", embedded::read_bytecode_py};
    for (size_t i = next; i < end; ++i) arguments.push_back(all[i].path);
    const Outcome outcome = run({.arguments = arguments, .timeout = std::chrono::minutes(5)});
    if (outcome.ok()) {
      next = end;
    } else if (outcome.out.empty()) {
      throw Error(Code::failure,
                  fmt::format("cannot read the bytecode in {}: {}", environment.prefix.string(),
                              last_lines(outcome.err, 1)),
                  "`provision doctor` examines its Python");
    } else {
      next += outcome.out.size();
      unreadable.push_back(all.at(next - 1));
    }
  }
  return unreadable;
}

}  // namespace provision
