#include "session/probe.h"

#include "binary/elf.h"
#include "binary/ld_cache.h"
#include "host/gpu_probe.h"
#include "session/python_choice.h"
#include "util/environ.h"
#include "util/mapped_file.h"
#include "util/text_file.h"

namespace provision {
namespace {

void probe_pythons(Host& host, Session& session, const Destination& destination,
                   const PythonVersions& versions) {
  std::optional<Python> python = destination.environment()
                                     ? std::optional(destination.environment()->python)
                                     : named_python(session);
  host.fixed_python = python ? python->version : requested_python(session);
  if (!python && host.fixed_python.empty()) python = session.pythons.find({});
  if (python) host.pythons.push_back(python->version);
  for (const PythonVersion& version : versions) {
    // With a fixed Python, no other is of use.
    if (!host.fixed_python.empty()) break;
    if (!includes(host.pythons, version) && session.pythons.find(version))
      host.pythons.push_back(version);
  }
  host.glibc = python ? python->glibc : glibc_in({}, this_machine());
  if (host.glibc.empty() && session.settings.host_file.empty()) {
    throw Error(Code::incompatible,
                "this system does not use glibc, which torch and CUDA wheels need",
                "use an image based on Debian, Ubuntu or RHEL, not Alpine");
  }
}

/// The interpreters that may have come with the image, the likeliest first.
std::vector<fs::path> image_programs(Session& session, const PythonVersion& version) {
  const std::string& named = session.settings.python;
  const bool is_path = !named.empty() && !PythonVersion::parse(named);
  std::vector<fs::path> programs = find_programs(is_path ? expand_home(named).string() : "python3");
  if (named.empty()) append(programs, find_programs("python"));
  if (version.empty()) return programs;
  if (const auto python = session.pythons.find(version)) programs.push_back(python->executable);
  return programs;
}

}  // namespace

std::optional<BaseImage> find_image(Session& session, const Destination& destination) {
  PythonVersion version = PythonVersion::of(session.settings.python);
  if (const auto& environment = destination.environment()) {
    if (const auto torch = find_torch(environment->visible_sites()))
      return BaseImage{environment->python, environment->inherited, *torch};
    // Only a venv can be made to see another Python's packages.
    if (environment->kind != Environment::Kind::venv) return std::nullopt;
    version = environment->python.version;
  }
  for (const fs::path& program : image_programs(session, version)) {
    const auto python = session.pythons.describe(program);
    if (!python || !refines(python->version, version)) continue;
    const fs::path venv = venv_of(program);
    const Environment environment =
        venv.empty() ? Environment::of_interpreter(*python) : Environment::venv(venv, *python);
    std::vector<fs::path> sites = environment.visible_sites();
    std::erase_if(sites, [](const fs::path& site) { return !is_allowed(site, Use::read); });
    if (const auto torch = find_torch(sites)) return BaseImage{*python, sites, *torch};
  }
  return std::nullopt;
}

PythonVersion python_in_use(Session& session, const Destination& destination,
                            const PythonWish& wish) {
  if (destination.environment()) return destination.environment()->python.version;
  if (PythonVersion version = requested_python(session); !version.empty()) return version;
  return python_for(session, wish);
}

Environment environment_in_use(Session& session, const Destination& destination) {
  if (!destination.environment() && session.settings.env.empty()) {
    const auto python = session.settings.python.empty()
                            ? system_python(session)
                            : session.pythons.find(requested_python(session));
    if (python) return Environment::of_interpreter(*python);
  }
  return destination.require(Code::usage);
}

Environment likely_venv(Session& session, const Destination& destination,
                        const PythonVersion& version) {
  std::optional<Python> python = named_python(session);
  if (!python) python = session.pythons.find(version);
  return Environment::venv(destination.prefix(), python.value_or(Python{.version = version}));
}

Key key_in_use(Session& session, const Destination& destination) {
  Key key;
  if (destination.environment() || !session.settings.env.empty()) {
    if (const auto torch = find_torch(destination.require(Code::usage).visible_sites()))
      key = torch->key;
  } else if (const auto image = find_image(session, destination)) {
    key = image->torch.key;
    key.python = image->python.version;
  }
  if (key.python.empty()) key.python = python_in_use(session, destination);
  key.platform = this_machine();
  return key;
}

void probe_hardware(Session& session, Host& host, const fs::path& python) {
  const Settings& settings = session.settings;
  if (!settings.host_file.empty()) {
    if (!path_exists(settings.host_file))
      throw Error(Code::usage, fmt::format("{} does not exist", settings.host_file),
                  "write it with `provision probe --json`");
    host.override_with(
        parse_json(decode_text(read_file(settings.host_file, 1'000'000), settings.host_file)),
        settings.host_file);
  } else if (settings.gpus.empty() || settings.driver.empty()) {
    try {
      const auto any_python = [&] {
        return python.empty() ? session.pythons.find({}).value_or(Python{}).executable : python;
      };
      host.gpu = probe_gpus(any_python, session.cache, session.reporter);
    } catch (const Error& error) {
      if (settings.gpus.empty()) throw;
      session.reporter.warn(error.what());
    }
  }
  if (!settings.gpus.empty()) host.override_gpus(settings.gpus);
  if (!settings.driver.empty()) host.override_driver(settings.driver);
}

Host probe_host(Session& session, const Destination& destination, const ProbeScope& scope) {
  Host host{.platform = this_machine()};
  probe_pythons(host, session, destination, scope.pythons);
  if (destination.environment()) host.torch = find_torch(destination.environment()->sites());
  if (const auto image = scope.image_torch ? find_image(session, destination) : std::nullopt) {
    host.image_torch = image->torch;
    host.image_python = image->python.version;
  }
  const auto& environment = destination.environment();
  const auto python = environment ? std::optional(environment->python) : named_python(session);
  probe_hardware(session, host, python.value_or(Python{}).executable);
  return host;
}

Host stated_host(const Settings& settings, const std::string& platform) {
  Host host{.platform = platform};
  if (!settings.gpus.empty()) host.override_gpus(settings.gpus);
  if (!settings.driver.empty()) host.override_driver(settings.driver);
  return host;
}

}  // namespace provision
