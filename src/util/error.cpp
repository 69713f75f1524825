#include "util/error.h"

#include <sys/statvfs.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

namespace provision {
namespace {

/// ENOSPC also stands for a lack of inodes, or of room in one folder.
bool is_nearly_full(std::filesystem::path path) {
  constexpr uint64_t little = 256U << 20U;
  struct statvfs volume {};
  while (statvfs(path.c_str(), &volume) != 0) {
    if (!path.has_relative_path()) return false;
    path = path.parent_path();
  }
  return volume.f_bavail * volume.f_frsize < little;
}

}  // namespace

Error system_failure(std::string_view action, std::string_view path, int number) {
  std::string hint;
  if (number == ENOSPC || number == EDQUOT || number == EFBIG) {
    hint =
        "free some space there (`provision cache prune` may help), or choose another --cache-dir "
        "or --env";
  } else if (number == EACCES || number == EPERM || number == EROFS) {
    hint = "give this user access to it, or choose another folder (--env, --cache-dir)";
  } else if (number == EMFILE || number == ENFILE) {
    hint = "raise the limit on open files (`ulimit -n`), or lower --connections";
  } else if (number == EIO || number == ESTALE) {
    hint = "check that disk or network volume, and run the command again";
  } else {
    hint = "check that path, and run the command again";
  }
  const Error error(
      Code::failure,
      fmt::format("cannot {} {}: {}", action, path, std::generic_category().message(number)), hint);
  return number == EDQUOT || (number == ENOSPC && is_nearly_full(path)) ? error.as_disk_full()
                                                                        : error;
}

Error Error::as_disk_full() const {
  Error copy = *this;
  copy.disk_full_ = true;
  return copy;
}

Error Error::within(std::string_view subject) const {
  const std::string context = fmt::format("{}: ", subject);
  Error wider(code_, context + what(), hint_);
  wider.context_length_ = context.size();
  wider.details_ = details_;
  wider.disk_full_ = disk_full_;
  wider.is_conflict_ = is_conflict_;
  return wider;
}

Error Error::with_hint(std::string hint) const {
  Error copy = *this;
  copy.hint_ = std::move(hint);
  return copy;
}

Error Error::with_details(std::string json) const {
  Error copy = *this;
  copy.details_ = std::move(json);
  return copy;
}

std::string Error::cause() const {
  const std::string own = message().substr(context_length_);
  return own.substr(0, own.find('\n'));
}

}  // namespace provision
