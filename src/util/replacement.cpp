#include "util/replacement.h"

#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "util/error.h"
#include "util/random.h"
#include "util/text.h"

namespace provision {
namespace {

/// Gives a file the extended attributes of another, among them its ACL, and no others.
void copy_attributes(const fs::path& model, const File& file) {
  const auto fail_unless_harmless = [&](std::string_view name) {
    const bool is_closed = errno == EACCES && !name.starts_with("system.");
    if (errno != ENODATA && !means_unsupported(errno) && !is_closed)
      throw system_failure("keep the attributes of", model.string(), errno);
  };
  // The folder's default ACL may have given the new file one that the old had not.
  constexpr const char* acl = "system.posix_acl_access";
  if (fremovexattr(file.fd(), acl) != 0) fail_unless_harmless(acl);
  std::string buffer(XATTR_SIZE_MAX, '\0');
  const ssize_t length = listxattr(model.c_str(), buffer.data(), buffer.size());
  if (length < 0) return fail_unless_harmless("");
  for (const std::string& name : words(buffer.substr(0, length), std::string_view("\0", 1))) {
    const ssize_t size = getxattr(model.c_str(), name.c_str(), buffer.data(), buffer.size());
    if (size < 0 || fsetxattr(file.fd(), name.c_str(), buffer.data(), size, 0) != 0)
      fail_unless_harmless(name);
  }
}

void write_like(const fs::path& model, const fs::path& path, std::string_view bytes,
                Durable durable) {
  const auto old = status_of(model, Links::follow);
  const int fd = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                      old ? old->st_mode & 0777U : 0666U);
  if (fd < 0) throw system_failure("write", model.string(), errno);
  // Errors name the file that the user knows.
  File file = File::adopt(fd, model.string());
  if (old) {
    // Whoever may not give the file away may still be in its group.
    file.set_owner(static_cast<uid_t>(-1), old->st_gid);
    copy_attributes(model, file);
    file.set_owner(old->st_uid, old->st_gid);
    file.set_mode(old->st_mode & 07777U);
  }
  file.write(bytes);
  if (durable == Durable::yes) file.flush();
  file.close();
}

}  // namespace

Replacement::Replacement(const fs::path& path, std::string_view bytes, Durable durable)
    : target_(is_link(path) ? real_path(path) : absolute_path(path)),
      temporary_(target_.parent_path() / fmt::format(".tmp-{}", random_hex(6))) {
  make_folders(target_.parent_path());
  try {
    write_like(target_, temporary_, bytes, durable);
  } catch (const Error&) {
    remove_debris(temporary_);
    throw;
  }
}

Replacement::~Replacement() {
  if (!temporary_.empty()) remove_debris(temporary_);
}

void Replacement::put_in_place() {
  rename_path(temporary_, target_);
  temporary_.clear();
}

bool Replacement::put_if_absent() {
  if (link(temporary_.c_str(), target_.c_str()) == 0) return true;
  if (errno == EEXIST) return false;
  if (!means_unsupported(errno)) throw system_failure("write", target_.string(), errno);
  if (path_exists(target_)) return false;
  put_in_place();
  return true;
}

bool Replacement::swap() {
  if (renameat2(AT_FDCWD, temporary_.c_str(), AT_FDCWD, target_.c_str(), RENAME_EXCHANGE) == 0)
    return true;
  if (means_unsupported(errno)) return false;
  throw system_failure("write", target_.string(), errno);
}

void write_atomically(const fs::path& path, std::string_view bytes, Durable durable) {
  Replacement replacement(path, bytes, durable);
  replacement.put_in_place();
  if (durable == Durable::yes) File::open_read(replacement.target().parent_path()).flush();
}

}  // namespace provision
