#include "oci/layer.h"

#include <fmt/format.h>

#include "oci/spliced_gzip.h"
#include "util/hash.h"
#include "util/interrupt.h"

namespace provision {
namespace {

/// Raise it whenever the same entries may give other bytes.
constexpr int layer_version = 1;

TarEntry tar_file(uint64_t size, bool executable) {
  return {.mode = executable ? 0755U : 0644U, .size = size};
}

/// A wheel's archive. It ignores hints to release its pages, since it is read three times.
class WheelArchive final : public ByteReader {
 public:
  explicit WheelArchive(const fs::path& path) : file_(File::open_read(path)), zip_(*this) {
    for (const ZipMember& member : zip_.members()) members_.emplace(member.name, &member);
  }

  uint64_t size() const override { return file_.size(); }
  void read_at(uint64_t offset, char* buffer, size_t length) const override {
    file_.read_at(offset, buffer, length);
  }

  const Zip& zip() const { return zip_; }
  const ZipMember& member(const std::string& name) const { return *members_.at(name); }

 private:
  File file_;
  Zip zip_;
  std::unordered_map<std::string_view, const ZipMember*> members_;
};

/// Writes a layer's tar into its gzip, and hashes it on the way.
class LayerWriter {
 public:
  LayerWriter(Store& store, const fs::path& scratch)
      : store_(store), gzip_(std::make_shared<SplicedGzip>(scratch)) {}

  void write(std::string_view bytes) {
    tar_hash_.update(bytes);
    gzip_->compress(bytes);
  }

  void write_file(const std::string& path, uint64_t size, const std::string& sha256) {
    Sha256 hash;
    const File file = File::open_read(path);
    file.stream([&](std::string_view chunk) {
      hash.update(chunk);
      write(chunk);
    });
    if (file.size() != size || hash.finish() != sha256)
      throw Error(Code::failure, fmt::format("{} has changed while the image was made", path),
                  "run the command again");
  }

  void write_member(const FetchRequest& wheel, const std::string& name) {
    std::shared_ptr<const WheelArchive>& archive = archives_[wheel.sha256];
    if (!archive) archive = std::make_shared<WheelArchive>(store_.archive(wheel).path);
    const ZipMember& member = archive->member(name);
    if (member.method == 0 || member.size == 0) {
      archive->zip().extract(member, {[&](std::string_view chunk) { write(chunk); }});
      return;
    }
    archive->zip().extract(member, {[&](std::string_view chunk) { tar_hash_.update(chunk); }});
    gzip_->splice(archive, archive->zip(), member);
  }

  Layer::Made finish() {
    write(tar_end());
    gzip_->finish();
    Sha256 hash;
    gzip_->stream([&](std::string_view chunk) { hash.update(chunk); });
    const Descriptor blob{gzip_layer_type, "sha256:" + hash.finish(), gzip_->size()};
    return {{blob, "sha256:" + tar_hash_.finish()}, gzip_};
  }

 private:
  Store& store_;
  std::shared_ptr<SplicedGzip> gzip_;
  Sha256 tar_hash_;
  std::map<std::string, std::shared_ptr<const WheelArchive>> archives_;
};

}  // namespace

void Layer::add(const std::string& path, Entry entry) {
  const size_t slash = path.rfind('/');
  if (path.compare(slash + 1, 4, ".wh.") == 0)
    throw Error(
        Code::usage,
        fmt::format("an image cannot hold {}, since such a name deletes another file", path),
        "rename it, or leave it out");
  if (slash > 0) add_folder(path.substr(0, slash));
  const auto present = entries_.find(path);
  if (present != entries_.end() && (present->second.tar.kind == TarEntry::Kind::folder) !=
                                       (entry.tar.kind == TarEntry::Kind::folder))
    throw file_and_folder(path);
  entries_[path] = std::move(entry);
}

void Layer::add_folder(const std::string& path) {
  const auto present = entries_.find(path);
  if (path == "/" ||
      (present != entries_.end() && present->second.tar.kind == TarEntry::Kind::folder))
    return;
  // A layer's entry decides a folder's rights, so it repeats those of the base.
  const auto odd = folders_->find(path);
  add(path, {odd == folders_->end() ? TarEntry{TarEntry::Kind::folder, 0755} : odd->second});
}

void Layer::add_link(const std::string& path, const std::string& target) {
  add(path, {{.kind = TarEntry::Kind::link, .mode = 0777, .target = target}});
}

void Layer::add_text(const std::string& path, std::string text, bool executable) {
  const TarEntry tar = tar_file(text.size(), executable);
  add(path, {tar, Entry::From::text, std::move(text)});
}

void Layer::add_file(const std::string& path, const std::string& source, const Stamp& stamp) {
  add(path, {tar_file(stamp.size, stamp.executable), Entry::From::file, source});
}

void Layer::add_member(const std::string& path, const std::shared_ptr<const FetchRequest>& wheel,
                       const std::string& member, const Stamp& stamp) {
  add(path, {tar_file(stamp.size, stamp.executable), Entry::From::wheel, member, wheel});
}

bool Layer::has_file(const std::string& path) const {
  const auto found = entries_.find(path);
  return found != entries_.end() && found->second.tar.kind != TarEntry::Kind::folder;
}

Strings Layer::folders() const {
  Strings paths;
  for (const auto& [path, entry] : entries_) {
    if (entry.tar.kind == TarEntry::Kind::folder) paths.push_back(path);
  }
  return paths;
}

uint64_t Layer::unpacked_size() const {
  uint64_t size = 0;
  for (const auto& [path, entry] : entries_) size += entry.tar.size;
  return size;
}

std::string Layer::recipe() {
  Sha256 hash;
  hash.update(fmt::format("{} {}\n", layer_version, SplicedGzip::compressor()));
  for (auto& [path, entry] : entries_) {
    throw_if_interrupted();
    hash.update(tar_header(path.substr(1), entry.tar));
    if (entry.from == Entry::From::text) hash.update(entry.value);
    if (entry.from == Entry::From::file) hash.update(entry.sha256 = sha256_of_file(entry.value));
    if (entry.from == Entry::From::wheel) hash.update(entry.wheel->sha256 + entry.value);
  }
  return hash.finish();
}

Layer::Made Layer::make(Store& store, const fs::path& scratch) const {
  LayerWriter writer(store, scratch);
  for (const auto& [path, entry] : entries_) {
    throw_if_interrupted();
    writer.write(tar_header(path.substr(1), entry.tar));
    if (entry.from == Entry::From::text) writer.write(entry.value);
    if (entry.from == Entry::From::file)
      writer.write_file(entry.value, entry.tar.size, entry.sha256);
    if (entry.from == Entry::From::wheel) writer.write_member(*entry.wheel, entry.value);
    writer.write(tar_padding(entry.tar.size));
  }
  return writer.finish();
}

Error file_and_folder(const std::string& path) {
  return {Code::integrity, fmt::format("{} would be both a file and a folder", path),
          "two packages, or entries of `copy`, conflict there; remove one of them"};
}

}  // namespace provision
