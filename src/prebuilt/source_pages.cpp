#include "prebuilt/source_pages.h"

#include "hosting/github_listing.h"
#include "hosting/hugging_face.h"
#include "hosting/s3.h"
#include "solve/torches.h"
#include "spec/key_scanner.h"
#include "spec/torch.h"

namespace provision {
namespace {

using PageKind = SourceSpec::Kind;

Backend backend_spelled(const std::string& variant) {
  return variant == "rocm" ? Backend::rocm("") : scan_key(variant, Scan::search).key.backend;
}

bool is_for(const Source& source, const Situation& situation) {
  const auto is_allowed_here = [&](const std::string& variant) {
    return situation.torch_request().allows(backend_spelled(variant));
  };
  return (source.platforms.empty() || includes(source.platforms, situation.key.platform)) &&
         (source.variants.empty() || std::ranges::any_of(source.variants, is_allowed_here));
}

/// Pages are named by whole versions, and the table of torches has only series.
Strings versions_on_pages(const Source& source, const Key& torch_key) {
  if (!has(source.url, "{torch")) return {""};
  Strings versions = source.torches;
  if (versions.empty()) {
    versions = {torch_key.torch_series() + ".1", torch_key.torch_series() + ".0"};
    if (Version::of(torch_key.torch).release.size() > 2) add_unique(versions, torch_key.torch);
  }
  std::erase_if(versions,
                [&](const std::string& version) { return !torch_agrees({version}, torch_key); });
  return versions;
}

Strings variants_on_pages(const Source& source, const Key& torch_key) {
  if (!has(source.url, "{cuda}")) return {""};
  Strings variants = source.variants;
  if (variants.empty()) {
    variants = {torch_key.backend.shortened(2).variant()};
    // A build for another minor of the same CUDA will do.
    for (const Backend& backend : torch_cuda_variants(Version::of(torch_key.torch)))
      add_unique(variants, backend.variant());
  }
  std::erase_if(variants, [&](const std::string& variant) {
    const Backend backend = backend_spelled(variant);
    return backend.empty() || !agree(backend, torch_key.backend) ||
           (backend.is_cuda() && backend == backend.shortened(1));
  });
  return variants;
}

/// Those of the table, and the two series after it with the newest CUDA releases.
std::vector<Key> torches_to_ask_for(const Situation& situation) {
  const std::string newest = known_torch_series().back();
  std::vector<Key> later;
  for (const std::string& torch : {series_after(newest), series_after(series_after(newest))}) {
    for (const Backend& backend : torch_cuda_variants(Version::of(newest)))
      later.push_back({.torch = torch, .backend = backend});
  }
  return possible_torches(situation.torch_request(), later);
}

/// By address, with what each states.
std::map<std::string, Key> addresses_for(const Source& source, const Situations& situations) {
  std::map<std::string, Key> addresses;
  for (const Situation& situation : situations) {
    if (!is_for(source, situation)) continue;
    if (!has(source.url, "{")) {
      const bool is_one = source.variants.size() == 1;
      return {{source.url, {.backend = is_one ? backend_spelled(source.variants[0]) : Backend()}}};
    }
    for (const Key& torch_key : torches_to_ask_for(situation)) {
      for (const std::string& torch : versions_on_pages(source, torch_key)) {
        for (const std::string& variant : variants_on_pages(source, torch_key)) {
          if (!torch.empty() &&
              !torch_is_plausible(Version::of(torch), backend_spelled(variant), {}))
            continue;
          std::string address = replace_all(source.url, "{torch}", torch);
          address = replace_all(address, "{torch-digits}", replace_all(torch, ".", ""));
          address = replace_all(address, "{python}", torch_key.python.undotted());
          address = replace_all(address, "{cuda}", variant);
          addresses[address] = {.torch = Key{torch}.torch_series(),
                                .backend = backend_spelled(variant)};
        }
      }
    }
  }
  return addresses;
}

Error not_of_its_kind(const Url& url, std::string_view kind, std::string_view example) {
  return {Code::usage, fmt::format("{} is no {} repository", url.shown(), kind),
          fmt::format("write it as {}", example)};
}

std::optional<ReleasePlace> place_on_any_host(const Url& url, const Credentials& credentials) {
  if (url.scheme == "github") return ReleasePlace::parse(url, credentials);
  return ReleasePlace::parse({.scheme = "github", .path = url.path}, credentials);
}

/// github.com's own repositories are asked of the configured host first, which may mirror them.
Url github_page(const Url& url, const Credentials& credentials) {
  if (has(url.path, "/repos/")) {
    const std::string api = before(url.path, "/repos/");
    Url root = url;
    root.path = api;
    root.query.clear();
    const auto place = place_on_any_host({.path = after(url.path, "/repos")}, credentials);
    if (place) return releases_url(root, *place);
  }
  const auto place = place_on_any_host(url, credentials);
  if (!place) throw not_of_its_kind(url, "GitHub", "https://github.com/OWNER/REPO");
  if (url.host == "github.com" || ReleasePlace::parse(url, credentials))
    return releases_url(credentials.github_api.url(), *place);
  return releases_url({url.scheme, url.userinfo, url.host, "/api/v3"}, *place);
}

ListingPage read_folder(const Url& url, IfAbsent if_absent) {
  const fs::path folder = url.local_path();
  if (!url.is_file() || (!is_folder(folder) && if_absent == IfAbsent::fail))
    throw Error(Code::network, fmt::format("{} is not a folder", folder.string()),
                "correct the source's `url`");
  return {.files = files_in_folder(folder), .may_be_closed = !is_folder(folder)};
}

std::optional<ListingPage> read_bucket(Http& http, const Url& url) {
  if (!url.is_s3())
    throw Error(Code::usage, fmt::format("{} is no bucket", url.shown()),
                "write it as s3://BUCKET/PREFIX");
  return ListingPage{.files = list_s3_folder(http, url, true)};
}

/// The commit stands for the page's conditions.
std::optional<ListingPage> read_hub(Http& http, const Url& url, const Strings& conditions) {
  auto place = HubPlace::parse(url, http.credentials());
  if (!place) throw not_of_its_kind(url, "Hugging Face", "hf://datasets/OWNER/REPO");
  place->impatient = true;
  place->pin_revision(http);
  if (!conditions.empty() && conditions[0] == place->revision) return std::nullopt;
  ListingPage page{.files = place->list_at_commit(http)};
  if (is_hex(place->revision, 40)) page.conditions = {place->revision};
  return page;
}

}  // namespace

std::vector<SourcePage> first_pages(const Source& source, const Strings& packages,
                                    const Situations& situations, const Credentials& credentials) {
  const bool is_guessed = has(source.url, "{");
  IfAbsent if_absent = source.kind == PageKind::index ? IfAbsent::empty : IfAbsent::fail;
  if (is_guessed && source.in_manifest) if_absent = IfAbsent::empty_or_closed;
  if (!source.in_manifest && (is_guessed || source.kind == PageKind::index))
    if_absent = IfAbsent::empty_in_bucket;

  std::vector<SourcePage> pages;
  for (const auto& [address, key] : addresses_for(source, situations)) {
    const Url url = Url::of(address);
    if (source.kind != PageKind::index) {
      pages.push_back({source.kind == PageKind::github ? github_page(url, credentials) : url,
                       source.kind, if_absent, key});
      continue;
    }
    for (const std::string& package : packages)
      pages.push_back({url / (package + "/"), source.kind, if_absent, key});
  }
  return pages;
}

std::vector<SourcePage> spare_pages(const Source& source, const Credentials& credentials) {
  const auto url = Url::parse(source.kind == PageKind::github ? source.url : source.fallback);
  if (!url) return {};
  std::vector<SourcePage> pages;
  if (source.kind != PageKind::github)
    pages.push_back({github_page(*url, credentials), PageKind::github});
  const auto place = place_on_any_host(*url, credentials);
  if (place && url->host == "github.com" && credentials.github_host != "github.com")
    pages.push_back({releases_url(Url::of("https://api.github.com"), *place), PageKind::github});
  return pages;
}

ListingPage read_page(const SourcePage& page, const ListingCache& cache, std::chrono::seconds life,
                      Http& http) {
  if (page.kind == PageKind::folder) return read_folder(page.url, page.if_absent);
  const auto fetch = [&](const Strings& conditions) {
    const Request request{.url = page.url, .headers = conditions, .impatient = true};
    if (page.kind == PageKind::huggingface) return read_hub(http, page.url, conditions);
    if (page.kind == PageKind::s3) return read_bucket(http, page.url);
    if (page.kind == PageKind::github) return read_releases(http, request);
    return read_web_page(http, request, page.if_absent);
  };
  return cache.page(page.url, life, fetch);
}

}  // namespace provision
