#include "hosting/json_listing.h"

#include "util/hash.h"

namespace provision {
namespace {

std::optional<IndexFile> wheel_at(const std::string& link, const Url& page) {
  if (!has(link, ".whl")) return std::nullopt;
  auto file = linked_file(page, link, page);
  return file && file->name.ends_with(".whl") ? file : std::nullopt;
}

std::optional<IndexFile> wheel_described_by(const Json& object, const Url& page) {
  auto file = wheel_at(text_of(object, "browser_download_url"), page);
  if (!file) file = wheel_at(text_of(object, "url"), page);
  // GitHub's word for what a broken upload has left.
  if (!file || text_of(object, "state") == "starter") return std::nullopt;
  for (const std::string& stated : {text_of(object, "sha256"), text_of(object, "digest"),
                                    text_of(member(object, "hashes"), "sha256")}) {
    if (file->sha256.empty()) file->sha256 = normalize_sha256(stated);
  }
  file->size = number_of(object, "size");
  // The first is GitHub's, for when an asset was last replaced.
  for (const char* field : {"updated_at", "upload-time"}) {
    if (file->upload_time.empty()) file->upload_time = text_of(object, field);
  }
  return file;
}

}  // namespace

IndexFiles wheels_named_in(const Json& document, const Url& page) {
  PageFiles files(page);
  std::vector<const Json*> pending{&document};
  while (!pending.empty()) {
    const Json& value = *pending.back();
    pending.pop_back();
    if (flag_of(value, "draft")) continue;
    auto file = value.is_string() ? wheel_at(value.get<std::string>(), page)
                                  : wheel_described_by(value, page);
    if (file) {
      files.add(std::move(*file));
    } else if (value.is_structured()) {
      for (auto item = value.rbegin(); item != value.rend(); ++item) {
        if (item->is_structured() || value.is_array()) pending.push_back(&*item);
      }
    }
  }
  return files.take();
}

}  // namespace provision
