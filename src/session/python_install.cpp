#include "session/python_install.h"

#include "session/probe.h"
#include "session/python_choice.h"

namespace provision {

void download_python(Session& session, Uv& uv, const PythonDownload& wanted,
                     const std::function<bool()>& has_arrived) {
  const Settings& settings = session.settings;
  const std::string& version = wanted.version.str();
  if (settings.no_python_downloads ||
      (settings.network.offline && !settings.python_mirror.starts_with("file:"))) {
    throw Conflict(fmt::format("{} has no Python {}, and downloading one is turned off",
                               wanted.lacking, version),
                   wanted.by_hand);
  }
  session.reporter.info(fmt::format("Installing Python {} into {}", version, wanted.shown_folder));
  const std::string request =
      wanted.platform.empty() ? version
                              : fmt::format("cpython-{}-linux-{}-gnu", version, wanted.platform);
  Command command = uv.command({"python", "install", "--no-bin", request});
  // By variable, since an address may hold a password.
  Variables variables = command.variables.value_or(Variables{});
  for (const char* name : {"UV_PYTHON_INSTALL_MIRROR", "UV_PYTHON_DOWNLOADS_JSON_URL"}) {
    if (!variable(name).empty()) variables[name] = variable(name);
  }
  variables["UV_PYTHON_INSTALL_DIR"] = wanted.folder;
  if (!settings.python_mirror.empty())
    variables["UV_PYTHON_INSTALL_MIRROR"] = settings.python_mirror;
  if (!settings.python_downloads_json.empty())
    variables["UV_PYTHON_DOWNLOADS_JSON_URL"] = settings.python_downloads_json;
  if (const fs::path bundle = find_ca_bundle(); !bundle.empty())
    variables["SSL_CERT_FILE"] = bundle;
  command.variables = variables;
  const Outcome outcome = run(command);
  if (has_arrived()) return;
  throw Error(Code::network,
              fmt::format("could not get Python {}:\n{}", version,
                          indent(redact_urls(last_lines(outcome.err, 8)))),
              "give a mirror with --python-mirror, or " + wanted.by_hand);
}

Python require_python(Session& session, Uv& uv, const PythonVersion& version) {
  if (const std::string& named = session.settings.python;
      !named.empty() && !PythonVersion::parse(named)) {
    const auto python = session.pythons.describe(find_program(expand_home(named)));
    if (python && refines(python->version, version)) return *python;
  }
  if (auto python = session.pythons.find(version)) return *python;
  const PythonVersion wanted = version.empty() ? fallback_python() : version;
  const bool had_none = !session.pythons.find({});
  download_python(session, uv,
                  {.version = wanted,
                   .folder = Pythons::managed_folder(),
                   .shown_folder = Pythons::managed_folder(),
                   .lacking = "this host",
                   .by_hand = fmt::format(
                       "install Python {} yourself, and put it on PATH or name it with --python",
                       wanted.str())},
                  [&] {
                    session.pythons.rescan();
                    return session.pythons.find(wanted).has_value();
                  });
  Python python = session.pythons.find(wanted).value_or(Python{});
  if (python.is_prerelease)
    session.reporter.warn(fmt::format("uv knows only a pre-release of Python {}", wanted.str()));
  // Only now can libcuda be asked whether it starts.
  if (Host host; had_none) probe_hardware(session, host, python.executable);
  return python;
}

}  // namespace provision
