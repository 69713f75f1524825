#include "spec/publisher.h"

#include <fmt/format.h>

#include "spec/url.h"
#include "util/text.h"

namespace provision {
namespace {

/// Whether the first folder of the path names an account. GitHub Enterprise and mirrors of Hugging
/// Face have hosts of their own, and show by their paths.
bool has_accounts(const Url& url) {
  const Strings shared_hosts = words(
      "github.com api.github.com raw.githubusercontent.com gitlab.com huggingface.co "
      "storage.googleapis.com s3.amazonaws.com");
  return includes(shared_hosts, url.host) || has(url.path, "/releases/download/") ||
         has(url.path, "/resolve/");
}

}  // namespace

std::string publisher_of(const Origin& origin) {
  if (origin.is_index()) return "an index";
  Url url = Url::parse(origin.url()).value_or(Url{.scheme = "file"});
  if (url.is_file()) return "a local file";
  if (url.is_s3()) return url.origin();
  if (url.scheme == "hf") url.path = std::exchange(url.host, "huggingface.co") + url.path;
  if (!has_accounts(url)) return url.host;
  Strings folders = words(lower(url.path), "/");
  if (!folders.empty() && includes(words("datasets spaces repos"), folders[0]))
    folders.erase(folders.begin());
  const std::string host = url.host == "api.github.com" ? "github.com" : url.host;
  return folders.empty() ? host : fmt::format("{}/{}", host, folders[0]);
}

std::string change_of_publisher(const std::string& package, const Origin& was, const Origin& now) {
  if (publisher_of(was) == publisher_of(now)) return "";
  return fmt::format("the publisher of {} changes: it came from {}, and now comes from {}", package,
                     publisher_of(was), publisher_of(now));
}

}  // namespace provision
