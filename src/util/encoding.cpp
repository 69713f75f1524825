#include "util/encoding.h"

#include "util/text.h"

namespace provision {
namespace {

/// The length of the valid UTF-8 sequence at the start of `text`, or 0.
size_t sequence_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = 2 + static_cast<size_t>(lead >= 0xE0) + static_cast<size_t>(lead >= 0xF0);
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  uint32_t point = lead & (0xFFU >> (length + 1));
  for (size_t i = 1; i < length; ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    if ((byte & 0xC0U) != 0x80) return 0;
    point = point << 6U | (byte & 0x3FU);
  }
  const bool overlong = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000);
  return overlong || point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF) ? 0 : length;
}

size_t valid_prefix(std::string_view text) {
  size_t at = 0;
  for (size_t step = 0; at < text.size() && (step = sequence_length(text.substr(at))) != 0;)
    at += step;
  return at;
}

void append_utf8(std::string& out, uint32_t point) {
  if (point < 0x80) {
    out += static_cast<char>(point);
    return;
  }
  unsigned rest =
      1 + static_cast<unsigned>(point >= 0x800) + static_cast<unsigned>(point >= 0x10000);
  out += static_cast<char>((0xFF80U >> rest) | (point >> (6 * rest)));
  while (rest-- > 0) out += static_cast<char>(0x80U | ((point >> (6 * rest)) & 0x3FU));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) -> uint32_t {
    const auto value = load<uint16_t>(bytes, at);
    return big_endian ? __builtin_bswap16(value) : value;
  };
  std::string out;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    uint32_t point = unit(at);
    if ((point & 0xFC00U) == 0xD800 && at + 3 < bytes.size()) {
      at += 2;
      point = 0x10000 + ((point & 0x3FFU) << 10U) + (unit(at) & 0x3FFU);
    }
    append_utf8(out, point);
  }
  return out;
}

}  // namespace

bool is_utf8(std::string_view text) {
  return valid_prefix(text) == text.size();
}

std::string decode_text(std::string_view bytes, std::string_view name) {
  std::string text(bytes);
  if (bytes.size() >= 2) {
    const bool big = bytes.starts_with("\xFE\xFF") || (bytes[0] == 0 && bytes[1] != 0);
    const bool little = bytes.starts_with("\xFF\xFE") || (bytes[0] != 0 && bytes[1] == 0);
    if (big || little) text = from_utf16(bytes, big);
  }
  text = replace_all(replace_all(replace_all(text, "\xEF\xBB\xBF", ""), "\r\n", "\n"), "\r", "\n");
  const size_t bad = std::min(valid_prefix(text), text.find('\0'));
  if (bad < text.size()) {
    const auto line =
        std::count(text.begin(), text.begin() + static_cast<ptrdiff_t>(bad), '\n') + 1;
    throw Error(Code::usage, fmt::format("{}:{}: this is not UTF-8 text", name, line),
                "save the file as UTF-8");
  }
  return text;
}

std::string printable(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if ((static_cast<uint8_t>(c) < 0x20 && c != '\n' && c != '\t') || c == 0x7F) c = '?';
  }
  return result;
}

}  // namespace provision
