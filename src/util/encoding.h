#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "util/error.h"

namespace provision {

bool is_utf8(std::string_view text);

/// A text file as people save it (with a BOM, in UTF-16, with CRLF or CR) as UTF-8 with LF.
/// `name` is for the error that other encodings get.
std::string decode_text(std::string_view bytes, std::string_view name);

/// `text` with control characters replaced, so that outside text cannot steer a terminal.
std::string printable(std::string_view text);

/// `length` bytes at `offset`. Every binary parser reads through this, so none can overrun.
inline std::string_view slice(std::string_view bytes, uint64_t offset, uint64_t length) {
  if (offset > bytes.size() || length > bytes.size() - offset) {
    throw Error(Code::integrity, "it is truncated or malformed: a header points past its end",
                "get the file again from its publisher");
  }
  return bytes.substr(offset, length);
}

/// A little-endian value at `offset`. Both supported platforms are little-endian.
template <class T>
T load(std::string_view bytes, uint64_t offset) {
  T value;
  std::memcpy(&value, slice(bytes, offset, sizeof value).data(), sizeof value);
  return value;
}

}  // namespace provision
