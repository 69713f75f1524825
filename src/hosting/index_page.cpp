#include "hosting/index_page.h"

#include "net/markup.h"
#include "util/cursor.h"
#include "util/error.h"
#include "util/hash.h"
#include "util/json.h"

namespace provision {
namespace {

std::map<std::string, std::string> read_attributes(Cursor& cursor) {
  std::map<std::string, std::string> attributes;
  for (cursor.skip_spaces(); !cursor.done() && !cursor.accept(">"); cursor.skip_spaces()) {
    std::string& value = attributes[lower(
        cursor.take_while([](char c) { return !is_space(c) && c != '=' && c != '>'; }))];
    cursor.skip_spaces();
    if (!cursor.accept("=")) continue;
    cursor.skip_spaces();
    const std::string_view quote = cursor.accept_any({"\"", "'"});
    value = unescape_markup(cursor.take_while(
        [&](char c) { return quote.empty() ? !is_space(c) && c != '>' : c != quote[0]; }));
    cursor.accept(quote);
  }
  return attributes;
}

IndexFiles parse_html(std::string_view body, const Url& page) {
  PageFiles files(page);
  Url base = page;
  for (Cursor cursor{body}; has(cursor.rest, "<");) {
    cursor.rest.remove_prefix(cursor.rest.find('<') + 1);
    if (cursor.accept("!--"))
      cursor.rest.remove_prefix(std::min(cursor.rest.find("-->"), cursor.rest.size()));
    const std::string tag = lower(cursor.take_while(is_alpha));
    if (tag != "a" && tag != "base") continue;
    auto attributes = read_attributes(cursor);
    auto file = linked_file(base, attributes["href"], page);
    if (file && tag == "base") base = file->url;
    if (!file || tag == "base") continue;
    if (attributes.contains("data-yanked")) file->yanked = attributes["data-yanked"];
    for (const char* name : {"data-core-metadata", "data-dist-info-metadata"}) {
      file->has_metadata =
          file->has_metadata || (attributes.contains(name) && attributes[name] != "false");
      if (file->metadata_sha256.empty())
        file->metadata_sha256 = normalize_sha256(after(attributes[name], "sha256="));
    }
    file->requires_python = attributes["data-requires-python"];
    file->upload_time = attributes["data-upload-time"];
    files.add(std::move(*file));
  }
  return files.take();
}

bool is_json_page(std::string_view body) {
  return trim(body.substr(0, 64)).starts_with('{');
}

IndexFiles parse_json_page(const Json& document, const Url& page) {
  PageFiles files(page);
  for (const Json& entry : member(document, "files")) {
    auto file = linked_file(page, text_of(entry, "url"), page);
    if (!file) continue;
    if (const std::string name = text_of(entry, "filename"); !name.empty())
      file->name = after_last(name, '/');
    if (const std::string hash = normalize_sha256(text_of(member(entry, "hashes"), "sha256"));
        !hash.empty())
      file->sha256 = hash;
    file->size = number_of(entry, "size");
    file->requires_python = text_of(entry, "requires-python");
    file->upload_time = text_of(entry, "upload-time");
    if (flag_of(entry, "yanked") || member(entry, "yanked").is_string())
      file->yanked = text_of(entry, "yanked");
    for (const char* name : {"core-metadata", "dist-info-metadata"}) {
      file->has_metadata =
          file->has_metadata || flag_of(entry, name) || member(entry, name).is_object();
      if (file->metadata_sha256.empty())
        file->metadata_sha256 = normalize_sha256(text_of(member(entry, name), "sha256"));
    }
    files.add(std::move(*file));
  }
  return files.take();
}

}  // namespace

void PageFiles::add(IndexFile file) {
  constexpr size_t most_files = 300'000;
  // Each link may be short, and stand for a long address.
  constexpr size_t most_bytes = 200'000'000;
  bytes_ += file.url.path.size() + file.url.query.size() + file.url.host.size() + file.name.size();
  files_.push_back(std::move(file));
  if (files_.size() <= most_files && bytes_ <= most_bytes) return;
  throw Error(Code::network,
              fmt::format("{} is past the limit of {} files, or {} of addresses", page_.shown(),
                          most_files, human_bytes(most_bytes)),
              "check the address");
}

std::optional<IndexFile> linked_file(const Url& base, const std::string& link, const Url& page) {
  if (link.empty() || (looks_like_url(link) && !Url::parse(link))) return std::nullopt;
  const Url url = base.resolve(link);
  // Nor may it have this user's login used on a bucket of its choice.
  const bool is_beside =
      url.is_file() ? page.is_file() : url.is_s3() && url.origin() == page.origin();
  if (!url.is_http() && !is_beside) return std::nullopt;
  return IndexFile{url.file_name(), url, normalize_sha256(url.fragment_value("sha256"))};
}

bool says_quarantined(std::string_view body, const Url& page) {
  if (!has(body, "quarantined")) return false;
  if (is_json_page(body))
    return text_of(member(parse_json(body, page.shown()), "project-status"), "status") ==
           "quarantined";
  for (Cursor cursor{body}; has(cursor.rest, "<meta");) {
    cursor.rest.remove_prefix(cursor.rest.find("<meta") + std::string_view("<meta").size());
    auto attributes = read_attributes(cursor);
    if (attributes["name"] == "pypi:project-status") return attributes["content"] == "quarantined";
  }
  return false;
}

IndexFiles parse_index_page(std::string_view body, const Url& page) {
  if (!is_json_page(body)) return parse_html(body, page);
  const Json document = parse_json(body, page.shown());
  if (!member(document, "files").is_array()) {
    throw Error(Code::network, fmt::format("{} is not a page of a simple index", page.shown()),
                "check the index's address; it usually ends in /simple");
  }
  return parse_json_page(document, page);
}

}  // namespace provision
