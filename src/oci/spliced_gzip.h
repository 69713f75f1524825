#pragma once

#include <memory>
#include <vector>

#include "util/files.h"
#include "wheel/zip.h"

struct z_stream_s;

namespace provision {

/// A gzip file that is mostly made of other files' bytes, and never exists whole.
///
/// gzip members that follow each other read as one stream, and a zip has each file's deflate
/// stream, CRC and size, which is all that a member needs. So only what lies between such files is
/// compressed here, into a scratch file. zlib does that, since its output does not depend on the
/// processor, as ISA-L's does.
class SplicedGzip final : public ByteReader {
 public:
  /// `scratch` must not exist.
  explicit SplicedGzip(const fs::path& scratch);
  SplicedGzip(const SplicedGzip&) = delete;
  SplicedGzip& operator=(const SplicedGzip&) = delete;
  ~SplicedGzip() override;

  void compress(std::string_view bytes);
  /// Adds a deflated member of the zip that `archive` holds.
  void splice(const std::shared_ptr<const ByteReader>& archive, const Zip& zip,
              const ZipMember& member);
  /// It can be read after this.
  void finish();

  uint64_t size() const override { return size_; }
  void read_at(uint64_t offset, char* buffer, size_t length) const override;

  /// Names what the compressed bytes depend on, apart from the input.
  static std::string compressor();

 private:
  struct Piece {
    uint64_t start = 0;
    std::shared_ptr<const ByteReader> source;
    uint64_t offset = 0;
  };

  void deflate_input(std::string_view bytes, int flush);
  void end_member();
  void add_own(std::string_view bytes);

  std::shared_ptr<File> scratch_;
  std::unique_ptr<z_stream_s> stream_;
  bool is_in_member_ = false;
  /// The end of the scratch file, which is not written yet.
  std::string pending_;
  uint64_t own_size_ = 0;
  std::vector<Piece> pieces_;
  uint64_t size_ = 0;
};

}  // namespace provision
