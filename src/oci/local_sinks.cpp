#include <fmt/format.h>

#include "oci/image_sink.h"
#include "oci/tar.h"
#include "util/file_update.h"
#include "util/hash.h"
#include "util/replacement.h"
#include "util/volume.h"
#include "wheel/zip.h"

namespace provision {
namespace {

constexpr const char* layout_mark = R"({"imageLayoutVersion":"1.0.0"})";

/// `index`, which may be null, with this image in place of any other of its tag.
std::string index_with(const Json& index, std::string_view manifest, const Json& annotations) {
  Json entries = Json::array();
  for (const Json& other : member(index, "manifests")) {
    if (text_of(member(other, "annotations"), tag_annotation) !=
        text_of(annotations, tag_annotation))
      entries.push_back(other);
  }
  entries.push_back(Descriptor::of(manifest_type, manifest).json());
  entries.back()["annotations"] = annotations;
  Json result = index.is_object() ? index : Json{{"schemaVersion", 2}, {"mediaType", index_type}};
  result["manifests"] = entries;
  return dump_json(result, -1);
}

/// Has `write` fill a file that takes the place of `path` once it is whole and on the disk.
void write_large_file(const fs::path& path, uint64_t size,
                      const std::function<void(const File&)>& write) {
  require_space(path.parent_path(), size, "the image");
  Replacement replacement(path, "", Durable::no);
  File file(replacement.temporary(), O_WRONLY);
  write(file);
  file.flush();
  file.close();
  replacement.put_in_place();
}

class FolderSink final : public ImageSink {
 public:
  FolderSink(fs::path folder, std::string tag, Reporter& reporter)
      : folder_(std::move(folder)), tag_(std::move(tag)), reporter_(reporter) {
    if (is_file(folder_) || (!list_folder(folder_).empty() && !is_file(folder_ / "oci-layout")))
      throw Error(Code::usage, fmt::format("{} holds something else than images", folder_.string()),
                  "name a folder that is new or empty");
    require_writable(folder_);
    read_index(read_if_present(folder_ / "index.json"));
  }

  bool obtain(const Descriptor& blob, const ImageName* /*origin*/) override {
    return is_file(folder_ / blob.path()) && sha256_of_file(folder_ / blob.path()) == blob.sha256();
  }

  void put(const Descriptor& blob, const BlobBytes& bytes) override { store(blob, *bytes); }

  void finish(const Json& /*manifest*/, const std::string& bytes) override {
    store(Descriptor::of(manifest_type, bytes), MemorySource(bytes));
    const auto with_image = [&](const FileContents& current) {
      return index_with(read_index(current), bytes, {{tag_annotation, tag_}});
    };
    update_file(folder_ / "index.json", with_image, reporter_);
  }

 private:
  Json read_index(const FileContents& text) const {
    Json index = parse_json(text.value_or(""));
    if (!text || index.is_object()) return index;
    throw Error(Code::usage, fmt::format("{}/index.json is damaged", folder_.string()),
                "remove it, or name another folder");
  }

  void store(const Descriptor& blob, const ByteReader& bytes) {
    std::call_once(marked_, [&] { write_atomically(folder_ / "oci-layout", layout_mark); });
    write_large_file(folder_ / blob.path(), blob.size, [&](const File& file) {
      bytes.stream([&](std::string_view chunk) { file.write(chunk); });
    });
  }

  fs::path folder_;
  std::string tag_;
  Reporter& reporter_;
  std::once_flag marked_;
};

class ArchiveSink final : public ImageSink {
 public:
  ArchiveSink(fs::path file, ImageName name) : file_(std::move(file)), name_(std::move(name)) {
    if (path_exists(file_) && !is_file(file_))
      throw Error(Code::usage, fmt::format("{} is not a file", file_.string()),
                  "give another name");
    require_writable(file_.parent_path());
  }

  bool obtain(const Descriptor& /*blob*/, const ImageName* /*origin*/) override { return false; }

  void put(const Descriptor& blob, const BlobBytes& bytes) override {
    const std::lock_guard guard(mutex_);
    blobs_[blob.path()] = bytes;
  }

  void finish(const Json& manifest, const std::string& bytes) override {
    const std::string full_name =
        fmt::format("{}/{}:{}", name_.registry(), name_.repository(), name_.tag_or_latest());
    const std::string index = index_with(
        nullptr, bytes,
        {{tag_annotation, name_.tag_or_latest()}, {"io.containerd.image.name", full_name}});
    Json for_docker{{"Config", Descriptor::parse(manifest.at("config")).path()},
                    {"RepoTags", {full_name}}};
    for (const Json& layer : manifest.at("layers"))
      for_docker["Layers"].push_back(Descriptor::parse(layer).path());
    const std::string list = dump_json(Json::array({for_docker}), -1);

    auto members = blobs_;
    members["oci-layout"] = std::make_shared<MemorySource>(layout_mark);
    members["index.json"] = std::make_shared<MemorySource>(index);
    members["manifest.json"] = std::make_shared<MemorySource>(list);
    members[Descriptor::of(manifest_type, bytes).path()] = std::make_shared<MemorySource>(bytes);
    uint64_t size = 0;
    for (const auto& member : members) size += member.second->size();
    write_large_file(file_, size, [&](const File& file) {
      for (const auto& [path, contents] : members) {
        file.write(tar_header(path, {.size = contents->size()}));
        contents->stream([&](std::string_view chunk) { file.write(chunk); });
        file.write(tar_padding(contents->size()));
      }
      file.write(tar_end());
    });
  }

 private:
  fs::path file_;
  ImageName name_;
  std::mutex mutex_;
  /// They wait for the end, so that their order is always the same.
  std::map<std::string, BlobBytes> blobs_;
};

}  // namespace

std::unique_ptr<ImageSink> folder_sink(const fs::path& folder, const std::string& tag,
                                       Reporter& reporter) {
  return std::make_unique<FolderSink>(folder, tag, reporter);
}

std::unique_ptr<ImageSink> archive_sink(const fs::path& file, const ImageName& name) {
  return std::make_unique<ArchiveSink>(file, name);
}

}  // namespace provision
