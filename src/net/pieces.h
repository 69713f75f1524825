#pragma once

#include "util/files.h"

namespace provision {

/// Which bytes of a download are on disk. The file is cut into pieces that each fill from their
/// start. Progress is mirrored to a small file after the bytes are written, so it survives
/// `kill -9`; after a power cut it may overstate, which the hash then catches.
class Pieces {
 public:
  struct Piece {
    uint64_t begin = 0;
    uint64_t end = 0;
    /// The first byte that is not there yet.
    uint64_t next = 0;
    unsigned failures = 0;
    bool busy = false;
  };

  /// The first piece has this size, so that it can be asked for before the total is known.
  static constexpr uint64_t first_size = 1U << 20U;

  /// Takes up the progress in `path`, if it holds any.
  explicit Pieces(const fs::path& path);

  /// Forgets all progress, and lays out a file of `total` bytes. Zero means not known.
  void reset(uint64_t total);
  /// Records that [from, to) has been written.
  void record(uint64_t from, uint64_t to);

  uint64_t total() const { return total_; }
  uint64_t done() const;
  bool covers(uint64_t from, uint64_t to) const;
  /// The next piece to fetch, or null. With `tail_first` the last one leads, because it holds
  /// the zip directory, which unpacking needs before anything else.
  Piece* next_idle(bool tail_first);
  Piece* containing(uint64_t offset);

 private:
  void lay_out(uint64_t total);

  File file_;
  uint64_t total_ = 0;
  std::vector<Piece> pieces_;
};

}  // namespace provision
