#include "cli/launcher.h"

#include <cstdlib>

#include "util/environ.h"
#include "util/paths.h"
#include "util/text.h"

namespace provision {
namespace {

/// `uv tool install` leaves a receipt. Without one, uvx keeps the venv two levels inside its cache.
bool is_tool_environment(const fs::path& prefix) {
  const auto exists = [](const fs::path& path) { return is_allowed(path, Use::see); };
  const fs::path cache = prefix.parent_path().parent_path();
  return exists(prefix / "bin/provision") && exists(prefix / "pyvenv.cfg") &&
         (exists(prefix / "uv-receipt.toml") || exists(cache / "CACHEDIR.TAG"));
}

}  // namespace

void put_launchers_folder_last() {
  const std::string path = variable("PATH");
  const std::string first = before(path, ":");
  if (first == path || !is_tool_environment(fs::path(first).parent_path())) return;
  setenv("PATH", (after(path, ":") + ":" + first).c_str(), 1);
}

}  // namespace provision
