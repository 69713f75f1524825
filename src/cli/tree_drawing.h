#pragma once

#include <climits>
#include <functional>

#include "util/text.h"

namespace provision {

/// A graph, to be drawn as trees.
struct TreeDrawing {
  std::function<std::string(const std::string&)> label_of;
  std::function<Strings(const std::string&)> children_of;
  unsigned most_levels = UINT_MAX;

  /// A node's children are drawn once, and its later places are marked (*).
  std::string draw(const Strings& roots) const;
};

}  // namespace provision
