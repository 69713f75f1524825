#include "session/inside.h"

#include "embedded/own_pip.sh.h"
#include "util/error.h"
#include "util/hash.h"
#include "util/replacement.h"

namespace provision {
namespace {

/// A folder of stand-ins for pip's commands. They are the same for every environment.
fs::path pip_stand_ins(const Strings& names, const Cache& cache) {
  fs::path folder = cache.path("tools") / ("pip-" + sha256_of(embedded::own_pip_sh).substr(0, 12));
  for (const std::string& name : names) {
    if (is_allowed(folder / name, Use::run)) continue;
    write_atomically(folder / name, embedded::own_pip_sh, Durable::no);
    File::open_read(folder / name).set_mode(0755);
  }
  return folder;
}

}  // namespace

Inside Inside::of(const Environment& environment, Strings words, const Cache& cache,
                  Reporter& reporter) {
  Variables variables = environment.activated();
  Strings foreign{"pip", "pip3"};
  for (int minor = 6; minor <= 20; ++minor) foreign.push_back(fmt::format("pip3.{}", minor));
  std::erase_if(foreign, [&](const std::string& name) {
    return is_allowed(environment.scripts / name, Use::run) || find_program(name).empty();
  });
  if (foreign.empty()) return {words, variables};

  variables["_PROVISION_PYTHON"] = environment.executable;
  if (includes(foreign, words[0]))
    words.insert(words.begin(), {"/bin/sh", "-c", embedded::own_pip_sh});
  try {
    const std::string own = environment.scripts.string() + ":";
    variables["PATH"].insert(own.size(), pip_stand_ins(foreign, cache).string() + ":");
  } catch (const Error& error) {
    // Programs must still run where the cache is full or read-only.
    reporter.debug(error.what());
  }
  return {words, variables};
}

}  // namespace provision
