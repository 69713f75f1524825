#include "net/credentials.h"

#include "unit/catch.h"
#include "util/hash.h"

namespace provision {

TEST_CASE("a netrc gives each machine its login") {
  using Logins = std::map<std::string, std::string>;
  const std::vector<std::pair<std::string, Logins>> cases{
      {"machine a login u password p", {{"a", "u:p"}}},
      {"machine A\r\n\tpassword p\r\n\tuser u\r\n", {{"a", "u:p"}}},
      {R"(machine a login u password "p \"q\" #r")", {{"a", "u:p \"q\" #r"}}},
      {"machine a login u password #p", {{"a", "u:#p"}}},
      {"# machine b login x\nmachine a password p", {{"a", ":p"}}},
      {"machine a login u\nmachine a login v", {{"a", "u:"}}},
      {"machine a login u\ndefault login v password q", {{"a", "u:"}}},
      {"macdef m\nmachine b login x\n\nmachine a login u", {{"a", "u:"}}},
      {"machine", {}}};
  for (const auto& entry : cases) {
    INFO(entry.first);
    CHECK(parse_netrc(entry.first) == entry.second);
  }
}

TEST_CASE("each secret goes only to its own origin") {
  const Credentials credentials{
      .hugging_face = {"HF_ENDPOINT", "https://hub.invalid"},
      .hugging_face_token = lazy([] { return std::string("hub"); }),
      .github_api = {"GITHUB_API_URL", "https://api.invalid"},
      .github_token = "api",
      .netrc = lazy([] { return parse_netrc("machine files.invalid login u password p"); })};
  const std::vector<std::pair<std::string, std::string>> cases{
      {"https://hub.invalid/a", "Bearer hub"},
      {"https://api.invalid/repos/a", "Bearer api"},
      {"https://files.invalid:8443/a", "Basic " + base64("u:p")},
      {"https://me:p%40@hub.invalid/a", "Basic " + base64("me:p@")},
      {"http://hub.invalid/a", ""},
      {"https://hub.invalid:8443/a", ""},
      {"https://cdn.hub.invalid/a", ""}};
  for (const auto& entry : cases) {
    INFO(entry.first);
    CHECK(credentials.authorization(Url::of(entry.first)) == entry.second);
  }
}

TEST_CASE("each kind of GitHub has its API in its own place") {
  CHECK(github_api_of(Url::of("https://github.com")) == "https://api.github.com");
  CHECK(github_api_of(Url::of("https://team.ghe.com")) == "https://api.team.ghe.com");
  CHECK(github_api_of(Url::of("https://git.invalid:8443")) == "https://git.invalid:8443/api/v3");
  const Credentials credentials{.hugging_face = {"HF_ENDPOINT", "https://hub.invalid"},
                                .github_api = {"GH_HOST", "https://api.team.ghe.com"}};
  CHECK(credentials.is_github_api(Url::of("https://uploads.team.ghe.com/repos/a")));
  CHECK_FALSE(credentials.is_github_api(Url::of("https://uploads.other.ghe.com/repos/a")));
  CHECK_FALSE(credentials.is_github_api(Url::of("https://uploads.github.com/repos/a")));
}

}  // namespace provision
