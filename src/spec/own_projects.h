#pragma once

namespace provision {

/// What an environment has of the manifest's editable projects. It has their dependencies in any
/// case.
enum class OwnProjects { editable, copied, left_out };

}  // namespace provision
