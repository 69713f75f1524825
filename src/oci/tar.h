#pragma once

#include <cstdint>
#include <string>

namespace provision {

// The bytes of a POSIX tar that lie between its files.

/// The time of everything in an image: the start of the year 2000.
inline constexpr int64_t image_time = 946'684'800;
inline constexpr const char* image_time_text = "2000-01-01T00:00:00Z";

struct TarEntry {
  enum class Kind : char { file = '0', link = '2', folder = '5' };

  Kind kind = Kind::file;
  uint32_t mode = 0644;
  uint32_t owner = 0;
  uint32_t group = 0;
  uint64_t size = 0;
  /// What a link leads to.
  std::string target;
};

/// `path` is relative.
std::string tar_header(const std::string& path, const TarEntry& entry);
/// What follows a file of this size.
std::string tar_padding(uint64_t size);
std::string tar_end();

}  // namespace provision
