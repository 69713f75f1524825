#include "util/hash.h"

#include <openssl/evp.h>

#include <array>
#include <cerrno>

#include "util/text.h"

namespace provision {
namespace {

constexpr std::string_view hex_digits = "0123456789abcdef";

std::string to_hex(const unsigned char* bytes, size_t size) {
  std::string hex(size * 2, '0');
  for (size_t i = 0; i < size; ++i) {
    hex[2 * i] = hex_digits[bytes[i] >> 4U];
    hex[2 * i + 1] = hex_digits[bytes[i] & 15U];
  }
  return hex;
}

const EVP_MD* algorithm() {
  // Fetched once: the implicit fetch takes a lock for every file.
  static const EVP_MD* const fetched = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return fetched;
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!context_ || EVP_DigestInit_ex(context_.get(), algorithm(), nullptr) != 1) {
    throw Error(Code::failure, "OpenSSL cannot compute SHA256", "check OPENSSL_CONF");
  }
}

void Sha256::update(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
}

std::string Sha256::finish() {
  std::array<unsigned char, 32> digest{};
  EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr);
  return to_hex(digest.data(), digest.size());
}

std::string sha256_of(std::string_view bytes) {
  Sha256 hash;
  hash.update(bytes);
  return hash.finish();
}

std::string sha256_of(const ByteReader& source) {
  Sha256 hash;
  source.stream([&](std::string_view chunk) { hash.update(chunk); });
  return hash.finish();
}

std::string sha256_of_file(const fs::path& path) {
  return sha256_of(File::open_read(path));
}

std::string normalize_sha256(std::string_view text) {
  std::string hex = lower(trim(text));
  if (hex.starts_with("sha256:") || hex.starts_with("sha256=")) hex = trim(hex.substr(7));
  return is_hex(hex, 64) ? hex : "";
}

std::string base64(std::string_view bytes) {
  std::string out(4 * ((bytes.size() + 2) / 3) + 1, '\0');
  out.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(out.data()),
                             reinterpret_cast<const unsigned char*>(bytes.data()),
                             static_cast<int>(bytes.size())));
  return out;
}

std::optional<std::string> from_base64(std::string text) {
  text = before(text, "=");
  const size_t size = text.size() * 3 / 4;
  text.append((4 - text.size() % 4) % 4, '=');
  std::string bytes(text.size(), '\0');
  if (EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(text.data()),
                      static_cast<int>(text.size())) < 0)
    return std::nullopt;
  bytes.resize(size);
  return bytes;
}

std::string to_record_hash(std::string_view hex) {
  const auto value = [](char c) { return c <= '9' ? c - '0' : c - 'a' + 10; };
  std::string bytes(hex.size() / 2, '\0');
  for (size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = static_cast<char>(value(hex[2 * i]) * 16 + value(hex[2 * i + 1]));
  std::string encoded = base64(bytes);
  std::ranges::replace(encoded, '+', '-');
  std::ranges::replace(encoded, '/', '_');
  return "sha256=" + before(encoded, "=");
}

std::string from_record_hash(std::string_view field) {
  if (!field.starts_with("sha256=")) return "";
  std::string encoded = before(field.substr(7), "=");
  if (is_hex(encoded, 64)) return encoded;  // Some packers write hex.
  if (encoded.size() != 43) return "";
  std::ranges::replace(encoded, '-', '+');
  std::ranges::replace(encoded, '_', '/');
  const std::string digest = from_base64(encoded).value_or("");
  return to_hex(reinterpret_cast<const unsigned char*>(digest.data()), digest.size());
}

Error wrong_sha256(const std::string& headline, const std::string& expected,
                   const std::string& actual, std::string hint) {
  return {Code::integrity,
          fmt::format("{}\n\n  expected {}\n  actual   {}", headline, expected, actual),
          std::move(hint)};
}

}  // namespace provision
