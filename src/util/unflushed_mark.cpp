#include "util/unflushed_mark.h"

#include <ctime>

#include "util/error.h"
#include "util/text.h"
#include "util/volume.h"

namespace provision {

const std::string& boot_id() {
  static const std::string id =
      trim(read_if_allowed("/proc/sys/kernel/random/boot_id").value_or(""));
  return id;
}

bool are_disks_idle() {
  constexpr uint64_t most_kilobytes = 16'000;
  const std::string memory = read_if_allowed("/proc/meminfo").value_or("");
  const auto is_small = [&](std::string_view field) {
    const auto kilobytes = to_number(trim(before(after(memory, field), "kB")));
    return kilobytes && *kilobytes <= most_kilobytes;
  };
  return is_small("\nDirty:") && is_small("\nWriteback:");
}

bool UnflushedMark::is_possible_in(const fs::path& folder) {
  return !boot_id().empty() && is_on_local_disk(folder);
}

UnflushedMark::Written UnflushedMark::written() const {
  const auto status = status_of(path_, Links::keep);
  if (!status) return Written::never;
  // Another process may have flushed and removed it just now.
  const auto text = read_if_present(path_);
  if (!text) return Written::never;
  const Strings fields = words(before(*text, "\n"));
  if (fields.size() != 2 || !has(*text, "\n")) return Written::before_this_boot;
  if (const auto inode = to_number(fields[1]); inode && inode != status->st_ino)
    return Written::never;
  return fields[0] == boot_id() ? Written::in_this_boot : Written::before_this_boot;
}

bool UnflushedMark::awaits_proof() const {
  return is_allowed(path_, Use::read) && written() == Written::before_this_boot;
}

std::string UnflushedMark::note() const {
  return after(read_file(path_), "\n");
}

int64_t UnflushedMark::time_ns() const {
  return stamp_of(File::open_read(path_)).mtime_ns;
}

bool UnflushedMark::is_ripe() const {
  // By default, Linux starts to write a page after 30 seconds.
  constexpr time_t seconds = 60;
  const auto status = status_of(path_, Links::keep);
  return status && std::time(nullptr) - status->st_mtime > seconds &&
         written() == Written::in_this_boot;
}

void UnflushedMark::write(std::string_view note) const {
  make_folders(path_.parent_path());
  // In place, so that there is never a moment without it.
  File file(path_, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  file.write(fmt::format("{} {}\n{}", boot_id(), file.status().st_ino, note));
  file.close();
}

}  // namespace provision
