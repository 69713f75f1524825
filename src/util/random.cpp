#include "util/random.h"

#include <fmt/ranges.h>
#include <sys/random.h>

#include <cerrno>
#include <vector>

#include "util/error.h"

namespace provision {

std::string random_hex(size_t bytes) {
  std::vector<unsigned char> buffer(bytes);
  if (getrandom(buffer.data(), bytes, 0) < 0) throw system_failure("read", "random bytes", errno);
  return fmt::format("{:02x}", fmt::join(buffer, ""));
}

}  // namespace provision
