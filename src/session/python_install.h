#pragma once

#include "session/session.h"
#include "solve/uv.h"

namespace provision {

/// Finds a Python of this version, or has uv install one. With no version, any will do.
Python require_python(Session& session, Uv& uv, const PythonVersion& version);

}  // namespace provision
