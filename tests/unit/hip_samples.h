#pragma once

#include <zstd.h>

#include "util/text.h"

namespace provision {

template <class Number>
std::string bytes_of_number(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

/// Every entry's code is the last byte.
inline std::string plain_bundle(const Strings& targets) {
  constexpr uint64_t size = 256;
  std::string bytes = "__CLANG_OFFLOAD_BUNDLE__" + bytes_of_number<uint64_t>(targets.size());
  for (const std::string& target : targets) {
    const std::string id = "hipv4-amdgcn-amd-amdhsa--" + target;
    for (const uint64_t field : {size - 1, uint64_t{1}, id.size()}) bytes += bytes_of_number(field);
    bytes += id;
  }
  bytes.resize(size, 'x');
  return bytes;
}

inline std::string compressed_bundle(const std::string& plain, int version) {
  std::string frame(ZSTD_compressBound(plain.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), plain.data(), plain.size(), 1));
  std::string bytes = "CCOB" + bytes_of_number<uint16_t>(version) + bytes_of_number<uint16_t>(1);
  if (version == 2) bytes += bytes_of_number<uint32_t>(24 + frame.size());
  if (version == 3) bytes += bytes_of_number<uint64_t>(32 + frame.size());
  bytes += bytes_of_number(plain.size()).substr(0, version == 3 ? 8 : 4);
  return bytes + "a hash.." + frame;
}

}  // namespace provision
