#include "util/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "util/text.h"

namespace provision {
namespace {

size_t characters_in(std::string_view text) {
  const auto starts_character = [](char c) { return (static_cast<uint8_t>(c) & 0xC0U) != 0x80U; };
  return std::ranges::count_if(text, starts_character);
}

/// The parts of a line that stay whole, each with the spaces before it.
Strings unbreakable_parts(const std::string& line) {
  Strings parts(1);
  bool is_quoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '`') is_quoted = !is_quoted && line.find('`', i + 1) != std::string::npos;
    if (line[i] == ' ' && !is_quoted && i > 0 && line[i - 1] != ' ') {
      // A lone sign, such as the shell's `.`, belongs to what follows.
      const std::string word = trim(parts.back());
      if (word.size() > 1 || is_alnum(word[0])) parts.emplace_back();
    }
    parts.back() += line[i];
  }
  return parts;
}

std::string wrap_line(const std::string& line, size_t width, size_t hang) {
  if (characters_in(line) <= width) return line;
  const size_t margin = std::min(line.find_first_not_of(' '), width / 2) + hang;
  std::string text;
  size_t column = 0;
  for (std::string& part : unbreakable_parts(line)) {
    if (column > margin && column + characters_in(part) > width) {
      text += '\n';
      part = std::string(margin, ' ') + trim(part);
      column = 0;
    }
    text += part;
    column += characters_in(part);
  }
  return text;
}

}  // namespace

size_t terminal_width(int fd) {
  if (isatty(fd) == 0) return 0;
  winsize size{};
  return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : usual_width;
}

std::string wrap(std::string_view text, size_t width, size_t hang) {
  Strings wrapped;
  for (const std::string& line : split(text, '\n')) wrapped.push_back(wrap_line(line, width, hang));
  return join(wrapped, "\n");
}

}  // namespace provision
