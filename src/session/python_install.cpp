#include "session/python_install.h"

#include "session/probe.h"
#include "session/python_archive.h"
#include "session/python_choice.h"

namespace provision {
namespace {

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

/// Beside it, uv leaves a link by the minor version. Empty if there is none.
fs::path installation_in(const fs::path& folder) {
  for (const std::string& name : list_folder(folder)) {
    if (name.starts_with("cpython-") && is_real_folder(folder / name)) return folder / name;
  }
  return {};
}

Python install_packed(Session& session, const Url& bundle, const std::string& path,
                      const PythonVersion& version) {
  const std::string name = before(after_last(path, '/'), ".tar.gz");
  const std::string sha256 = BundleIndex::hash_in(path);
  if (sha256.empty() || !name.starts_with("cpython-") || !is_word(name, ".-_+"))
    throw Error(Code::integrity,
                fmt::format("the bundle at {} names its Python wrongly", bundle.shown()),
                "make the bundle again");
  const fs::path place = Pythons::managed_folder() / name;
  // With no lock, since nodes that share a cache would take turns at filling their own disks.
  if (!path_exists(place)) {
    session.reporter.info(fmt::format("Installing the bundle's Python {} into {}", version.str(),
                                      place.parent_path().string()));
    const FetchRequest wanted{
        .name = name, .sha256 = sha256, .urls = {bundle / percent_encode(path, "/")}};
    const fs::path archive = session.store.archive(wanted).path;
    try {
      unpack_python(archive, place);
    } catch (const Error& error) {
      if (error.code() != Code::failure) throw;
      throw error.with_hint("name another folder for Pythons with UV_PYTHON_INSTALL_DIR");
    }
  }
  session.pythons.rescan();
  if (auto python = session.pythons.find(version)) return *python;
  throw Error(Code::failure, fmt::format("the Python in {} does not start", place.string()),
              "remove that folder if it is damaged; if programs may not run there, name another "
              "folder with UV_PYTHON_INSTALL_DIR");
}

/// Nothing if no bundle has one for this machine.
std::optional<Python> install_bundled(Session& session, const std::vector<Url>& mirrors,
                                      const PythonVersion& version) {
  for (const auto& [url, bundle] : reachable_bundles(mirrors, session.http)) {
    if (session.settings.no_python_downloads && !url.is_file()) continue;
    for (const auto& [name, path] : bundle.pythons) {
      const PythonVersion packed = version.empty() ? PythonVersion::of(before(name, "-")) : version;
      if (name == BundleIndex::python_name(packed, this_machine()))
        return install_packed(session, url, path, packed);
    }
  }
  return std::nullopt;
}

Python install_downloaded(Session& session, Uv& uv, const PythonVersion& version) {
  const char* or_bundle = uv.mirrors().empty() ? "" : ", or make the bundle with --with-python";
  download_python(session, uv,
                  {.version = version,
                   .folder = Pythons::managed_folder(),
                   .shown_folder = Pythons::managed_folder(),
                   .lacking = "this host",
                   .by_hand = fmt::format(
                       "install Python {} yourself, and put it on PATH or name it with --python{}",
                       version.str(), or_bundle)},
                  [&] {
                    session.pythons.rescan();
                    return session.pythons.find(version).has_value();
                  });
  // No proof after a crash covers it, and uv takes a folder that is there for a whole one.
  flush_volume(Pythons::managed_folder());
  Python python = session.pythons.find(version).value_or(Python{});
  if (python.is_prerelease)
    session.reporter.warn(fmt::format("uv knows only a pre-release of Python {}", version.str()));
  return python;
}

}  // namespace

fs::path download_python_for(const fs::path& place, Session& session, Uv& uv,
                             const PythonDownload& wanted) {
  download_python(session, uv, wanted, [&] { return !installation_in(wanted.folder).empty(); });
  fs::path installation = installation_in(wanted.folder);
  restate_python_place(installation, installation, place);
  return installation;
}

Python require_python(Session& session, Uv& uv, const PythonVersion& version) {
  if (const std::string& named = session.settings.python;
      !named.empty() && !PythonVersion::parse(named)) {
    const auto python = session.pythons.describe(find_program(expand_home(named)));
    if (python && refines(python->version, version)) return *python;
  }
  if (auto python = session.pythons.find(version)) return *python;
  const bool had_none = !session.pythons.find({});
  const std::optional<Python> bundled = install_bundled(session, uv.mirrors(), version);
  Python python =
      bundled ? *bundled
              : install_downloaded(session, uv, version.empty() ? fallback_python() : version);
  // Only now can libcuda be asked whether it starts.
  if (Host host{.platform = this_machine()}; had_none)
    probe_hardware(session, host, python.executable);
  return python;
}

}  // namespace provision
