#pragma once

// What the hosts' listings have in common.

#include "hosting/index_page.h"
#include "net/http.h"
#include "util/json.h"

namespace provision {

struct ListingPage {
  IndexFiles files;
  std::optional<Url> next;
  /// The headers with which to ask whether it has changed.
  Strings conditions;
  /// It is taken for absent, and the server's answer could as well mean that it is closed.
  bool may_be_closed = false;

  /// With no files yet.
  static ListingPage of(const Response& response);
};

/// What it means when a server has no such page.
enum class IfAbsent {
  fail,
  empty,
  /// Also after a 403 with no login: a public bucket that may not be listed forbids what is absent.
  empty_in_bucket,
  /// The same for one that may be private.
  empty_or_closed
};

/// For any page that lists files, in whichever form the server has it.
Response ask_for_page(Http& http, Request request);

/// Whether S3 has refused, and not a proxy or a server that wants a login.
bool is_from_bucket(const Response& refusal);

/// At any depth.
IndexFiles files_in_folder(const fs::path& folder);

/// A page of links, a project's page on an index, or a JSON document that names wheels. Nothing if
/// the request has conditions, and the page has not changed.
std::optional<ListingPage> read_web_page(Http& http, const Request& request, IfAbsent if_absent);

/// The items of a JSON array that is served in pages.
std::vector<Json> all_pages(Http& http, Request first);

}  // namespace provision
