#pragma once

#include <fcntl.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace provision {

namespace fs = std::filesystem;

using ChunkSink = std::function<void(std::string_view)>;

/// Bytes that can be read at any offset from many threads: a file, or a download under way.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  virtual uint64_t size() const = 0;
  /// Fills the whole buffer or throws.
  virtual void read_at(uint64_t offset, char* buffer, size_t length) const = 0;
  /// A hint that this range will not be read again, so its memory can serve something else.
  virtual void release(uint64_t /*offset*/, uint64_t /*length*/) const {}

  std::string read(uint64_t offset, size_t length) const;
  void stream(const ChunkSink& sink) const;
};

/// An open file or folder. Every failure is an Error that names the path.
class File final : public ByteSource {
 public:
  File() = default;
  File(const fs::path& path, int flags, unsigned mode = 0666);
  File(File&& other) noexcept : fd_(std::exchange(other.fd_, -1)), path_(std::move(other.path_)) {}
  File& operator=(File&& other) noexcept;
  ~File() override;

  static File open_read(const fs::path& path) { return {path, O_RDONLY}; }
  /// Fails if the path exists, so that nothing is ever written through a link.
  static File create(const fs::path& path, bool executable = false);
  /// Takes over a descriptor, such as a socket's.
  static File adopt(int fd, std::string name);

  int fd() const { return fd_; }
  uint64_t size() const override;
  void read_at(uint64_t offset, char* buffer, size_t length) const override;
  void release(uint64_t offset, uint64_t length) const override;
  void write(std::string_view bytes) const;
  void write_at(uint64_t offset, std::string_view bytes) const;
  void resize(uint64_t size) const;
  void flush() const;
  /// Starts writing dirty pages without waiting, so that a later flush has little left to do.
  void start_flush(uint64_t offset = 0, uint64_t length = 0) const;

 private:
  int fd_ = -1;
  std::string path_;
};

/// A file mapped read-only.
class MappedFile {
 public:
  explicit MappedFile(const fs::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();
  std::string_view bytes() const { return {static_cast<const char*>(data_), size_}; }

 private:
  void* data_ = nullptr;
  size_t size_ = 0;
};

/// A hint that little of this part of a mapped file will be read, so reading ahead is a waste.
void expect_scattered_reads(std::string_view mapped);

/// What is compared to notice, without reading it, that a file has changed.
struct Stamp {
  uint64_t size = 0;
  int64_t mtime_ns = 0;
  bool executable = false;
  /// The read and write bits. They are not recorded, and `matches` ignores them.
  uint16_t permissions = 0;

  /// Image layers keep whole seconds only, which is not a change.
  bool matches(const Stamp& recorded) const;
};

/// The stamp of a regular file; nothing if it is absent or of another kind.
std::optional<Stamp> stamp_of(const char* path, int folder_fd = AT_FDCWD);
Stamp stamp_of(const File& file);
/// A short text that changes when the file or folder does.
std::string change_mark(const fs::path& path);

/// True for a dangling link too.
bool path_exists(const fs::path& path);
bool is_folder(const fs::path& path);
bool is_file(const fs::path& path);
/// Absolute, with no `.`, `..` or trailing slash. Links are kept.
fs::path absolute_path(const fs::path& path);
/// `path`, or the closest folder above it that exists.
fs::path nearest_existing(const fs::path& path);
/// Sorted names; none if the folder is absent.
std::vector<std::string> list_folder(const fs::path& folder);
/// Sorted paths, relative to `folder`, of everything below it that is not a folder.
std::vector<std::string> list_files(const fs::path& folder);
uint64_t tree_size(const fs::path& folder);

std::string read_file(const fs::path& path, uint64_t limit = uint64_t{1} << 30U);
std::optional<std::string> try_read_file(const fs::path& path);

/// Whether a write must survive a power cut. Caches need not.
enum class Durable { no, yes };
/// Readers see the old contents or the new, never a part. Keeps the mode, and follows a link.
void write_atomically(const fs::path& path, std::string_view bytes, Durable durable = Durable::yes);
void make_folders(const fs::path& path);
void rename_path(const fs::path& from, const fs::path& to);
/// Best effort: for debris.
void remove_tree(const fs::path& path) noexcept;

/// A fresh folder inside `parent` that is removed with its contents.
class TempDir {
 public:
  explicit TempDir(const fs::path& parent);
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir() { remove_tree(path_); }
  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace provision
