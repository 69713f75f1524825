#include "image/copies.h"

#include "image/ignore_file.h"
#include "image/image_checks.h"
#include "net/secrets.h"
#include "project/own_files.h"
#include "util/interrupt.h"
#include "util/text_file.h"

namespace provision {
namespace {

class Copier {
 public:
  Copier(const ImageSpec& spec, const CopyTerms& terms, const ImageSystem& system,
         Root& checked_root, Reporter& reporter)
      : terms_(terms),
        system_(system),
        checked_root_(checked_root),
        reporter_(reporter),
        venv_(system.resolved(spec.path)),
        top_(real_path(terms.project.location.folder)),
        manifest_(real_path(terms.project.location.path())),
        cache_(real_path(terms.cache.root())),
        ignored_(
            decode_text(read_if_present(top_ / ".dockerignore").value_or(""), ".dockerignore")) {}

  void copy(const std::string& name, const std::string& place, Layer& layer) const {
    const Project& project = terms_.project;
    const fs::path given = project.location.local_path(name);
    const fs::path source = real_path(given);
    if (is_folder(source)) {
      const bool is_below = is_within(source.native(), top_.native());
      const IgnoreFile ignored = is_below ? ignored_.sparing(name_of(source)) : IgnoreFile();
      layer.add_folder(system_.resolved(place));
      copy_contents(source, system_.resolved(place), ignored, layer);
    } else if (is_file(source)) {
      const bool goes_inside = place.ends_with('/') || is_folder(system_.root.outside(place));
      const fs::path target =
          absolute_path(goes_inside ? place / given.filename() : fs::path(place));
      copy_file(source, system_.resolved(target.parent_path()) / target.filename(), layer);
    } else {
      throw Error(Code::usage,
                  fmt::format("`copy` in {} names {}, which is no file or folder",
                              project.manifest.name, name),
                  "give a path from the manifest's folder, with no wildcard");
    }
  }

 private:
  std::string name_of(const fs::path& path) const {
    return path == top_ ? "" : path.lexically_relative(top_);
  }

  void copy_file(const fs::path& source, const fs::path& target, Layer& layer) const {
    if (is_folder(system_.root.outside(target))) throw unlike_the_base(target, "a folder");
    if (is_within(target.native(), venv_.native()))
      reporter_.warn(fmt::format("`copy` writes into {}, which is then not as it was checked",
                                 venv_.string()));
    const fs::path leads_to = is_link(source) ? fs::read_symlink(source) : fs::path();
    if (has(target.filename().native(), ".so") && !leads_to.is_absolute())
      checked_root_.mount(source, target);
    if (!leads_to.empty()) {
      layer.add_link(target, leads_to);
    } else if (source == manifest_) {
      layer.add_text(target, terms_.shared_manifest);
    } else if (const auto stamp = stamp_of(source)) {
      layer.add_file(target, source, *stamp);
    }
  }

  void copy_contents(const fs::path& source, const fs::path& target, const IgnoreFile& ignored,
                     Layer& layer) const {
    for (const std::string& name : list_folder(source)) {
      throw_if_interrupted();
      const fs::path path = source / name;
      const bool is_inner = is_real_folder(path);
      const bool is_ignored = ignored.ignores(name_of(path));
      if (is_ignored && !(is_inner && ignored.may_spare_below(name_of(path)))) continue;
      if (path == cache_ || is_left_by_tool(path)) continue;
      if (holds_logins(path)) {
        reporter_.warn(describe_withheld(name_of(path)));
      } else if (is_inner) {
        const fs::path inner = system_.resolved(target / name);
        if (!is_ignored) layer.add_folder(inner);
        copy_contents(path, inner, ignored, layer);
      } else {
        copy_file(path, target / name, layer);
      }
    }
  }

  const CopyTerms& terms_;
  const ImageSystem& system_;
  Root& checked_root_;
  Reporter& reporter_;
  fs::path venv_;
  fs::path top_;
  fs::path manifest_;
  fs::path cache_;
  IgnoreFile ignored_;
};

}  // namespace

Copies Copies::of(const ImageSpec& spec, const CopyTerms& terms, const ImageSystem& system,
                  const OddFolders& folders, Reporter& reporter) {
  Copies copies{.root = system.root};
  if (spec.copies.empty()) return copies;
  const Copier copier(spec, terms, system, copies.root, reporter);
  // Entries beyond these share the last layer.
  constexpr size_t most_layers = 6;
  for (const auto& [name, place] : spec.copies) {
    if (copies.layers.size() < most_layers) copies.layers.emplace_back(place, folders);
    copier.copy(name, place, copies.layers.back());
  }
  return copies;
}

}  // namespace provision
