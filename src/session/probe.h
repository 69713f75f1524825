#pragma once

#include "host/host.h"
#include "project/python_wish.h"
#include "session/destination.h"

namespace provision {

/// A Python that came with the machine, and has a torch.
struct BaseImage {
  Python python;
  std::vector<fs::path> sites;
  InstalledTorch torch;
};

/// The torch that the destination sees, or else that of `--python` or the Pythons on PATH.
std::optional<BaseImage> find_image(Session& session, const Destination& destination);

/// The Python that rows use where nothing names one.
PythonVersion python_in_use(Session& session, const Destination& destination,
                            const PythonWish& wish = {});

/// The destination, or where it was not named and does not exist, the Python in use.
Environment environment_in_use(Session& session, const Destination& destination);

/// The venv that would be made. Its Python has no executable if it would have to be downloaded.
Environment likely_venv(Session& session, const Destination& destination,
                        const PythonVersion& version);

/// The key of the destination's torch and Python, or where it does not exist, the image's.
Key key_in_use(Session& session, const Destination& destination);

/// What a probe looks for beside the machine's own facts, since each costs time.
struct ProbeScope {
  /// Beside the Python in use.
  PythonVersions pythons;
  bool image_torch = false;
};

/// Fills in the GPUs and their driver, and applies `--host`, `--gpu` and `--driver`. libcuda is
/// asked through `python`, or if that is empty, through any Python.
void probe_hardware(Session& session, Host& host, const fs::path& python);

/// Probes the machine, and applies `--host`, `--gpu` and `--driver`.
Host probe_host(Session& session, const Destination& destination, const ProbeScope& scope = {});

/// The host that --gpu and --driver describe, with nothing of this machine's.
Host stated_host(const Settings& settings, const std::string& platform);

}  // namespace provision
