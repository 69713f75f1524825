#include "install/toolkit_links.h"

#include "binary/driver_stub.h"
#include "host/host.h"
#include "spec/packages.h"

namespace provision {
namespace {

constexpr const char* stub_path = "lib64/stubs/libcuda.so";

/// "libx.so.1.2" is also wanted as "libx.so.1" and "libx.so".
Strings link_names_of(const std::string& library) {
  if (library.ends_with(".a") || library.ends_with(".so")) return {library};
  if (!has(library, ".so.")) return {};
  const std::string plain = before(library, ".so.") + ".so";
  return {library, fmt::format("{}.{}", plain, before(after(library, ".so."), ".")), plain};
}

class ToolkitFiles {
 public:
  ToolkitFiles(const Environment& environment, const FuturePackages& packages)
      : environment_(environment), home_(environment.toolkit_home()) {
    for (const Distribution* package : packages.present) {
      if (!is_of_nvidia(package->name)) continue;
      for (const FileEntry& file :
           package->receipt ? package->receipt->files : package->recorded_files()) {
        const std::string path = package->locate(file.path);
        add(package->name, path, path);
      }
    }
    for (const Layout& package : packages.arriving) {
      if (!is_of_nvidia(package.name)) continue;
      for (const NewFile& file : package.files) add(package.name, file.target, file.source);
    }
  }

  /// From each link to what it leads to.
  std::map<std::string, std::string> links() const {
    std::map<std::string, std::string> all;
    for (const auto& [link, target] : links_) {
      if (taken_.contains(link)) continue;
      const fs::path path = home_ / link;
      all[path] = environment_.owns(target.native()) ? target.lexically_relative(path.parent_path())
                                                     : environment_.root.inside(target);
    }
    return all;
  }

  std::string stub() const {
    return driver_stub(header_.empty() ? "" : read_if_present(header_).value_or(""),
                       environment_.python.machine);
  }

 private:
  static bool is_of_nvidia(const std::string& package) { return package.starts_with("nvidia-"); }

  /// `readable` is where its bytes are now.
  void add(const std::string& package, const std::string& path, const std::string& readable) {
    const size_t start = path.rfind("/nvidia/");
    if (start == std::string::npos) return;
    // Most of the files are headers in a few folders, each of which needs one link.
    if (!linked_folder_.empty() && path.starts_with(linked_folder_)) return;
    // As in {"nvidia", "cublas", "include", "cublas.h"}.
    const Strings parts = words(std::string_view(path).substr(start), "/");
    if (parts.size() < 4 || parts[3].starts_with("__")) return;
    const std::string own = home_.filename();
    if (parts[1] != own && "cu" + cuda_major_in_name(package) != own) return;

    const fs::path folder = fs::path(path.substr(0, start)) / parts[0] / parts[1];
    const std::string entry = fmt::format("{}/{}", parts[2], parts[3]);
    if (folder == home_) taken_.insert(entry);
    if (entry == "include/cuda.h" && (folder == home_ || header_.empty())) header_ = readable;
    if (parts[2] == "include") offer(entry, folder / entry);
    linked_folder_ = (folder / entry / "").native();
    if (parts[2] != "lib" || parts.size() > 4) return;
    for (const std::string& name : link_names_of(parts[3])) offer("lib64/" + name, path);
  }

  /// The outcome must not depend on the order of the packages. The shortest name is that of the
  /// copy which torch loads, and not of an archive's.
  void offer(const std::string& link, const fs::path& target) {
    const auto rank = [](const fs::path& path) {
      return std::pair(path.filename().native().size(), path);
    };
    fs::path& chosen = links_.try_emplace(link, target).first->second;
    if (rank(target) < rank(chosen)) chosen = target;
  }

  const Environment& environment_;
  fs::path home_;
  /// Both by their paths in the toolkit.
  std::map<std::string, fs::path> links_;
  std::set<std::string> taken_;
  fs::path header_;
  std::string linked_folder_;
};

}  // namespace

Strings toolkit_links_in(const fs::path& home) {
  if (home.empty()) return {};
  // People make this link to `lib` by hand, and ours would land among the libraries.
  const bool is_linked = is_link(home / "lib64");
  Strings paths;
  if (is_linked) paths.push_back(home / "lib64");
  if (!is_linked && path_exists(home / stub_path)) paths.push_back(home / stub_path);
  for (const char* folder : {"include", "lib64"}) {
    if (!is_real_folder(home / folder)) continue;
    for (const std::string& name : list_folder(home / folder)) {
      const fs::path path = home / folder / name;
      if (!is_link(path)) continue;
      // Any other is somebody else's.
      const std::string target = fs::read_symlink(path);
      if (target.starts_with("../") || has(target, "-packages/nvidia/")) paths.push_back(path);
    }
  }
  return paths;
}

void change_toolkit_links(const Environment& environment, const fs::path& old_home,
                          const FuturePackages& packages, bool is_thorough, Changes& changes) {
  const fs::path home = environment.toolkit_home();
  if (old_home != home) append(changes.removals, toolkit_links_in(old_home));
  if (home.empty()) return;

  const ToolkitFiles files(environment, packages);
  std::map<std::string, std::string> missing = files.links();
  bool has_stub = false;
  for (const std::string& path : toolkit_links_in(home)) {
    const auto wanted = missing.find(path);
    if (path == home / stub_path) {
      has_stub = is_thorough ? read_if_present(path) == files.stub()
                             : stamp_of(path).value_or(Stamp{}).size > 0;
    } else if (wanted != missing.end() && fs::read_symlink(path) == wanted->second) {
      missing.erase(wanted);
    } else {
      changes.removals.push_back(path);
    }
  }
  for (const auto& [path, target] : missing) changes.additions.push_back(link_file(path, target));
  if (!has_stub) changes.additions.push_back(text_file(home / stub_path, files.stub()));
}

}  // namespace provision
