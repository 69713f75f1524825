#pragma once

#include "spec/backend.h"

namespace provision {

/// An index, by its name. PyTorch's has a folder for each backend.
struct IndexRef {
  std::string name;
  /// "cu128" or "nightly/cu128".
  std::string folder;

  static constexpr const char* pypi_name = "pypi";
  static constexpr const char* pytorch_name = "pytorch";

  /// NVIDIA's redistributable archives, with a folder for each component and machine.
  static constexpr const char* nvidia_name = "nvidia-redist";

  static IndexRef pypi() { return {pypi_name}; }
  static IndexRef pytorch(const Backend& backend, bool nightly = false);
  /// Reads what `str` writes.
  static IndexRef parse(const std::string& text);

  bool empty() const { return name.empty(); }
  bool is_pytorch() const { return name == pytorch_name; }
  bool is_built_in() const { return is_pytorch() || name == pypi_name || name == nvidia_name; }
  /// "pypi" or "pytorch/cu128", as in a lock.
  std::string str() const { return folder.empty() ? name : name + "/" + folder; }

  auto operator<=>(const IndexRef&) const = default;
};

/// Where a package comes from: an index, a URL, or a path relative to the manifest.
class Origin {
 public:
  enum class Kind { index, url, path };

  /// An index that has yet to be chosen.
  Origin() = default;
  static Origin on_index(const IndexRef& index) { return {Kind::index, index.str()}; }
  static Origin at_url(std::string url) { return {Kind::url, std::move(url)}; }
  static Origin at_path(std::string path) { return {Kind::path, std::move(path)}; }

  Kind kind() const { return kind_; }
  bool is_index() const { return kind_ == Kind::index; }
  bool is_url() const { return kind_ == Kind::url; }
  bool is_path() const { return kind_ == Kind::path; }

  /// Each of these is empty for an origin of another kind.
  IndexRef index() const { return is_index() ? IndexRef::parse(text_) : IndexRef{}; }
  std::string url() const { return is_url() ? text_ : ""; }
  std::string path() const { return is_path() ? text_ : ""; }
  /// The URL or the path.
  std::string address() const { return is_index() ? "" : text_; }

  bool operator==(const Origin&) const = default;

 private:
  Origin(Kind kind, std::string text) : kind_(kind), text_(std::move(text)) {}

  Kind kind_ = Kind::index;
  std::string text_;
};

}  // namespace provision
