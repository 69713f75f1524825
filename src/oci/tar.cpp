#include "oci/tar.h"

#include <fmt/format.h>

namespace provision {
namespace {

constexpr size_t tar_block = 512;

/// "LENGTH KEY=VALUE\n", where the length counts its own digits too.
std::string pax_record(std::string_view key, std::string_view value) {
  const std::string rest = fmt::format(" {}={}\n", key, value);
  size_t length = rest.size() + 1;
  while (std::to_string(length).size() + rest.size() != length) ++length;
  return std::to_string(length) + rest;
}

/// What does not fit the block's fields is added to `records`.
std::string ustar_block(const std::string& path, char kind, const TarEntry& entry,
                        std::string& records) {
  std::string block(tar_block, '\0');
  const auto put_text = [&](size_t at, size_t width, const char* key, std::string_view text) {
    if (text.size() > width) records += pax_record(key, text);
    text.copy(&block[at], width);
  };
  const auto put_number = [&](size_t at, size_t width, const char* key, uint64_t number) {
    const bool fits = number < uint64_t{1} << (3 * (width - 1));
    if (!fits) records += pax_record(key, std::to_string(number));
    fmt::format("{:0{}o}", fits ? number : 0, width - 1).copy(&block[at], width);
  };

  // A path may be cut at a slash into 155 bytes and 100.
  const size_t cut = path.size() > 100 ? path.find('/', path.size() - 101) : std::string::npos;
  const bool is_cut = cut <= 155 && cut + 1 < path.size();
  put_text(0, 100, "path", is_cut ? path.substr(cut + 1) : path);
  if (is_cut) put_text(345, 155, "", path.substr(0, cut));
  put_number(100, 8, "", entry.mode);
  put_number(108, 8, "uid", entry.owner);
  put_number(116, 8, "gid", entry.group);
  put_number(124, 12, "size", entry.size);
  put_number(136, 12, "", image_time);
  block[156] = kind;
  put_text(157, 100, "linkpath", entry.target);
  put_text(257, 6, "", "ustar");
  put_text(263, 2, "", "00");

  put_text(148, 8, "", "        ");
  uint64_t sum = 0;
  for (const char byte : block) sum += static_cast<uint8_t>(byte);
  put_number(148, 7, "", sum);
  block[154] = '\0';
  return block;
}

}  // namespace

std::string tar_header(const std::string& path, const TarEntry& entry) {
  std::string records;
  std::string block = ustar_block(entry.kind == TarEntry::Kind::folder ? path + "/" : path,
                                  static_cast<char>(entry.kind), entry, records);
  if (records.empty()) return block;
  std::string none;
  return ustar_block("PaxHeader", 'x', {.size = records.size()}, none) + records +
         tar_padding(records.size()) + block;
}

std::string tar_padding(uint64_t size) {
  std::string zeros((tar_block - size % tar_block) % tar_block, '\0');
  return zeros;
}

std::string tar_end() {
  std::string zeros(2 * tar_block, '\0');
  return zeros;
}

}  // namespace provision
