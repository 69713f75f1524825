#pragma once

#include <deque>
#include <set>

#include "rows/row.h"

namespace provision {

/// The rows whose versions a row keeps when it is locked: those locked in this run, then those of
/// the lock file. They are indexed, so that locking one row does not look at all the others.
class Precedents {
 public:
  /// `lock` must outlive this object.
  explicit Precedents(const Lock& lock);

  void add(const LockedRow& row);

  /// The lock file's row of this name, or null.
  const LockedRow* earlier(const std::string& name) const;
  /// The lock file's alternatives to the row of this name.
  std::vector<const LockedRow*> earlier_alternatives(const std::string& name) const;

  /// The most important first: the row's own earlier entry, the rows that its key fits, and for
  /// each package and pin, the first row that has it. `fresh` is its entry under another name.
  std::vector<const LockedRow*> of(const Row& row, const LockedRow* fresh) const;

 private:
  struct Entry {
    bool from_file;
    size_t position;
    const LockedRow* row;

    bool operator<(const Entry& other) const {
      return std::tie(from_file, position) < std::tie(other.from_file, other.position);
    }
  };

  void index(const Entry& entry);
  std::set<Entry> fitting(const Key& key) const;

  std::deque<LockedRow> added_;
  std::map<std::string, const LockedRow*> by_name_;
  std::map<std::string, std::vector<const LockedRow*>> by_base_name_;
  /// By Python, then by torch series.
  std::map<PythonVersion, std::map<std::string, std::vector<Entry>>> by_key_;
  std::map<std::string, Entry> first_with_package_;
  std::map<std::string, Entry> first_with_hash_;
};

}  // namespace provision
