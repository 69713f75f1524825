#include "util/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <charconv>
#include <cstring>
#include <numeric>

namespace provision {

bool all_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_digit);
}

bool is_hex(std::string_view text, size_t length) {
  return text.size() == length && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool is_word(std::string_view text, std::string_view extra) {
  return !text.empty() &&
         std::ranges::all_of(text, [&](char c) { return is_alnum(c) || includes(extra, c); });
}

bool has(std::string_view text, std::string_view part) {
  // memmem skips ahead, which tells on a library of hundreds of megabytes.
  return part.empty() ||
         (!text.empty() && memmem(text.data(), text.size(), part.data(), part.size()) != nullptr);
}

bool starts_with_any(std::string_view text, std::string_view prefixes) {
  return std::ranges::any_of(words(prefixes),
                             [&](const std::string& prefix) { return text.starts_with(prefix); });
}

std::optional<uint64_t> to_number(std::string_view text, int base) {
  uint64_t value = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (problem != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::string upper(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  }
  return result;
}

std::string trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return std::string(text);
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = 0; !from.empty() && (at = text.find(from)) != std::string_view::npos;) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::string before(std::string_view text, std::string_view separator) {
  return std::string(text.substr(0, text.find(separator)));
}

std::string after(std::string_view text, std::string_view separator) {
  const size_t at = text.find(separator);
  return at == std::string_view::npos ? "" : std::string(text.substr(at + separator.size()));
}

std::string after_last(std::string_view text, char separator) {
  return std::string(text.substr(text.rfind(separator) + 1));
}

Strings split(std::string_view text, char separator) {
  Strings result;
  for (size_t at = 0; (at = text.find(separator)) != std::string_view::npos;) {
    result.emplace_back(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  result.emplace_back(text);
  return result;
}

Strings words(std::string_view text, std::string_view separators) {
  Strings result;
  for (size_t at = text.find_first_not_of(separators); at != std::string_view::npos;) {
    const size_t end = text.find_first_of(separators, at);
    result.emplace_back(text.substr(at, end - at));
    at = text.find_first_not_of(separators, end);
  }
  return result;
}

Strings lines(std::string_view text) {
  Strings result = split(text, '\n');
  if (result.back().empty()) result.pop_back();
  for (std::string& line : result) {
    if (line.ends_with('\r')) line.pop_back();
  }
  return result;
}

std::string join(const Strings& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string join_some(const Strings& parts, size_t most) {
  if (parts.size() <= most) return join(parts, ", ");
  const Strings first(parts.begin(), parts.begin() + static_cast<ptrdiff_t>(most));
  return fmt::format("{} and {} more", join(first, ", "), parts.size() - most);
}

std::string last_lines(std::string_view text, size_t count) {
  Strings all = lines(trim(text));
  if (all.size() > count) all.erase(all.begin(), all.end() - static_cast<ptrdiff_t>(count));
  return join(all, "\n");
}

std::string indent(std::string_view text) {
  return "  " + replace_all(text, "\n", "\n  ");
}

std::string format_columns(const std::vector<Strings>& rows) {
  std::vector<size_t> widths;
  for (const Strings& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Strings& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      text += i + 1 < row.size() ? fmt::format("{:{}}  ", row[i], widths[i]) : row[i];
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

bool glob_matches(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t best =
          std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)});
      diagonal = row[j];
      row[j] = best;
    }
  }
  return row.back();
}

std::string did_you_mean(std::string_view typed, const Strings& known) {
  std::string best;
  const size_t too_far = std::min<size_t>(2 + typed.size() / 4, 5);
  size_t least = too_far;
  for (const std::string& candidate : known) {
    size_t distance = edit_distance(lower(typed.substr(0, 100)), lower(candidate));
    if (typed.size() >= 3 && (candidate.starts_with(typed) || typed.starts_with(candidate))) {
      distance = std::min(distance, too_far - 1);
    }
    if (distance < least) {
      least = distance;
      best = candidate;
    }
    if (least == 0) break;
  }
  return best.empty() ? "" : fmt::format("; did you mean `{}`?", best);
}

std::string human_bytes(uint64_t bytes) {
  const auto value = static_cast<double>(bytes);
  if (value >= 1e9) return fmt::format("{:.2f} GB", value / 1e9);
  if (value >= 1e6) return fmt::format("{:.1f} MB", value / 1e6);
  if (value >= 1e3) return fmt::format("{:.1f} kB", value / 1e3);
  return fmt::format("{} B", bytes);
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string shell_quote(std::string_view text) {
  if (is_word(text, "_-+=./:,@%")) return std::string(text);
  return fmt::format("'{}'", replace_all(text, "'", "'\"'\"'"));
}

}  // namespace provision
