#include "audit/osv.h"

#include "spec/name.h"
#include "util/json.h"
#include "util/parallel.h"

namespace provision {
namespace {

constexpr size_t largest_batch = 1000;

Error not_osv(const Url& url) {
  return {Code::network, fmt::format("{} did not answer as OSV does", url.shown()),
          "check --osv-url, which is the address without /v1, and any proxy"};
}

Json json_from(Http& http, const Request& request) {
  const Response response = http.send(request);
  if (!response.ok())
    throw response.failure(request.url, http.credentials())
        .with_hint(
            "check the network and any proxy (HTTPS_PROXY), or name a mirror with --osv-url");
  return parse_json(response.body, request.url.shown());
}

/// One page of one query's answer that has yet to be asked for.
struct PendingPage {
  size_t query = 0;
  std::string token;
};

/// For each query.
std::vector<Strings> ids_for(const std::vector<OsvQuery>& queries, const Url& url, Http& http) {
  std::vector<Strings> ids(queries.size());
  std::vector<PendingPage> pages;
  for (size_t i = 0; i < queries.size(); ++i) pages.push_back({i, ""});
  std::set<std::pair<size_t, std::string>> asked;
  for (size_t first = 0; first < pages.size();) {
    const size_t count = std::min(pages.size() - first, largest_batch);
    Json batch = Json::array();
    for (size_t i = first; i < first + count; ++i) {
      const OsvQuery& query = queries[pages[i].query];
      batch.push_back({{"package", {{"name", query.package}, {"ecosystem", "PyPI"}}},
                       {"version", query.version.str()}});
      if (!pages[i].token.empty()) batch.back()["page_token"] = pages[i].token;
    }
    const Json answer = json_from(http, {.url = url,
                                         .method = "POST",
                                         .headers = {"Content-Type: application/json"},
                                         .body = dump_json({{"queries", batch}}, -1)});
    const Json& results = member(answer, "results");
    if (!results.is_array() || results.size() != count) throw not_osv(url);
    for (const Json& result : results) {
      const size_t query = pages[first++].query;
      if (!result.is_object()) throw not_osv(url);
      for (const Json& found : member(result, "vulns"))
        add_unique(ids[query], text_of(found, "id"));
      const std::string token = text_of(result, "next_page_token");
      if (token.empty()) continue;
      if (!asked.emplace(query, token).second) throw not_osv(url);
      pages.push_back({query, token});
    }
  }
  return ids;
}

std::map<std::string, Json> records_of(Strings ids, const Url& service, Http& http) {
  sort_unique(ids);
  std::vector<Json> records(ids.size());
  parallel_for(ids.size(), 16, [&](size_t i) {
    const Url url = service / ("v1/vulns/" + percent_encode(ids[i]));
    records[i] = json_from(http, {.url = url, .compressed = true});
    if (text_of(records[i], "id").empty()) throw not_osv(url);
  });
  std::map<std::string, Json> by_id;
  for (size_t i = 0; i < ids.size(); ++i) by_id[ids[i]] = std::move(records[i]);
  return by_id;
}

std::string nearest_fix(const Json& record, const OsvQuery& query) {
  std::vector<Version> fixes;
  for (const Json& affected : member(record, "affected")) {
    const Json& package = member(affected, "package");
    if (text_of(package, "ecosystem") != "PyPI" ||
        normalize_name(text_of(package, "name")) != query.package)
      continue;
    for (const Json& range : member(affected, "ranges")) {
      // There, the events are commits.
      if (text_of(range, "type") == "GIT") continue;
      for (const Json& event : member(range, "events")) {
        if (Version fixed = Version::of(text_of(event, "fixed")); fixed > query.version)
          fixes.push_back(std::move(fixed));
      }
    }
  }
  return fixes.empty() ? "" : std::ranges::min(fixes).str();
}

/// PyPA's records have only details.
std::string summary_in(const Json& record) {
  constexpr size_t most_words = 16;
  const std::string summary = text_of(record, "summary");
  Strings all = words(summary.empty() ? text_of(record, "details") : summary);
  if (all.size() <= most_words || !summary.empty()) return join(all, " ");
  all.resize(most_words);
  return join(all, " ") + " …";
}

void add_or_join(const Vulnerability& found, std::vector<Vulnerability>& all) {
  Strings names = found.aliases;
  names.push_back(found.id);
  const auto same = std::ranges::find_if(all, [&](const Vulnerability& other) {
    return includes(names, other.id) ||
           std::ranges::find_first_of(names, other.aliases) != names.end();
  });
  if (same == all.end()) {
    all.push_back(found);
    return;
  }
  append(same->aliases, names);
  sort_unique(same->aliases);
  std::erase(same->aliases, same->id);
  same->fixed = newer_of(same->fixed, found.fixed);
}

}  // namespace

std::vector<Vulnerability> ask_osv(const std::vector<OsvQuery>& queries, const Url& service,
                                   Http& http) {
  std::vector<Strings> ids = ids_for(queries, service / "v1/querybatch", http);
  Strings all_ids;
  for (const Strings& list : ids) append(all_ids, list);
  const std::map<std::string, Json> records = records_of(all_ids, service, http);

  std::vector<Vulnerability> all;
  for (size_t i = 0; i < queries.size(); ++i) {
    std::vector<Vulnerability> own;
    std::ranges::sort(ids[i]);
    for (const std::string& id : ids[i]) {
      const Json& record = records.at(id);
      if (!text_of(record, "withdrawn").empty()) continue;
      add_or_join({queries[i].package, queries[i].version.str(), id, strings_of(record, "aliases"),
                   nearest_fix(record, queries[i]), summary_in(record)},
                  own);
    }
    append(all, own);
  }
  return all;
}

}  // namespace provision
