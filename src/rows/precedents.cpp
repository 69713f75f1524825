#include "rows/precedents.h"

#include "spec/fit.h"

namespace provision {

Precedents::Precedents(const Lock& lock) {
  for (size_t i = 0; i < lock.rows.size(); ++i) {
    const LockedRow& row = lock.rows[i];
    by_name_.emplace(row.name, &row);
    if (!row.alternative.empty()) by_base_name_[row.base_name()].push_back(&row);
    index({true, i, &row});
  }
}

void Precedents::add(const LockedRow& row) {
  added_.push_back(row);
  index({false, added_.size(), &added_.back()});
}

void Precedents::index(const Entry& entry) {
  const auto keep_first = [&](std::map<std::string, Entry>& firsts, const std::string& key) {
    Entry& first = firsts.try_emplace(key, entry).first->second;
    first = std::min(first, entry);
  };
  // An alternative's versions are old on purpose, and are a precedent only for itself.
  if (!entry.row->alternative.empty()) return;
  by_key_[entry.row->key.python][entry.row->key.torch_series()].push_back(entry);
  for (const LockedPackage& package : entry.row->packages) {
    keep_first(first_with_package_, package.name);
    keep_first(first_with_hash_, package.sha256);
  }
}

const LockedRow* Precedents::earlier(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

std::vector<const LockedRow*> Precedents::earlier_alternatives(const std::string& name) const {
  const auto found = by_base_name_.find(name);
  return found == by_base_name_.end() ? std::vector<const LockedRow*>{} : found->second;
}

std::set<Precedents::Entry> Precedents::fitting(const Key& key) const {
  std::set<Entry> found;
  const auto same_python = by_key_.find(key.python);
  if (same_python == by_key_.end()) return found;
  const auto take = [&](const std::vector<Entry>& entries) {
    for (const Entry& entry : entries) {
      if (fits(key, entry.row->key)) found.insert(entry);
    }
  };
  const auto& by_series = same_python->second;
  if (key.torch_series().empty()) {
    for (const auto& [series, entries] : by_series) take(entries);
    return found;
  }
  for (const std::string& series : {key.torch_series(), std::string()}) {
    if (const auto entries = by_series.find(series); entries != by_series.end())
      take(entries->second);
  }
  return found;
}

std::vector<const LockedRow*> Precedents::of(const Row& row, const LockedRow* fresh) const {
  std::set<Entry> others;
  for (const auto& [name, entry] : first_with_package_) others.insert(entry);
  for (const Pin& pin : row.pins) {
    if (const auto found = first_with_hash_.find(pin.sha256); found != first_with_hash_.end())
      others.insert(found->second);
  }
  std::vector<const LockedRow*> rows;
  for (const LockedRow* own : {fresh, earlier(row.name)}) {
    if (own != nullptr) rows.push_back(own);
  }
  for (const Entry& entry : fitting(row.key)) rows.push_back(entry.row);
  for (const Entry& entry : others) rows.push_back(entry.row);
  return rows;
}

}  // namespace provision
