#pragma once

#include "project/python_wish.h"
#include "session/session.h"

namespace provision {

/// The interpreter that `--python` names, by version or by path. Nothing if it was not given, or
/// is a version that this host lacks.
std::optional<Python> named_python(Session& session);

/// The version that `--python` names; empty if it was not given.
PythonVersion requested_python(Session& session);

/// What rows use where nothing names a Python and the host has none.
PythonVersion fallback_python();

/// The one that a project states. Otherwise the Python in use, or if the project rules that out,
/// the nearest that it allows, and one that is present before one that has to be installed.
PythonVersion python_for(Session& session, const PythonWish& wish);

/// What starts the Python that people on this machine use: `python3`, or `python` if that is
/// another one and alone has torch, as on RunPod's images. Empty if neither is on PATH.
fs::path program_in_use(Session& session);
/// That Python, or any other where it is not on PATH.
std::optional<Python> system_python(Session& session);

}  // namespace provision
