#include "util/bulk_writer.h"

#include <unistd.h>

#include "util/text.h"
#include "util/volume.h"

namespace provision {
namespace {

constexpr uint64_t flush_bytes = 16U << 20U;

}  // namespace

std::optional<std::chrono::milliseconds> DirectAllowance::waited_on_this_machine() {
  // The first line is "cpu USER NICE SYSTEM IDLE IOWAIT ...", in ticks.
  const Strings fields = words(before(read_if_allowed("/proc/stat").value_or(""), "\n"));
  const auto ticks = fields.size() > 5 ? to_number(fields[5]) : std::nullopt;
  if (!ticks) return std::nullopt;
  return std::chrono::milliseconds(*ticks * 1000 / sysconf(_SC_CLK_TCK));
}

bool DirectAllowance::grants(uint64_t bytes) {
  using std::chrono::milliseconds;
  constexpr uint64_t between_looks = 8U << 20U;
  // About what the page cache costs for so many: clearing pages, copying, and writing them back.
  constexpr milliseconds spared(12);
  // A fast disk stalls too, as when somebody flushes it. One stall ends nothing, and a few do.
  constexpr milliseconds longest_counted(250);
  constexpr milliseconds most_credit(1000);

  const std::lock_guard guard(mutex_);
  if (credit_.count() >= 0 && granted_ >= next_look_) {
    next_look_ = granted_ + between_looks;
    const std::optional<milliseconds> waited = waited_();
    if (!waited) {
      credit_ = milliseconds(-1);
    } else if (last_waited_) {
      const milliseconds lost = std::min(*waited - *last_waited_, longest_counted);
      credit_ = std::min(credit_ + spared - lost, most_credit);
    }
    last_waited_ = waited;
  }
  granted_ += bytes;
  return credit_.count() >= 0;
}

BulkWriter::BulkWriter(const File& file, Route route) : file_(file), route_(route) {
  // On a network volume each direct write would wait for a round trip.
  if (route == Route::direct && is_on_local_disk(file.name())) set_direct(true);
}

BulkWriter::BulkWriter(const File& file, DirectAllowance& allowance)
    : BulkWriter(file, allowance.grants(0) ? Route::direct : Route::lazy) {
  route_ = Route::lazy;
  allowance_ = &allowance;
}

void BulkWriter::set_direct(bool direct) {
  direct_ = fcntl(file_.fd(), F_SETFL, direct ? O_DIRECT : 0) == 0 && direct;
}

void BulkWriter::write(std::string_view bytes) {
  written_ += bytes.size();
  if (direct_ && allowance_ != nullptr && !allowance_->grants(bytes.size())) set_direct(false);
  if (direct_) {
    bytes.remove_prefix(std::max<ssize_t>(::write(file_.fd(), bytes.data(), bytes.size()), 0));
    if (bytes.empty()) return;
    // A real fault, such as a full disk, comes again below and is reported there.
    set_direct(false);
  }
  file_.write(bytes);
  if (route_ == Route::lazy || written_ - flushed_ < flush_bytes) return;
  file_.start_flush(flushed_, written_ - flushed_);
  flushed_ = written_;
}

}  // namespace provision
