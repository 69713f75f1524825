#pragma once

#include <optional>

#include "spec/url.h"
#include "util/error.h"
#include "util/files.h"

namespace provision {

/// What people download by mistake: an HTML page or a Git LFS pointer. It says nothing against
/// the bytes that have arrived before it.
class WrongContent : public Error {
 public:
  static constexpr size_t head_size = 512;

  /// Judges a file by its first bytes.
  static std::optional<WrongContent> of(std::string_view head, const Url& url);

 private:
  WrongContent(const std::string& message, std::string hint)
      : Error(Code::integrity, message, std::move(hint)) {}
};

void reject_wrong_content(const ByteReader& source, const Url& url);

}  // namespace provision
