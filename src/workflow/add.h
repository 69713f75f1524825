#pragma once

#include "author/add_item.h"
#include "prebuilt/finder.h"

namespace provision {

struct AddCommand {
  AddOptions options;
  FinderOptions finder;
  /// Whether names are pinned from sources. By default the sources and the catalogue say.
  std::optional<bool> prebuilt;
  /// What the builds of those must be for.
  Key key;
  bool names_torch = false;
  /// From -r and -e.
  Strings files;
  Strings editables;
};

/// Puts the items into the draft. Names that are pinned from sources are solved together, with
/// the other items, and with all that the manifest has.
void add(Session& session, Draft& draft, const Strings& items, const AddCommand& command);

}  // namespace provision
