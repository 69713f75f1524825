#include "install/staging.h"

#include <cstring>
#include <map>

#include "util/error.h"
#include "util/interrupt.h"
#include "util/parallel.h"

namespace provision {
namespace {

using Method = NewFile::Method;

/// With its last slash.
std::string_view folder_part(std::string_view path) {
  const void* slash = memrchr(path.data(), '/', path.size());
  return path.substr(0, slash == nullptr ? 0 : static_cast<const char*>(slash) - path.data() + 1);
}

void make_unlinked(const NewFile& file, const std::string& path) {
  if (file.method == Method::write) {
    File written = File::create(path, file.stamp.executable);
    written.write(file.contents);
    written.set_time(file.stamp.mtime_ns);
    written.close();
  } else if (file.method == Method::symlink) {
    make_link(file.source, path);
  } else {
    copy_path(file.source, path);
  }
}

/// Fills one folder. Open folders spare the kernel two long path walks for every file.
void stage_folder(const std::string& folder, const std::vector<const Steps::Staged*>& files,
                  const Rights& new_rights, Linker& linker) {
  make_folders(folder.substr(0, folder.size() - 1));
  const File target = File::open_read(folder);
  File source;
  for (const Steps::Staged* staged : files) {
    throw_if_interrupted();
    const NewFile& file = *staged->file;
    const char* name = staged->path.c_str() + folder_part(staged->path).size();
    try {
      if (file.method != Method::install && file.method != Method::link) {
        make_unlinked(file, folder + name);
        continue;
      }
      const std::string_view source_folder = folder_part(file.source);
      if (source_folder != source.name()) source = File::open_read(source_folder);
      const Linker::Place from{source, file.source.c_str() + source_folder.size()};
      if (file.method == Method::link) {
        linker.link(from, {target, name});
      } else {
        linker.install(from, {target, name}, file.stamp, new_rights);
      }
    } catch (const Error& error) {
      throw error.within(fmt::format("installing {}", file.target));
    }
  }
}

/// Whether most of the bytes will be copied, as far as that can be told beforehand.
bool expects_copies(const Steps& plan, const fs::path& folder, LinkMode mode) {
  for (const Steps::Staged& staged : plan.files) {
    const NewFile& file = *staged.file;
    if (file.method != Method::install && file.method != Method::link) continue;
    return mode == LinkMode::copy || !same_volume(file.source, folder);
  }
  return false;
}

}  // namespace

void stage(const Steps& plan, const fs::path& folder, const Rights& new_rights, LinkMode link_mode,
           unsigned threads, Reporter& reporter) {
  std::map<std::string_view, std::vector<const Steps::Staged*>> by_folder;
  uint64_t bytes = 0;
  uint64_t bytes_with_other_rights = 0;
  auto last = by_folder.end();
  for (const Steps::Staged& staged : plan.files) {
    last = by_folder.try_emplace(last, folder_part(staged.path));
    last->second.push_back(&staged);
    const Stamp& stamp = staged.file->stamp;
    bytes += stamp.size;
    if (staged.file->method == Method::install && stamp.size >= smallest_shared_file &&
        stamp.rights != new_rights.of_file(stamp.executable))
      bytes_with_other_rights += stamp.size;
  }
  if (expects_copies(plan, folder, link_mode)) require_space(folder, bytes, "the installation");

  std::vector<decltype(by_folder)::const_pointer> folders;
  for (const auto& entry : by_folder) folders.push_back(&entry);
  Linker linker(link_mode);
  parallel_for(folders.size(), threads, [&](size_t i) {
    stage_folder(fmt::format("{}/{}", folder.native(), folders[i]->first), folders[i]->second,
                 new_rights, linker);
  });
  if (linker.could_not_link()) {
    reporter.info("Copied the files, since the cache cannot be linked into this environment");
  } else if (bytes_with_other_rights > 0 && link_mode != LinkMode::copy) {
    reporter.info(fmt::format("Copied {} that the cache holds with another mode or owner",
                              human_bytes(bytes_with_other_rights)));
  }
}

}  // namespace provision
