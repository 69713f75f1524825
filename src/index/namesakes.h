#pragma once

// A name comes from the index that the manifest gives it to, and else from PyPI. But anybody can
// upload a private package's name to PyPI. So where the user's other tools also ask another index,
// and that holds a different package of the name, the manifest has to say which one is meant.

#include <set>

#include "hosting/simple_index.h"
#include "index/file_choice.h"
#include "project/manifest.h"
#include "store/store.h"

namespace provision {

struct OtherIndex {
  enum class Kind {
    index,
    /// A mirror of PyTorch's, by its address. That has builds of its own of PyPI's releases.
    like_pytorchs,
    /// One page or folder with the files of all its packages, as for pip's `--find-links`.
    links
  };

  /// What its table in the manifest is called, or could be.
  std::string name;
  Url url;
  /// The file or variable that names it.
  std::string place;
  bool is_declared = false;
  /// It is asked about every name, and not only about `names` and what its own packages require.
  bool is_extra = true;
  Strings names;
  Kind kind = Kind::index;
};

/// Thread-safe.
class Namesakes {
 public:
  Namesakes(const Manifest& manifest, Lazy<std::vector<OtherIndex>> others, Indexes& indexes,
            Http& http, Store& store)
      : manifest_(manifest),
        others_(std::move(others)),
        indexes_(indexes),
        http_(http),
        store_(store) {}

  struct Wanted {
    std::string name;
    IndexRef index;
    /// The file that was chosen; empty if none would do.
    std::string file;

    static Wanted of(const Release& release) {
      return {release.name, release.index, release.file.name};
    }
  };

  /// Notes what a package of one of the manifest's own indexes requires.
  void follow(const IndexRef& index, const Metadata& metadata);

  /// A usage error with the table to add, if one of these would come from PyPI only for want of a
  /// claim, and another index holds a different package of its name. An index that is down is a
  /// warning.
  std::optional<Error> refusal(const std::vector<Wanted>& wanted);
  void refuse(const std::vector<Wanted>& wanted) {
    if (const auto error = refusal(wanted)) throw Error(*error);
  }

 private:
  bool may_hold(const OtherIndex& index, const std::string& name);
  bool holds_its_own(const OtherIndex& index, const Wanted& wanted);
  IndexFiles files_on(const OtherIndex& index, const std::string& name);
  IndexFiles read_page(const OtherIndex& index, const std::string& name);
  bool is_same(const IndexFile& a, const IndexFile& b);

  const Manifest& manifest_;
  Lazy<std::vector<OtherIndex>> others_;
  Indexes& indexes_;
  Http& http_;
  Store& store_;

  std::mutex mutex_;
  /// By index, the names that its packages require.
  std::map<std::string, std::set<std::string>> required_;
  /// The addresses that do not answer.
  std::set<std::string> down_;
  std::mutex reading_links_;
  /// By address, the files of the pages of links.
  std::map<std::string, IndexFiles> links_;
  /// By address, name and file.
  std::map<Strings, bool> verdicts_;
};

}  // namespace provision
