#include "oci/layer_reader.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include "util/interrupt.h"

namespace provision {
namespace {

constexpr size_t layer_block = 1U << 18U;

int64_t unless_damaged(int64_t status, archive* reader) {
  if (status >= ARCHIVE_WARN && status != ARCHIVE_RETRY) return status;
  const char* reason = archive_error_string(reader);
  throw Error(Code::integrity,
              fmt::format("a layer is damaged: {}", reason == nullptr ? "it is no tar" : reason),
              "take another base, or make this one again");
}

std::string text_or_empty(const char* text) {
  return text == nullptr ? "" : text;
}

}  // namespace

LayerReader::LayerReader(const fs::path& path)
    : outer_(archive_read_new(), archive_read_free),
      tar_(archive_read_new(), archive_read_free),
      block_(layer_block, '\0'),
      contents_(layer_block, '\0') {
  archive_read_support_filter_gzip(outer_.get());
  archive_read_support_filter_zstd(outer_.get());
  archive_read_support_format_raw(outer_.get());
  archive_read_support_format_empty(outer_.get());
  unless_damaged(archive_read_open_filename(outer_.get(), path.c_str(), layer_block), outer_.get());
  archive_entry* whole = nullptr;
  is_at_end_ =
      unless_damaged(archive_read_next_header(outer_.get(), &whole), outer_.get()) == ARCHIVE_EOF;

  archive_read_support_format_tar(tar_.get());
  archive_read_support_format_empty(tar_.get());
  const auto on_read = [](archive* /*tar*/, void* self, const void** bytes) -> la_ssize_t {
    auto& reader = *static_cast<LayerReader*>(self);
    *bytes = reader.block_.data();
    return reader.read_block();
  };
  unless_damaged(archive_read_open(tar_.get(), this, nullptr, on_read, nullptr), tar_.get());
}

int64_t LayerReader::read_block() {
  if (is_at_end_) return 0;
  const int64_t length = archive_read_data(outer_.get(), block_.data(), block_.size());
  if (length < 0) return ARCHIVE_FATAL;
  hash_.update({block_.data(), static_cast<size_t>(length)});
  size_ += length;
  if (length > 0) return length;
  // umoci may leave out the padding of the last file, which runtimes do not mind.
  is_at_end_ = true;
  return static_cast<int64_t>(tar_padding(size_).copy(block_.data(), block_.size()));
}

std::optional<LayerReader::Member> LayerReader::next() {
  throw_if_interrupted();
  archive_entry* entry = nullptr;
  if (unless_damaged(archive_read_next_header(tar_.get(), &entry), tar_.get()) == ARCHIVE_EOF)
    return std::nullopt;
  Member member{text_or_empty(archive_entry_pathname(entry)),
                {.mode = archive_entry_perm(entry),
                 .owner = static_cast<uint32_t>(archive_entry_uid(entry)),
                 .group = static_cast<uint32_t>(archive_entry_gid(entry)),
                 .target = text_or_empty(archive_entry_symlink(entry))},
                text_or_empty(archive_entry_hardlink(entry))};
  const auto type = archive_entry_filetype(entry);
  if (type == AE_IFDIR) member.entry.kind = TarEntry::Kind::folder;
  if (type == AE_IFLNK) member.entry.kind = TarEntry::Kind::link;
  member.is_special =
      type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK && member.same_as.empty();
  return member;
}

void LayerReader::read(const ChunkSink& sink) {
  while (true) {
    throw_if_interrupted();
    const int64_t length = unless_damaged(
        archive_read_data(tar_.get(), contents_.data(), contents_.size()), tar_.get());
    if (length <= 0) return;
    sink({contents_.data(), static_cast<size_t>(length)});
  }
}

std::string LayerReader::finish() {
  while (unless_damaged(read_block(), outer_.get()) > 0) throw_if_interrupted();
  return "sha256:" + hash_.finish();
}

}  // namespace provision
