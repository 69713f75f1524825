#include "prebuilt/listings.h"

#include "hosting/github_listing.h"
#include "util/interrupt.h"

namespace provision {

Listings::Listings(Session& session, const Sources& sources, Refresh refresh)
    : session_(session), refresh_(refresh), readings_(sources.size()) {
  for (size_t i = 0; i < sources.size(); ++i) readings_[i].source = &sources[i];
}

void Listings::read(const Strings& packages, const Situations& situations, const Filter& wanted) {
  std::vector<Job> jobs;
  for (Reading& reading : readings_) {
    const Source& source = *reading.source;
    Strings names = packages;
    std::erase_if(names, [&](const std::string& name) {
      return !source.may_hold(name) || !wanted(source, name);
    });
    if (names.empty()) continue;
    for (const std::string& name : names) add_unique(reading.packages, name);
    for (SourcePage& page : first_pages(source, names, situations, session_.http.credentials())) {
      if (reading.addresses.insert(page.url.str()).second)
        jobs.push_back({&reading, std::move(page)});
    }
  }
  run(jobs);
}

bool Listings::read_further(const Strings& packages, const Worth& is_worth) {
  std::vector<Job> jobs;
  for (Reading& reading : readings_) {
    if (!reading.next || reading.further_pages == most_release_pages) continue;
    const auto calls_for_more = [&](const std::string& package) {
      if (!includes(reading.packages, package)) return false;
      const std::deque<Prebuilt>& builds = builds_in(reading, package);
      Version newest;
      for (size_t i = reading.last_page_starts[package]; i < builds.size(); ++i) {
        if (!builds[i].key.is_snapshot())
          newest = std::max(newest, Version::of(builds[i].key.torch).prefix(2));
      }
      return is_worth(*reading.source, package, newest);
    };
    if (std::ranges::none_of(packages, calls_for_more)) continue;
    ++reading.further_pages;
    jobs.push_back({&reading, *std::exchange(reading.next, std::nullopt), false});
  }
  run(jobs);
  return !jobs.empty();
}

/// A spare page takes the place of the job's own.
ListingPage Listings::read_or_spare(Job& job) const {
  const Source& source = *job.reading->source;
  const ListingCache cache(session_, source);
  const bool is_refreshed =
      refresh_ == Refresh::all || (refresh_ == Refresh::manifests_own && source.in_manifest);
  const auto life = is_refreshed ? std::chrono::seconds(0) : ListingCache::usual_life;
  std::vector<SourcePage> pages{job.page};
  if (job.is_first) append(pages, spare_pages(source, session_.http.credentials()));
  std::optional<Error> first_failure;
  for (const SourcePage& page : pages) {
    try {
      ListingPage listed = read_page(page, cache, life, session_.http);
      job.page = page;
      return listed;
    } catch (const NoSuchRepository& error) {
      if (!first_failure) first_failure = error;
    } catch (const Error& error) {
      if (!first_failure) first_failure = error;
      // github.com is asked only for what the configured host does not have.
      if (page.kind == SourceSpec::Kind::github) break;
    }
  }
  throw Error(first_failure.value());
}

void Listings::run(const std::vector<Job>& jobs) {
  constexpr unsigned most_at_once = 16;
  std::vector<Job> done = jobs;
  std::vector<std::optional<ListingPage>> pages(jobs.size());
  std::vector<Reading*> failed;
  std::mutex mutex;
  parallel_for(jobs.size(), session_.resources.threads(most_at_once), [&](size_t i) {
    Reading& reading = *jobs[i].reading;
    std::unique_lock guard(mutex);
    // A source that is down is not asked for each of its pages.
    const bool is_down = reading.failure.has_value();
    guard.unlock();
    try {
      if (!is_down) pages[i] = read_or_spare(done[i]);
    } catch (const Error& error) {
      throw_if_interrupted();
      guard.lock();
      if (!reading.failure) failed.push_back(&reading);
      if (!reading.failure) reading.failure = error;
      guard.unlock();
    }
    if (pages[i]) return;
    pages[i] = ListingCache(session_, *reading.source).old_page(jobs[i].page.url);
    guard.lock();
    (pages[i] ? reading.uses_old_pages : reading.has_gaps) = true;
  });

  for (size_t i = 0; i < jobs.size(); ++i) {
    if (!pages[i]) continue;
    if (!pages[i]->may_be_closed) jobs[i].reading->has_answered = true;
    take(*jobs[i].reading, done[i].page, std::move(*pages[i]));
  }
  for (const Job& job : jobs) {
    Reading& reading = *job.reading;
    if (reading.has_answered || reading.has_gaps) continue;
    if (!job.page.url.is_file()) ListingCache(session_, *reading.source).forget(job.page.url);
    if (reading.failure) continue;
    failed.push_back(&reading);
    reading.failure =
        Error(Code::network,
              fmt::format("none of its pages can be had, such as {}", job.page.url.shown()),
              "check the address, and any login or proxy");
  }
  std::ranges::sort(failed);
  for (const Reading* reading : failed) warn_of_failure(*reading);
}

void Listings::take(Reading& reading, const SourcePage& page, ListingPage listed) {
  if (page.kind == SourceSpec::Kind::github) {
    for (const std::string& package : reading.packages)
      reading.last_page_starts[package] = builds_in(reading, package).size();
    if (listed.next) reading.next = {*listed.next, page.kind};
  }
  for (IndexFile& file : listed.files) {
    const auto wheel = WheelName::parse(file.name);
    if (wheel) reading.files[wheel->name].emplace_back(std::move(file), page.key);
  }
}

std::deque<Prebuilt>& Listings::builds_in(Reading& reading, const std::string& package) {
  std::deque<Prebuilt>& builds = reading.builds[package];
  KeyGuesser guesser;
  std::set<std::pair<std::string, Key>> seen;
  for (const auto& [file, page_key] : std::exchange(reading.files[package], {})) {
    auto build = Prebuilt::listed(file, *reading.source, page_key, guesser);
    if (build && seen.emplace(build->file.url.shown(), build->key).second)
      builds.push_back(std::move(*build));
  }
  return builds;
}

std::vector<Prebuilt*> Listings::builds_of(const std::string& package) {
  std::vector<Prebuilt*> all;
  for (Reading& reading : readings_) {
    if (!includes(reading.packages, package)) continue;
    for (Prebuilt& build : builds_in(reading, package)) all.push_back(&build);
  }
  return all;
}

std::vector<const Source*> Listings::unread(const std::string& package) const {
  std::vector<const Source*> sources;
  for (const Reading& reading : readings_) {
    if (reading.failure && includes(reading.packages, package)) sources.push_back(reading.source);
  }
  return sources;
}

void Listings::warn_of_failure(const Reading& reading) const {
  session_.reporter.warn(fmt::format(
      "the source {} cannot be read, so {}: {}; {}", reading.source->name,
      reading.uses_old_pages && !reading.has_gaps ? "an older copy of its listing is used"
                                                  : "builds of it may be missed",
      reading.failure->headline(), reading.failure->hint()));
}

}  // namespace provision
