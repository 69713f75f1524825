#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "util/error.h"
#include "util/files.h"

struct evp_md_ctx_st;

namespace provision {

/// Digests are passed around as 64 lower-case hex digits.
class Sha256 {
 public:
  Sha256();
  void update(std::string_view bytes);
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string sha256_of(std::string_view bytes);
std::string sha256_of(const ByteReader& source);
std::string sha256_of_file(const fs::path& path);

/// Accepts upper case and a `sha256:` or `sha256=` prefix. Empty if `text` is no SHA256.
std::string normalize_sha256(std::string_view text);

std::string base64(std::string_view bytes);
/// Nothing if it is malformed. The padding may be missing.
std::optional<std::string> from_base64(std::string text);
/// Between hex and the `sha256=<URL-safe base64>` of RECORD files. Empty if malformed.
std::string to_record_hash(std::string_view hex);
std::string from_record_hash(std::string_view field);

/// The error for bytes that are not the expected ones. `headline` says whose they are.
Error wrong_sha256(const std::string& headline, const std::string& expected,
                   const std::string& actual, std::string hint);

}  // namespace provision
