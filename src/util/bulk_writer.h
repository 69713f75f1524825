#pragma once

#include <chrono>
#include <mutex>

#include "util/files.h"

namespace provision {

/// Lets lazy writers go straight to the disk, which spares the processors work, for as long as they
/// have not spent more than that in waiting for it. A slow disk ends this soon. Thread-safe.
class DirectAllowance {
 public:
  /// How long all processors have waited for disks so far; nothing if the system does not tell.
  using Waited = std::function<std::optional<std::chrono::milliseconds>()>;
  static std::optional<std::chrono::milliseconds> waited_on_this_machine();

  explicit DirectAllowance(Waited waited = waited_on_this_machine) : waited_(std::move(waited)) {}

  /// Once false, always false.
  bool grants(uint64_t bytes);

 private:
  Waited waited_;
  std::mutex mutex_;
  std::optional<std::chrono::milliseconds> last_waited_;
  std::chrono::milliseconds credit_{500};
  uint64_t granted_ = 0;
  uint64_t next_look_ = 0;
};

/// Writes a large file from start to end. It can send it to the disk on the way, so that the flush
/// before a commit has little left to wait for.
class BulkWriter {
 public:
  enum class Route {
    /// The kernel writes when it sees fit, so a slow disk holds nothing up while memory lasts.
    lazy,
    /// They are sent at once, and stay in the page cache, where the first program to read them
    /// finds them.
    cached,
    /// Straight to a local disk, which spares the processor a copy and fresh pages for every
    /// byte. Where the filesystem or a chunk's alignment does not allow it, `cached` takes over.
    direct
  };

  /// `file` must be empty, and outlive this object.
  BulkWriter(const File& file, Route route);
  /// Takes the direct route while the allowance lasts, and then the lazy one.
  BulkWriter(const File& file, DirectAllowance& allowance);

  void write(std::string_view bytes);

 private:
  void set_direct(bool direct);

  const File& file_;
  Route route_;
  DirectAllowance* allowance_ = nullptr;
  bool direct_ = false;
  uint64_t written_ = 0;
  uint64_t flushed_ = 0;
};

}  // namespace provision
