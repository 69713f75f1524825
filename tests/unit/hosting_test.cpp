#include "hosting/index_page.h"
#include "hosting/upload_place.h"
#include "unit/catch.h"

namespace provision {
namespace {

IndexFiles files_on(const std::string& body) {
  return parse_index_page(body, Url::of("https://i.invalid/simple/a/"));
}

}  // namespace

TEST_CASE("links are found however a page writes them") {
  const std::string beside = "https://i.invalid/simple/a/";
  const std::vector<std::pair<std::string, Strings>> cases{
      {R"(<a href="x.whl">x</a><A HREF='y.whl'><a href = z.whl>)",
       {beside + "x.whl", beside + "y.whl", beside + "z.whl"}},
      {R"(<a href="../../f/x%2By.whl">)", {"https://i.invalid/f/x%2By.whl"}},
      {R"(<a href="&#x2F;f&#47;x.whl?a=1&amp;b=2&c">)", {"https://i.invalid/f/x.whl?a=1&b=2&c"}},
      {R"(<a href="//cdn.invalid/x.whl">)", {"https://cdn.invalid/x.whl"}},
      {R"(<base href="https://b.invalid/d/"><a href="x.whl">)", {"https://b.invalid/d/x.whl"}},
      {R"(<a title="a > b" href="x y.whl">)", {beside + "x%20y.whl"}},
      {R"(<!-- <a href="x.whl"> --><abbr href="y.whl"><a name="top">)", {}},
      {R"(<a href="file:///etc/passwd">)", {}},
      {R"({"files": [{"url": "x.whl"}, {"url": 7}, null]})", {beside + "x.whl"}}};
  for (const auto& entry : cases) {
    INFO(entry.first);
    Strings links;
    for (const IndexFile& file : files_on(entry.first)) links.push_back(file.url.str());
    CHECK(links == entry.second);
  }
}

TEST_CASE("HTML and JSON pages state the same facts") {
  const std::string hash(64, 'a');
  const Strings pages{
      R"(<a href="x.whl#sha256=HASH" data-requires-python="&gt;=3.9" data-yanked="why"
            data-dist-info-metadata="true"><a href="y.whl" data-core-metadata="false">)",
      R"({"files": [{"url": "1", "filename": "x.whl", "hashes": {"sha256": "HASH"},
            "requires-python": ">=3.9", "yanked": "why", "core-metadata": {}},
            {"url": "y.whl", "yanked": false, "core-metadata": false}]})"};
  for (const std::string& page : pages) {
    INFO(page);
    const IndexFiles files = files_on(replace_all(page, "HASH", hash));
    REQUIRE(files.size() == 2);
    CHECK(files[0].name == "x.whl");
    CHECK(files[0].sha256 == hash);
    CHECK(files[0].requires_python == ">=3.9");
    CHECK(files[0].yanked.value_or("") == "why");
    CHECK(files[0].has_metadata);
    CHECK_FALSE(files[1].yanked.has_value());
    CHECK_FALSE(files[1].has_metadata);
  }
}

TEST_CASE("JSON that is no index page is an error, not an empty page") {
  for (const char* body : {R"({"message": "log in"})", R"({"files": [)"})
    CHECK(has(failure_of([&] { files_on(body); }), "is not a page of a simple index"));
}

TEST_CASE("the table of wheels grows once, and leaves the rest of a README") {
  const Upload first{.package = "a", .sha256 = "1", .file = "a.whl"};
  const Upload second{.package = "b", .sha256 = "2", .file = "b.whl"};
  const std::string one = with_table_row("# Ours\n", first) + "The end.\n";
  CHECK(with_table_row(one, first) == one);
  const std::string two = with_table_row(one, second);
  CHECK(two.starts_with("# Ours\n"));
  CHECK(has(two, "(a/any/a.whl) | `1` |\n| b |"));
  CHECK(two.ends_with("The end.\n"));
}

}  // namespace provision
