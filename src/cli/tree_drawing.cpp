#include "cli/tree_drawing.h"

#include <set>

namespace provision {
namespace {

struct TreePen {
  const TreeDrawing& drawing;
  std::string text;
  std::set<std::string> expanded;
  bool has_repeats = false;

  /// `margin` goes before the lines below this node's own.
  void draw(const std::string& node, const std::string& margin, unsigned level) {
    const Strings children = level < drawing.most_levels ? drawing.children_of(node) : Strings{};
    const bool is_repeat = !children.empty() && !expanded.insert(node).second;
    has_repeats = has_repeats || is_repeat;
    text += drawing.label_of(node) + (is_repeat ? " (*)\n" : "\n");
    if (is_repeat) return;
    for (const std::string& child : children) {
      const bool is_last = &child == &children.back();
      text += margin + (is_last ? "└── " : "├── ");
      draw(child, margin + (is_last ? "    " : "│   "), level + 1);
    }
  }
};

}  // namespace

std::string TreeDrawing::draw(const Strings& roots) const {
  TreePen pen{*this};
  for (const std::string& root : roots) pen.draw(root, "", 0);
  return pen.text + (pen.has_repeats ? "(*) shown above\n" : "");
}

}  // namespace provision
