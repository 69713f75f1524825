#include "builder/sdist.h"

#include "embedded/build_tools.py.h"
#include "util/error.h"
#include "util/process.h"

namespace provision {

fs::path unpack_sdist(const fs::path& archive, const std::string& name, const fs::path& python,
                      const fs::path& folder) {
  make_folders(folder);
  const Outcome outcome = run({{python, "-I", "-S", "-W", "ignore", "-c", embedded::build_tools_py,
                                "unpack", archive, folder}});
  if (!outcome.ok())
    throw Error(
        Code::integrity,
        fmt::format("{} is not a usable source archive: {}", name, last_lines(outcome.err, 1)),
        "ask its publisher for a correct one");
  const Strings top = list_folder(folder);
  return top.size() == 1 && is_folder(folder / top[0]) ? folder / top[0] : folder;
}

}  // namespace provision
