#include "cli/tree_drawing.h"

#include <deque>
#include <set>

namespace provision {
namespace {

/// Deeper than this, a tree goes on below as one of its own, so that margins stay short.
constexpr size_t deepest_margin = 40;

struct TreePen {
  struct Root {
    std::string node;
    unsigned level = 0;
  };

  const TreeDrawing& drawing;
  std::deque<Root> roots;
  std::string text;
  std::set<std::string> expanded;
  bool has_repeats = false;

  /// `margin` goes before the lines below this node's own.
  void draw(const std::string& node, const std::string& margin, unsigned level, size_t depth) {
    const Strings children = level < drawing.most_levels ? drawing.children_of(node) : Strings{};
    if (!children.empty() && depth == deepest_margin && !expanded.contains(node)) {
      text += drawing.label_of(node) + " (continued below)\n";
      roots.push_back({node, level});
      return;
    }
    const bool is_repeat = !children.empty() && !expanded.insert(node).second;
    has_repeats = has_repeats || is_repeat;
    text += drawing.label_of(node) + (is_repeat ? " (*)\n" : "\n");
    if (is_repeat) return;
    for (const std::string& child : children) {
      const bool is_last = &child == &children.back();
      text += margin + (is_last ? "└── " : "├── ");
      draw(child, margin + (is_last ? "    " : "│   "), level + 1, depth + 1);
    }
  }
};

}  // namespace

std::string TreeDrawing::draw(const Strings& roots) const {
  TreePen pen{*this};
  for (const std::string& root : roots) pen.roots.push_back({root});
  for (; !pen.roots.empty(); pen.roots.pop_front())
    pen.draw(pen.roots.front().node, "", pen.roots.front().level, 0);
  return pen.text + (pen.has_repeats ? "(*) shown above\n" : "");
}

}  // namespace provision
