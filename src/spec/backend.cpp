#include "spec/backend.h"

#include "util/text.h"

namespace provision {
namespace {

constexpr std::string_view rocm_label = "rocm";

}  // namespace

Backend Backend::cuda(const std::string& version) {
  return version.empty() ? Backend() : Backend(Kind::cuda, version);
}

Backend Backend::needed_by(const Arch& gpu) {
  if (gpu.runs_cuda()) return {};
  return gpu.vendor == Vendor::amd ? rocm("") : xpu();
}

bool Backend::serves(const Arch& gpu) const {
  return empty() || (gpu.runs_cuda() ? is_cuda() : kind_ == needed_by(gpu).kind());
}

std::optional<Backend> Backend::parse(const std::string& text) {
  if (text.empty() || is_digit(text[0])) return cuda(text);
  if (text.starts_with(rocm_label)) return rocm(text.substr(rocm_label.size()));
  if (text == "cpu") return cpu();
  if (text == "xpu") return xpu();
  return std::nullopt;
}

Version Backend::version() const {
  return Version::of(is_rocm() ? text_.substr(rocm_label.size()) : text_);
}

Backend Backend::shortened(size_t parts) const {
  const Version full = version();
  if (full.release.size() <= parts) return *this;
  const std::string shorter = full.prefix(parts).str();
  return is_cuda() ? cuda(shorter) : rocm(shorter);
}

std::string Backend::variant() const {
  return is_cuda() ? "cu" + replace_all(text_, ".", "") : text_;
}

std::string Backend::describe() const {
  return is_cuda() ? "CUDA " + text_ : text_;
}

bool refines(const Backend& precise, const Backend& rough) {
  if (precise.is_rocm() && rough == Backend::rocm("")) return true;
  return refines(precise.str(), rough.str());
}

bool agree(const Backend& a, const Backend& b) {
  if (a.is_cuda() && b.is_cuda()) return before(a.str(), ".") == before(b.str(), ".");
  return refines(a, b) || refines(b, a);
}

}  // namespace provision
