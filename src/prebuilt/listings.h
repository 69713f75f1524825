#pragma once

#include <deque>

#include "prebuilt/prebuilt.h"
#include "prebuilt/source_pages.h"

namespace provision {

/// Which listings are asked for again although they have not expired.
enum class Refresh { none, manifests_own, all };

/// What the sources list. A source that fails gets one warning, and the others go on.
class Listings {
 public:
  /// `sources` must outlive this object.
  Listings(Session& session, const Sources& sources, Refresh refresh);

  using Filter = std::function<bool(const Source&, const std::string& package)>;
  /// Reads, in parallel, the first pages of each source that may hold one of the packages.
  void read(const Strings& packages, const Situations& situations, const Filter& wanted);

  /// Gets a source, a package, and the newest torch that the source's last page had for it.
  using Worth = std::function<bool(const Source&, const std::string&, const Version&)>;
  /// Reads one more page of each source that has one and is worth it. False if there was none.
  bool read_further(const Strings& packages, const Worth& is_worth);

  /// In the order of the sources. What it points to lives as long as this object.
  std::vector<Prebuilt*> builds_of(const std::string& package);

  /// The sources that may hold the package, and could not be read.
  std::vector<const Source*> unread(const std::string& package) const;

 private:
  struct Reading {
    const Source* source = nullptr;
    /// The packages that it has been read for.
    Strings packages;
    std::set<std::string> addresses;
    /// Listed files by package, of which builds are made when it is asked for.
    std::map<std::string, std::vector<std::pair<IndexFile, Key>>> files;
    std::map<std::string, std::deque<Prebuilt>> builds;
    /// Where the builds of its last page of releases start, by package.
    std::map<std::string, size_t> last_page_starts;
    std::optional<SourcePage> next;
    int further_pages = 0;
    std::optional<Error> failure;
    bool uses_old_pages = false;
    bool has_gaps = false;
    /// Some page has shown that the source is open to this user.
    bool has_answered = false;
  };
  struct Job {
    Reading* reading = nullptr;
    SourcePage page;
    bool is_first = true;
  };

  void run(const std::vector<Job>& jobs);
  ListingPage read_or_spare(Job& job) const;
  void take(Reading& reading, const SourcePage& page, ListingPage listed);
  std::deque<Prebuilt>& builds_in(Reading& reading, const std::string& package);
  void warn_of_failure(const Reading& reading) const;

  Session& session_;
  Refresh refresh_;
  std::vector<Reading> readings_;
};

}  // namespace provision
