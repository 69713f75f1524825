#pragma once

#include <map>

#include "oci/image_sink.h"
#include "oci/tar.h"
#include "store/store.h"

namespace provision {

/// By path, those folders of a base image that are not root's with the usual mode.
using OddFolders = std::map<std::string, TarEntry>;

/// A layer's two digests: of its bytes, and of the tar inside them.
struct LayerName {
  Descriptor blob;
  std::string diff_id;
};

/// What a layer is to hold. Its bytes follow from that alone. Paths are absolute, and of two
/// entries with one path, the later counts.
class Layer {
 public:
  /// `folders` must outlive this object.
  Layer(std::string title, const OddFolders& folders)
      : title_(std::move(title)), folders_(&folders) {}

  void add_folder(const std::string& path);
  void add_link(const std::string& path, const std::string& target);
  void add_text(const std::string& path, std::string text, bool executable = false);
  /// `source` is a file of this machine.
  void add_file(const std::string& path, const std::string& source, const Stamp& stamp);
  /// A file whose packed bytes are taken from a wheel.
  void add_member(const std::string& path, const std::shared_ptr<const FetchRequest>& wheel,
                  const std::string& member, const Stamp& stamp);

  const std::string& title() const { return title_; }
  bool empty() const { return entries_.empty(); }
  bool has_file(const std::string& path) const;
  Strings folders() const;
  uint64_t unpacked_size() const;

  /// A digest of all that its bytes depend on. It reads no wheel, but every other file.
  std::string recipe();

  struct Made {
    LayerName name;
    BlobBytes bytes;
  };
  /// Call `recipe` first. The bytes last as long as the file `scratch`, which this makes.
  Made make(Store& store, const fs::path& scratch) const;

  /// The packages whose own files it has.
  Strings packages;

 private:
  struct Entry {
    TarEntry tar;
    enum class From { nothing, text, file, wheel };
    From from = From::nothing;
    /// The contents, a file's path, or a member's name.
    std::string value;
    std::shared_ptr<const FetchRequest> wheel;
    /// Of a file, when the recipe was taken.
    std::string sha256;
  };

  void add(const std::string& path, Entry entry);

  std::string title_;
  const OddFolders* folders_;
  std::map<std::string, Entry> entries_;
};

Error file_and_folder(const std::string& path);

}  // namespace provision
