#include "install/crash_proof.h"

#include "install/activation.h"
#include "install/inventory.h"
#include "util/parallel.h"
#include "util/replacement.h"
#include "util/volume.h"
#include "wheel/inflate.h"

namespace provision {
namespace {

/// A crash can leave zeros where the installer's name was.
bool was_installed_since(const Distribution& distribution) {
  return distribution.is_anothers() &&
         distribution.info_file("INSTALLER").find('\0') == std::string::npos;
}

class CrashProof {
 public:
  CrashProof(const Environment& environment, unsigned threads)
      : environment_(environment),
        threads_(threads),
        marked_ns_(unflushed_mark_of(environment).time_ns()),
        is_in_order_(keeps_names_in_order(environment.state())),
        distributions_(list_distributions(environment.sites())) {}

  CrashLosses prove(const FileTable& note) {
    const Json header = parse_json(note.header);
    identities_ = member(header, "identities");
    for (const FileEntry& entry : note.files) {
      const fs::path path = environment_.prefix / entry.path;
      const std::string name = path.filename();
      if (path == State::path(environment_)) {
        if (!path_exists(path) || is_lost(entry, path))
          losses_.state = dump_json(member(header, "state")) + "\n";
      } else if (path != Receipt::path(environment_, name)) {
        if (is_lost(entry, path)) losses_.files.push_back(path);
      } else if (is_replaced(name)) {
        if (is_lost(entry, path)) losses_.debris.push_back(path);
      } else if (!path_exists(path) || is_lost(entry, path)) {
        add_loss(name, path);
        disown(name);
      } else {
        prove_package(path);
      }
    }
    return finish();
  }

  /// The note is on the disk before any file is placed, unless the disk ignores flushes.
  CrashLosses prove_by_receipts() {
    for (const auto& [name, receipt] : Receipt::headers_in(environment_)) {
      identities_[name] = receipt.identity;
      if (!is_replaced(name)) prove_package(Receipt::path(environment_, name));
    }
    return finish();
  }

 private:
  CrashLosses finish() {
    std::ranges::sort(losses_.files);
    return std::move(losses_);
  }

  bool is_lost(const FileEntry& entry, const fs::path& path) const {
    const auto stamp = is_link(path) ? std::nullopt : stamp_of(path);
    if (!stamp) return !is_in_order_ && !path_exists(path);
    if (stamp->size == 0 && stamp->mtime_ns <= marked_ns_) return entry.stamp.size > 0;
    if (stamp->mtime_ns != entry.stamp.mtime_ns) return false;
    return stamp->size != entry.stamp.size || !has_bytes_as_written(entry, path);
  }

  bool is_replaced(const std::string& name) const {
    return std::ranges::any_of(distributions_, [&](const Distribution& distribution) {
      return distribution.name == name && was_installed_since(distribution);
    });
  }

  void add_loss(const std::string& package, const std::string& path) {
    losses_.files.push_back(path);
    losses_.packages[package] = text_of(identities_, package.c_str());
  }

  void prove_package(const fs::path& receipt) {
    const auto table = FileTable::parse(read_file(receipt));
    if (!table) return;
    const std::string info = text_of(parse_json(table->header), "dist-info");
    const auto distribution = std::ranges::find(distributions_, info, &Distribution::info);
    if (distribution == distributions_.end()) {
      if (!is_in_order_) add_loss(receipt.filename(), receipt);
      return;
    }
    std::mutex mutex;
    parallel_for(table->files.size(), threads_, [&](size_t i) {
      const FileEntry& file = table->files[i];
      const std::string path = distribution->locate(file.path);
      const bool is_spare = is_bytecode(file.path);
      if (file.shadowed || (is_spare && !is_allowed(path, Use::read)) || !is_lost(file, path))
        return;
      const std::lock_guard guard(mutex);
      if (is_spare) {
        losses_.debris.push_back(path);
      } else {
        add_loss(receipt.filename(), path);
      }
    });
  }

  /// Without its metadata the package is installed anew, over whatever is left of its files.
  void disown(const std::string& name) {
    for (const Distribution& distribution : distributions_) {
      if (distribution.name == name)
        losses_.debris.push_back(distribution.site / distribution.info);
    }
  }

  const Environment& environment_;
  unsigned threads_;
  int64_t marked_ns_;
  bool is_in_order_;
  std::vector<Distribution> distributions_;
  Json identities_;
  CrashLosses losses_;
};

}  // namespace

UnflushedMark unflushed_mark_of(const Environment& environment) {
  return UnflushedMark(environment.state() / "unflushed");
}

bool awaits_proof(const Environment& environment) {
  return unflushed_mark_of(environment).awaits_proof();
}

Strings mark_as_unflushed(const Environment& venv, const Changes& changes) {
  Strings others = activation_files(venv);
  others.push_back(venv.inheritance_file());
  const std::string state = venv.state();
  const std::string state_file = State::path(venv);
  const std::string toolkit = venv.toolkit_home();
  Json header;
  FileEntries files;
  for (const NewFile& file : changes.additions) {
    if (file.method != NewFile::Method::write) continue;
    const bool is_in_toolkit = !toolkit.empty() && is_within(file.target, toolkit);
    if (!is_within(file.target, state) && !includes(others, file.target) && !is_in_toolkit)
      continue;
    if (file.target == state_file) header["state"] = parse_json(file.contents);
    if (const std::string name = after_last(file.target, '/');
        file.target == Receipt::path(venv, name))
      header["identities"][name] = text_of(parse_json(before(file.contents, "\n")), "identity");
    files.push_back({.path = fs::path(file.target).lexically_relative(venv.prefix),
                     .stamp = file.stamp,
                     .checksum = update_crc64(0, file.contents)});
  }
  const UnflushedMark mark = unflushed_mark_of(venv);
  mark.write(format_table(dump_json(header, -1), files));
  Strings needed{mark.path(), state};
  for (const NewFile& file : skeleton_of(venv)) {
    if (file.method == NewFile::Method::write) needed.push_back(file.target);
  }
  return needed;
}

CrashLosses CrashLosses::of(const Environment& environment, unsigned threads) {
  const auto note = FileTable::parse(unflushed_mark_of(environment).note());
  CrashProof proof(environment, threads);
  return note ? proof.prove(*note) : proof.prove_by_receipts();
}

void CrashLosses::expose(const Environment& environment) const {
  for (const std::string& path : debris) {
    if (environment.owns(path)) remove_tree(path);
  }
  for (const std::string& path : files) {
    if (!environment.owns(path) || !path_exists(path)) continue;
    // By a new file, since the old one may be linked to the cache's.
    Replacement empty(path, "", Durable::no);
    File::open_read(empty.temporary()).set_time(0);
    empty.put_in_place();
  }
  if (!state.empty()) write_atomically(State::path(environment), state);
}

}  // namespace provision
