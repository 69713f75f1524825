#include "install/layout.h"

#include <unordered_map>

#include "install/activation_text.h"
#include "install/scripts.h"
#include "util/hash.h"

namespace provision {
namespace {

using Method = NewFile::Method;
using Scheme = Placement::Scheme;

/// pip's wheel names the Python that built it, so installers put the target's in its place.
std::vector<EntryPoint> scripts_of(const CachedWheel& wheel, const PythonVersion& python) {
  std::vector<EntryPoint> points = parse_entry_points(wheel.info_file("entry_points.txt"));
  const EntryPoint* found = find_named(points, "pip");
  if (found == nullptr) return points;
  const EntryPoint pip = *found;
  std::erase_if(points,
                [](const EntryPoint& point) { return glob_matches("pip[0-9]*", point.name); });
  for (const std::string& name : {std::string("pip3"), "pip" + python.number().str()})
    points.push_back({name, pip.module, pip.attribute});
  return points;
}

class Builder {
 public:
  Builder(Layout& layout, const Environment& environment)
      : layout_(layout), environment_(environment) {}

  void add_text(const fs::path& target, std::string contents, bool executable) {
    const FileEntry entry{target.lexically_relative(layout_.site), sha256_of(contents)};
    NewFile file = text_file(target, std::move(contents), executable);
    const Stamp stamp = file.stamp;
    add(std::move(file), {entry.path, entry.sha256, stamp}, true);
  }

  void add_member(const CachedWheel& wheel, const FileEntry& member) {
    const Placement place = Placement::of(member.path);
    const std::string source = fmt::format("{}/{}", wheel.tree.native(), member.path);
    if (place.scheme == Scheme::root) {
      if (member.path.starts_with(".provision/")) refuse(member.path);
      layout_.files.push_back({.target = fmt::format("{}/{}", layout_.site.native(), member.path),
                               .source = source,
                               .stamp = member.stamp,
                               .method = Method::install});
      layout_.entries.push_back(member);
      return;
    }
    const fs::path target = folder_of(place.scheme) / place.path;
    FileEntry entry{target.lexically_relative(layout_.site), member.sha256, member.stamp, false,
                    member.checksum};
    if (place.scheme == Scheme::scripts &&
        File::open_read(source).read(0, std::min<uint64_t>(member.stamp.size, 8)) == "#!python") {
      add_text(target, with_interpreter(read_file(source), environment_.interpreter()), true);
      return;
    }
    if (place.scheme == Scheme::scripts) entry.stamp.executable = true;
    add({.target = target, .source = source, .stamp = entry.stamp, .method = Method::install},
        entry, false);
  }

 private:
  fs::path folder_of(Scheme scheme) const {
    if (scheme == Scheme::headers) return environment_.headers / layout_.name;
    if (scheme == Scheme::scripts) return environment_.scripts;
    if (scheme == Scheme::data) return environment_.data;
    return scheme == Scheme::purelib ? environment_.purelib : environment_.platlib;
  }

  [[noreturn]] void refuse(const std::string& path) const {
    throw Error(
        Code::integrity,
        fmt::format("{} would overwrite {}, which is not a package's to write", layout_.name, path),
        "do not install it; ask its publisher for a correct wheel");
  }

  void add(NewFile file, FileEntry entry, bool may_replace) {
    const fs::path target = file.target;
    const std::string top = before(target.lexically_relative(environment_.scripts).string(), "/");
    const bool interpreter = includes(
        Strings{"python", "python3", "python" + environment_.python.version.str(), "activate"},
        top);
    const bool over_folder = std::ranges::any_of(
        std::vector{environment_.purelib, environment_.scripts, environment_.prefix / "lib64"},
        [&](const fs::path& folder) {
          return (folder / "").native().starts_with(file.target + "/");
        });
    if (interpreter || over_folder || target == environment_.prefix / "pyvenv.cfg" ||
        (file.target + "/").starts_with((environment_.state() / "").native()))
      refuse(file.target);
    // Only members outside the root can collide, so only they pay for the index.
    for (; indexed_ < layout_.files.size(); ++indexed_)
      positions_[layout_.files[indexed_].target] = indexed_;
    const auto found = positions_.find(file.target);
    if (found == positions_.end()) {
      layout_.files.push_back(std::move(file));
      layout_.entries.push_back(std::move(entry));
    } else if (may_replace) {
      layout_.files[found->second] = std::move(file);
      layout_.entries[found->second] = std::move(entry);
    } else if (layout_.entries[found->second].sha256 != entry.sha256) {
      throw Error(Code::integrity,
                  fmt::format("{} has two different files for {}", layout_.name, file.target),
                  "ask its publisher for a correct wheel");
    }
  }

  Layout& layout_;
  const Environment& environment_;
  std::unordered_map<std::string, size_t> positions_;
  size_t indexed_ = 0;
};

}  // namespace

std::vector<NewFile> lost_venv_files(const Environment& environment) {
  // A venv that has yet to be created has lost nothing.
  if (environment.kind != Environment::Kind::venv || !is_file(environment.prefix / "pyvenv.cfg"))
    return {};
  std::vector<NewFile> files;
  // It opened, so one of its two names works.
  const fs::path python3 = environment.scripts / "python3";
  if (!is_file(environment.executable)) {
    files.push_back(link_file(environment.executable, "python3"));
  } else if (!is_file(python3)) {
    files.push_back(link_file(python3, "python"));
  }
  const fs::path activate = environment.scripts / "activate";
  if (stamp_of(activate).value_or(Stamp{}).size == 0)
    files.push_back(text_file(
        activate, activation_scripts(environment.prefix, environment.variables).at(activate)));
  return files;
}

Layout Layout::of(const CachedWheel& wheel, const std::string& name, const std::string& direct_url,
                  const Environment& environment) {
  const bool pure = lower(Headers(wheel.info_file("WHEEL")).first("root-is-purelib")) == "true";
  Layout layout{name, pure ? environment.purelib : environment.platlib, wheel.contents.dist_info};
  layout.files.reserve(wheel.contents.files.size() + 8);
  layout.entries.reserve(wheel.contents.files.size() + 8);
  Builder builder(layout, environment);
  const std::string info = layout.dist_info + "/";
  std::vector<const FileEntry*> outside_root;
  std::vector<const FileEntry*> in_info;
  for (const FileEntry& member : wheel.contents.files) {
    if (member.path.starts_with(info)) {
      if (!is_installers_file(member.path.substr(info.size()))) in_info.push_back(&member);
    } else if (Placement::of(member.path).scheme != Scheme::root) {
      outside_root.push_back(&member);
    } else {
      builder.add_member(wheel, member);
    }
  }
  for (const FileEntry* member : outside_root) builder.add_member(wheel, *member);
  for (const EntryPoint& point : scripts_of(wheel, environment.python.version)) {
    builder.add_text(environment.scripts / point.name, launcher(point, environment.interpreter()),
                     true);
  }
  for (const FileEntry* member : in_info) builder.add_member(wheel, *member);
  for (const auto& [file, text] : {std::pair<std::string, std::string>{"INSTALLER", "provision\n"},
                                   {"direct_url.json", direct_url}}) {
    if (text.empty()) continue;
    layout.files.push_back(text_file(layout.site / info / file, text));
    layout.entries.push_back({info + file, sha256_of(text), layout.files.back().stamp});
  }
  return layout;
}

void Layout::add_record() {
  entries.push_back({dist_info + "/RECORD"});
  files.push_back(text_file(site / entries.back().path, format_record(entries)));
  entries.back().sha256 = sha256_of(files.back().contents);
  entries.back().stamp = files.back().stamp;
}

NewFile displaced_copy(const Environment& environment, const fs::path& file) {
  return {.target = environment.displaced() / sha256_of_file(file),
          .source = real_path(file),
          .stamp = stamp_of(File::open_read(file)),
          .method = Method::copy};
}

}  // namespace provision
