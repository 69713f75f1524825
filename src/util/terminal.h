#pragma once

// Fitting text to a terminal.

#include <string>
#include <string_view>

namespace provision {

/// What help and tables are laid out for.
inline constexpr size_t usual_width = 80;

/// The columns of the terminal that `fd` leads to; zero if it is none.
size_t terminal_width(int fd);

/// Breaks each line that is longer than `width` at spaces, and indents what follows by `hang` more
/// than the line. What stands between backticks stays whole, so that it can be copied.
std::string wrap(std::string_view text, size_t width, size_t hang = 2);

}  // namespace provision
