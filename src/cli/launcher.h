#pragma once

namespace provision {

/// uvx puts the environment that it made for provision first on PATH, where its empty Python would
/// be taken for the user's. This moves that folder to the end.
void put_launchers_folder_last();

}  // namespace provision
