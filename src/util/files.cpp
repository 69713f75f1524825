#include "util/files.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "util/error.h"
#include "util/hash.h"
#include "util/interrupt.h"
#include "util/text.h"

namespace provision {
namespace {

constexpr int64_t second_ns = 1'000'000'000;

Stamp to_stamp(const struct stat& status) {
  return {static_cast<uint64_t>(status.st_size),
          status.st_mtim.tv_sec * second_ns + status.st_mtim.tv_nsec,
          (status.st_mode & S_IXUSR) != 0, static_cast<uint16_t>(status.st_mode & 0666U)};
}

}  // namespace

std::string ByteSource::read(uint64_t offset, size_t length) const {
  std::string bytes(length, '\0');
  read_at(offset, bytes.data(), length);
  return bytes;
}

void ByteSource::stream(const ChunkSink& sink) const {
  const uint64_t total = size();
  std::string buffer(std::min<uint64_t>(total, 256 << 10), '\0');
  for (uint64_t offset = 0; offset < total; offset += buffer.size()) {
    throw_if_interrupted();
    const size_t length = std::min<uint64_t>(buffer.size(), total - offset);
    read_at(offset, buffer.data(), length);
    sink({buffer.data(), length});
  }
}

File::File(const fs::path& path, int flags, unsigned mode)
    : fd_(open(path.c_str(), flags | O_CLOEXEC, mode)), path_(path.string()) {
  if (fd_ < 0) throw system_failure((flags & O_CREAT) != 0 ? "write" : "open", path_, errno);
}

File& File::operator=(File&& other) noexcept {
  std::swap(fd_, other.fd_);
  std::swap(path_, other.path_);
  return *this;
}

File::~File() {
  if (fd_ >= 0) close(fd_);
}

File File::create(const fs::path& path, bool executable) {
  return {path, O_WRONLY | O_CREAT | O_EXCL, executable ? 0777U : 0666U};
}

File File::adopt(int fd, std::string name) {
  if (fd < 0) throw system_failure("open", name, errno);
  File file;
  file.fd_ = fd;
  file.path_ = std::move(name);
  return file;
}

uint64_t File::size() const {
  return stamp_of(*this).size;
}

void File::read_at(uint64_t offset, char* buffer, size_t length) const {
  for (size_t done = 0; done < length;) {
    const ssize_t got = pread(fd_, buffer + done, length - done, static_cast<off_t>(offset + done));
    if (got < 0 && errno != EINTR) throw system_failure("read", path_, errno);
    if (got == 0) throw Error(Code::integrity, fmt::format("{} is truncated", path_));
    done += std::max<ssize_t>(got, 0);
  }
}

void File::release(uint64_t offset, uint64_t length) const {
  posix_fadvise(fd_, static_cast<off_t>(offset), static_cast<off_t>(length), POSIX_FADV_DONTNEED);
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t put = ::write(fd_, bytes.data(), bytes.size());
    if (put < 0 && errno != EINTR) throw system_failure("write", path_, errno);
    bytes.remove_prefix(std::max<ssize_t>(put, 0));
  }
}

void File::write_at(uint64_t offset, std::string_view bytes) const {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t put =
        pwrite(fd_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
    if (put < 0 && errno != EINTR) throw system_failure("write", path_, errno);
    done += std::max<ssize_t>(put, 0);
  }
}

void File::resize(uint64_t size) const {
  if (ftruncate(fd_, static_cast<off_t>(size)) != 0) throw system_failure("resize", path_, errno);
}

void File::flush() const {
  if (fsync(fd_) != 0 && errno != EINVAL && errno != ENOSYS)
    throw system_failure("flush", path_, errno);
}

void File::start_flush(uint64_t offset, uint64_t length) const {
  sync_file_range(fd_, static_cast<off_t>(offset), static_cast<off_t>(length),
                  SYNC_FILE_RANGE_WRITE);
}

MappedFile::MappedFile(const fs::path& path) {
  const File file = File::open_read(path);
  size_ = file.size();
  if (size_ == 0) return;
  data_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.fd(), 0);
  if (data_ == MAP_FAILED) throw system_failure("map", path.string(), errno);
}

MappedFile::~MappedFile() {
  if (size_ != 0) munmap(data_, size_);
}

void expect_scattered_reads(std::string_view mapped) {
  const size_t into_page = reinterpret_cast<uintptr_t>(mapped.data()) % getpagesize();
  madvise(const_cast<char*>(mapped.data()) - into_page, mapped.size() + into_page, MADV_RANDOM);
}

bool Stamp::matches(const Stamp& recorded) const {
  return size == recorded.size && executable == recorded.executable &&
         (mtime_ns == recorded.mtime_ns || mtime_ns == recorded.mtime_ns / second_ns * second_ns);
}

std::optional<Stamp> stamp_of(const char* path, int folder_fd) {
  struct stat status {};
  if (fstatat(folder_fd, path, &status, 0) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return to_stamp(status);
}

Stamp stamp_of(const File& file) {
  struct stat status {};
  if (fstat(file.fd(), &status) != 0) throw system_failure("examine", "an open file", errno);
  return to_stamp(status);
}

std::string change_mark(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return "absent";
  return fmt::format("{}:{}", status.st_size, to_stamp(status).mtime_ns);
}

bool path_exists(const fs::path& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0;
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_file(const fs::path& path) {
  return stamp_of(path.c_str()).has_value();
}

fs::path absolute_path(const fs::path& path) {
  const fs::path normal = fs::absolute(path.empty() ? "." : path).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

fs::path nearest_existing(const fs::path& path) {
  fs::path found = absolute_path(path);
  while (!path_exists(found) && found.has_relative_path()) found = found.parent_path();
  return found;
}

Strings list_folder(const fs::path& folder) {
  Strings names;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored))
    names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

Strings list_files(const fs::path& folder) {
  Strings paths;
  std::error_code problem;
  const size_t skip = (folder / "").native().size();
  for (fs::recursive_directory_iterator
           at(folder, fs::directory_options::skip_permission_denied, problem),
       end;
       !problem && at != end; at.increment(problem)) {
    std::error_code ignored;
    if (at->is_symlink(ignored) || !at->is_directory(ignored))
      paths.push_back(at->path().native().substr(skip));
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

uint64_t tree_size(const fs::path& folder) {
  uint64_t total = 0;
  for (const std::string& path : list_files(folder))
    total += stamp_of((folder / path).c_str()).value_or(Stamp{}).size;
  return total;
}

std::string read_file(const fs::path& path, uint64_t limit) {
  const File file = File::open_read(path);
  std::string bytes;
  bytes.reserve(std::min(file.size(), limit));
  std::array<char, 1U << 16U> buffer;
  // Reads to the end, because pipes and files under /proc report no size.
  for (ssize_t got = 0; (got = ::read(file.fd(), buffer.data(), buffer.size())) != 0;) {
    if (got < 0 && errno != EINTR) throw system_failure("read", path.string(), errno);
    bytes.append(buffer.data(), std::max<ssize_t>(got, 0));
    if (bytes.size() > limit) {
      throw Error(
          Code::usage,
          fmt::format("{} is larger than the limit of {}", path.string(), human_bytes(limit)),
          "check that this is the right file");
    }
  }
  return bytes;
}

std::optional<std::string> try_read_file(const fs::path& path) {
  if (access(path.c_str(), R_OK) != 0 || is_folder(path)) return std::nullopt;
  try {
    return read_file(path);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void write_atomically(const fs::path& path, std::string_view bytes, Durable durable) {
  std::error_code ignored;
  const fs::path target =
      fs::is_symlink(path, ignored) ? fs::weakly_canonical(path) : absolute_path(path);
  make_folders(target.parent_path());
  const fs::path temporary = target.parent_path() / fmt::format(".tmp-{}", random_hex(6));
  try {
    const File file = File::create(temporary);
    if (struct stat old{}; stat(target.c_str(), &old) == 0) fchmod(file.fd(), old.st_mode);
    file.write(bytes);
    if (durable == Durable::yes) file.flush();
    rename_path(temporary, target);
  } catch (const Error& error) {
    unlink(temporary.c_str());
    throw Error(error.code(), replace_all(error.what(), temporary.string(), target.string()),
                error.hint());
  }
  if (durable == Durable::yes) File::open_read(target.parent_path()).flush();
}

void make_folders(const fs::path& path) {
  std::error_code problem;
  fs::create_directories(path, problem);
  if (problem && !is_folder(path)) throw system_failure("create", path.string(), problem.value());
}

void rename_path(const fs::path& from, const fs::path& to) {
  if (rename(from.c_str(), to.c_str()) != 0) throw system_failure("write", to.string(), errno);
}

void remove_tree(const fs::path& path) noexcept {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

TempDir::TempDir(const fs::path& parent) : path_(parent / fmt::format("tmp-{}", random_hex(8))) {
  make_folders(path_);
}

}  // namespace provision
