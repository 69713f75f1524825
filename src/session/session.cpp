#include "session/session.h"

namespace provision {
namespace {

NetworkOptions within_limits(NetworkOptions options, const Resources& resources) {
  options.connections = resources.threads(options.connections);
  return options;
}

}  // namespace

Session::Session(Settings chosen, Reporter& output)
    : settings(std::move(chosen)),
      reporter(output),
      resources(available_resources()),
      threads(resources.threads(std::min(resources.cpus, 16U))),
      cache(settings.cache_dir, reporter),
      http(within_limits(settings.network, resources), Credentials::from_environment(reporter),
           reporter),
      store(cache, http, resources, settings.archives),
      pythons(cache) {}

}  // namespace provision
