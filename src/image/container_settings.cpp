#include "image/container_settings.h"

#include <fmt/format.h>

#include "util/containers.h"

namespace provision {
namespace {

/// What NVIDIA's container toolkit reads. The manifest's own values stand.
void ask_for_gpus(const std::string& oldest_cuda, const Variables& stated, Variables& variables) {
  Strings capabilities = words(value_in(variables, "NVIDIA_DRIVER_CAPABILITIES"), ", ");
  for (const char* needed : {"compute", "utility"}) {
    if (!includes(capabilities, "all")) add_unique(capabilities, needed);
  }
  const Variables wanted{{"NVIDIA_DRIVER_CAPABILITIES", join(capabilities, ",")},
                         {"NVIDIA_REQUIRE_CUDA", "cuda>=" + oldest_cuda}};
  for (const auto& [name, value] : wanted) {
    if (!stated.contains(name)) variables[name] = value;
  }
  variables.emplace("NVIDIA_VISIBLE_DEVICES", "all");
}

}  // namespace

Json container_settings(Json settings, const Environment& environment, const ImageSpec& spec,
                        const std::string& oldest_cuda) {
  Variables variables = environment.from_inside().activated();
  if (!oldest_cuda.empty()) ask_for_gpus(oldest_cuda, environment.variables, variables);
  if (!settings.is_object()) settings = Json::object();
  settings["Env"] = Json::array();
  for (const auto& [name, value] : variables)
    settings["Env"].push_back(fmt::format("{}={}", name, value));
  if (!spec.workdir.empty()) settings["WorkingDir"] = spec.workdir;
  if (!spec.user.empty()) settings["User"] = spec.user;
  if (spec.entrypoint) {
    settings["Entrypoint"] = *spec.entrypoint;
    // The base's are arguments for its own entry point.
    settings.erase("Cmd");
  }
  if (spec.cmd) settings["Cmd"] = *spec.cmd;
  return settings;
}

}  // namespace provision
