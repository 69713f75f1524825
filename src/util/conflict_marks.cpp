#include "util/conflict_marks.h"

#include "util/error.h"
#include "util/text.h"

namespace provision {
namespace {

enum class Within { common, ours, base, theirs };

/// A repository may ask for marks that are longer than 7.
bool is_mark(const std::string& line, char sign) {
  const size_t length = std::min(line.find_first_not_of(sign), line.size());
  return length >= 7 && (length == line.size() || is_space(line[length]));
}

/// The part that this line starts; nothing if it is no mark.
std::optional<Within> part_after(const std::string& line) {
  if (is_mark(line, '<')) return Within::ours;
  if (is_mark(line, '|')) return Within::base;
  if (is_mark(line, '=')) return Within::theirs;
  return is_mark(line, '>') ? std::optional(Within::common) : std::nullopt;
}

bool may_follow(Within part, Within next) {
  if (part == Within::common) return next == Within::ours;
  if (part == Within::theirs) return next == Within::common;
  return next == Within::theirs || (part == Within::ours && next == Within::base);
}

Error unpaired_mark(const std::string& name, size_t line) {
  return {Code::usage,
          fmt::format("{}:{}: the conflict marks of a merge do not pair up", name, line),
          fmt::format("get them back with `git checkout --merge {}`, and run `provision lock`",
                      shell_quote(name))};
}

}  // namespace

std::optional<MergeSides> MergeSides::of(std::string_view text, const std::string& name) {
  if (!has(text, "<<<<<<<") && !has(text, ">>>>>>>")) return std::nullopt;
  MergeSides sides;
  std::string base;
  size_t conflicts = 0;
  size_t bases = 0;
  size_t number = 0;
  Within part = Within::common;
  for (const std::string& line : lines(text)) {
    ++number;
    const std::optional<Within> next = part_after(line);
    // Outside a conflict, such a line underlines a heading.
    if (next && (part != Within::common || next != Within::theirs)) {
      if (!may_follow(part, *next)) throw unpaired_mark(name, number);
      part = *next;
      conflicts += part == Within::ours ? 1 : 0;
      bases += part == Within::base ? 1 : 0;
      continue;
    }
    if (part == Within::common || part == Within::ours) sides.ours += line + "\n";
    if (part == Within::common || part == Within::theirs) sides.theirs += line + "\n";
    if (part == Within::common || part == Within::base) base += line + "\n";
  }
  if (part != Within::common) throw unpaired_mark(name, number);
  if (conflicts == 0) return std::nullopt;
  if (bases == conflicts) sides.base = base;
  return sides;
}

}  // namespace provision
