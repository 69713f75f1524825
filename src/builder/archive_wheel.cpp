#include "builder/archive_wheel.h"

#include <archive.h>
#include <archive_entry.h>

#include "util/hash.h"
#include "util/interrupt.h"
#include "wheel/record.h"

namespace provision {
namespace {

/// Writes a zip with nothing compressed, since it is unpacked at once.
class WheelWriter {
 public:
  explicit WheelWriter(fs::path path) : path_(std::move(path)) {
    check(archive_write_set_format_zip(zip_.get()));
    check(archive_write_zip_set_compression_store(zip_.get()));
    check(archive_write_set_bytes_in_last_block(zip_.get(), 1));
    check(archive_write_open_filename(zip_.get(), path_.c_str()));
  }

  /// `next` gives the contents piece by piece, and then nothing.
  void add(const std::string& name, uint64_t size, bool is_executable,
           const std::function<std::string_view()>& next) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_size(entry.get(), static_cast<int64_t>(size));
    archive_entry_set_mode(entry.get(), AE_IFREG | (is_executable ? 0755U : 0644U));
    check(archive_write_header(zip_.get(), entry.get()));
    Sha256 hash;
    for (std::string_view piece = next(); !piece.empty(); piece = next()) {
      throw_if_interrupted();
      hash.update(piece);
      check(archive_write_data(zip_.get(), piece.data(), piece.size()));
    }
    files_.push_back({name, hash.finish(), {.size = size}});
  }

  void add(const std::string& name, std::string_view text) {
    add(name, text.size(), false, [&] { return std::exchange(text, {}); });
  }

  void finish(const std::string& record) {
    files_.push_back({record});
    add(record, format_record(files_));
    check(archive_write_close(zip_.get()));
  }

 private:
  void check(int64_t status) const {
    if (status < 0) throw system_failure("write", path_.native(), archive_errno(zip_.get()));
  }

  fs::path path_;
  std::unique_ptr<archive, int (*)(archive*)> zip_{archive_write_new(), archive_write_free};
  FileEntries files_;
};

/// Where a member goes in the toolkit's folder; empty if it is left out. A wheel cannot hold links,
/// so the environment makes those, and its own stub of the driver.
std::string place_in_toolkit(archive_entry* entry) {
  const char* name = archive_entry_pathname(entry);
  if (name == nullptr || archive_entry_filetype(entry) != AE_IFREG ||
      archive_entry_hardlink(entry) != nullptr)
    return "";
  const std::string path = after(name, "/");
  return has(path, "/") && !path.starts_with("lib/stubs/") ? path : "";
}

}  // namespace

fs::path wheel_of_archive(const fs::path& archive, const LockedPackage& package,
                          const fs::path& folder) {
  const std::unique_ptr<struct archive, int (*)(struct archive*)> tar(archive_read_new(),
                                                                      archive_read_free);
  const auto checked = [&](int64_t status) {
    if (status >= ARCHIVE_WARN) return status;
    const char* reason = archive_error_string(tar.get());
    throw Error(Code::integrity,
                fmt::format("{} cannot be read as a .tar.xz: {}", package.file,
                            reason == nullptr ? "it is damaged" : reason),
                fmt::format("lock it again from NVIDIA's own `{}`", IndexRef::nvidia_name));
  };
  std::string buffer(size_t{1} << 18U, '\0');
  checked(archive_read_support_filter_xz(tar.get()));
  checked(archive_read_support_format_tar(tar.get()));
  checked(archive_read_open_filename(tar.get(), archive.c_str(), buffer.size()));

  const std::string stem =
      fmt::format("{}-{}", replace_all(package.name, "-", "_"), package.version);
  const std::string info = stem + ".dist-info";
  const std::string home = toolkit_folder(Version::of(package.version));
  fs::path path = folder / (stem + "-py3-none-any.whl");
  WheelWriter wheel(path);
  const auto next_piece = [&] {
    const int64_t length = checked(archive_read_data(tar.get(), buffer.data(), buffer.size()));
    return std::string_view(buffer.data(), static_cast<size_t>(std::max<int64_t>(length, 0)));
  };
  archive_entry* entry = nullptr;
  while (checked(archive_read_next_header(tar.get(), &entry)) != ARCHIVE_EOF) {
    const std::string place = place_in_toolkit(entry);
    const char* name = archive_entry_pathname(entry);
    const bool is_licence = name != nullptr && after(name, "/") == "LICENSE";
    if (place.empty() && !is_licence) continue;
    wheel.add(is_licence ? info + "/LICENSE" : fmt::format("{}/{}", home, place),
              static_cast<uint64_t>(archive_entry_size(entry)),
              (archive_entry_perm(entry) & 0100U) != 0, next_piece);
  }
  wheel.add(info + "/METADATA", fmt::format("Metadata-Version: 2.1\nName: {}\nVersion: {}\n",
                                            package.name, package.version));
  wheel.add(
      info + "/WHEEL",
      "Wheel-Version: 1.0\nGenerator: provision\nRoot-Is-Purelib: false\nTag: py3-none-any\n");
  wheel.finish(info + "/RECORD");
  return path;
}

}  // namespace provision
