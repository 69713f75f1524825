#include "net/range_outcome.h"
#include "unit/catch.h"

namespace provision {

TEST_CASE("the answer to a ranged request has one meaning") {
  struct Case {
    const char* why;
    Response response;
    RangeAttempt attempt;
    RangeHistory history;
    RangeOutcome outcome;
  };
  using enum RangeOutcome;
  const RangeAttempt cut{.accepted = true, .unbounded = true, .shorter_than_expected = true};
  const Response other_size{.status = 416, .headers = {{"content-range", "bytes */5"}}};
  const std::vector<Case> cases{
      {"all came", {206}, {.accepted = true, .complete = true}, {}, done},
      {"a part came", {206}, {.accepted = true}, {}, failed},
      {"another request has it", {200}, {.superfluous = true}, {}, done},
      {"a body of no length ended", {200}, {.accepted = true, .unbounded = true}, {}, end_of_file},
      {"it ended early", {200}, cut, {}, failed},
      {"it always ends there", {200}, cut, {.probe_failures = 2}, end_of_file},
      {"a signature expired", {403}, {.used_shortcut = true}, {}, stale_shortcut},
      {"GitHub's did", {618}, {.used_shortcut = true}, {}, stale_shortcut},
      {"the shortcut is only busy", {503}, {.used_shortcut = true}, {}, failed},
      {"or rate limited", {429}, {.used_shortcut = true}, {}, failed},
      {"a login page", {200}, {.wrong_content = true}, {}, wrong_content},
      {"a page after good ranges", {200}, {.wrong_content = true}, {.ranges_work = true}, failed},
      {"the file shrank", other_size, {}, {.size = 9}, resized},
      {"the first range is refused", {416}, {.probe = true}, {}, range_refused},
      {"or garbled", {206}, {.wrong_range = true, .probe = true}, {}, range_refused},
      {"and again", {416}, {.probe = true}, {.probe_failures = 1}, give_up_ranges},
      {"not found", {404}, {.probe = true}, {}, failed}};
  for (const Case& c : cases) {
    INFO(c.why);
    CHECK(classify(c.response, c.attempt, c.history) == c.outcome);
  }
}

TEST_CASE("only what may pass is tried again") {
  for (const int status : {408, 429, 500, 502, 503, 504})
    CHECK(Response{status}.is_worth_retrying());
  for (const int status : {400, 401, 403, 404, 410, 501})
    CHECK_FALSE(Response{status}.is_worth_retrying());
  CHECK(Response{.fault = Response::Fault::broken}.is_worth_retrying());
  CHECK_FALSE(Response{.fault = Response::Fault::permanent}.is_worth_retrying());
  CHECK(Response{.status = 403, .headers = {{"retry-after", "5"}}}.is_worth_retrying());
  CHECK_FALSE(Response{.status = 429, .headers = {{"retry-after", "3600"}}}.is_worth_retrying());
}

TEST_CASE("retries run out, and sooner for a host that cannot be reached") {
  const Response busy{503};
  const Response unreachable{.fault = Response::Fault::unreachable};
  CHECK(busy.retry_delay(8, 8).has_value());
  CHECK_FALSE(busy.retry_delay(9, 8).has_value());
  CHECK(unreachable.retry_delay(3, 8).has_value());
  CHECK_FALSE(unreachable.retry_delay(4, 8).has_value());
}

TEST_CASE("a pause is read in each way that servers ask for one") {
  struct Case {
    std::string header;
    std::string value;
    /// A time in the past gives one second, and nonsense -1.
    int64_t seconds;
  };
  const std::vector<Case> cases{{"retry-after", "7", 7},
                                {"retry-after", "Tue, 02 Jan 2001 03:04:05 GMT", 1},
                                {"retry-after", "Tuesday, 02-Jan-01 03:04:05 GMT", 1},
                                {"retry-after", "Tue Jan  2 03:04:05 2001", 1},
                                {"retry-after", "soon", -1},
                                {"x-ratelimit-reset", "1000", 1},
                                {"ratelimit", R"("api";r=0;t=42)", 42}};
  for (const Case& c : cases) {
    INFO(c.value);
    const Response response{.status = 429, .headers = {{c.header, c.value}}};
    CHECK(response.requested_pause().value_or(std::chrono::seconds(-1)).count() == c.seconds);
  }
}

TEST_CASE("GitHub's secondary limit is a pause, although no header says so") {
  const Response limited{.status = 403,
                         .body = R"({"message": "You have exceeded a secondary rate limit."})"};
  CHECK(limited.requested_pause() == std::chrono::seconds(60));
  CHECK(limited.is_worth_retrying());
}

TEST_CASE("a Content-Range must lie within its file") {
  const auto range_of = [](const char* value) {
    return Response{.headers = {{"content-range", value}}}.content_range();
  };
  CHECK(range_of("bytes 2-9/10").value_or(ContentRange{}).last == 9);
  for (const char* value : {"bytes 2-10/10", "bytes 5-2/10", "bytes 0-1/*", "lines 0-1/2", ""}) {
    INFO(value);
    CHECK_FALSE(range_of(value).has_value());
  }
}

}  // namespace provision
