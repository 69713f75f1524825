#include "hosting/index_page.h"

#include <utf8.h>

#include "util/cursor.h"
#include "util/error.h"
#include "util/hash.h"
#include "util/json.h"

namespace provision {
namespace {

/// The character that `&NAME;` stands for, if it is one that a link or a version range can hold.
std::optional<char32_t> character_named(const std::string& name) {
  static const std::map<std::string, char32_t> named{
      {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}, {"amp", '&'}};
  if (const auto found = named.find(name); found != named.end()) return found->second;
  if (!name.starts_with('#')) return std::nullopt;
  const auto number =
      lower(name).starts_with("#x") ? to_number(name.substr(2), 16) : to_number(name.substr(1));
  constexpr uint64_t first_surrogate = 0xD800;
  if (!number || *number == 0 || *number >= first_surrogate) return std::nullopt;
  return static_cast<char32_t>(*number);
}

std::string unescape(std::string_view text) {
  constexpr size_t longest_name = 10;
  std::string plain;
  for (size_t at = 0; (at = text.find('&')) != std::string_view::npos;) {
    plain += text.substr(0, at);
    text.remove_prefix(at + 1);
    const size_t end = text.substr(0, longest_name).find(';');
    const auto character = end == std::string_view::npos
                               ? std::nullopt
                               : character_named(std::string(text.substr(0, end)));
    utf8::append(character.value_or('&'), plain);
    if (character) text.remove_prefix(end + 1);
  }
  return plain.append(text);
}

std::map<std::string, std::string> read_attributes(Cursor& cursor) {
  std::map<std::string, std::string> attributes;
  for (cursor.skip_spaces(); !cursor.done() && !cursor.accept(">"); cursor.skip_spaces()) {
    std::string& value = attributes[lower(
        cursor.take_while([](char c) { return !is_space(c) && c != '=' && c != '>'; }))];
    cursor.skip_spaces();
    if (!cursor.accept("=")) continue;
    cursor.skip_spaces();
    const std::string_view quote = cursor.accept_any({"\"", "'"});
    value = unescape(cursor.take_while(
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
  if (!url.is_http() && !(url.is_file() && page.is_file())) return std::nullopt;
  return IndexFile{url.file_name(), url, normalize_sha256(url.fragment_value("sha256"))};
}

IndexFiles parse_index_page(std::string_view body, const Url& page) {
  if (!trim(body.substr(0, 64)).starts_with('{')) return parse_html(body, page);
  const Json document = parse_json(body, page.shown());
  if (!member(document, "files").is_array()) {
    throw Error(Code::network, fmt::format("{} is not a page of a simple index", page.shown()),
                "check the index's address; it usually ends in /simple");
  }
  return parse_json_page(document, page);
}

}  // namespace provision
