#include "image/copies.h"

#include "image/ignore_file.h"
#include "net/secrets.h"
#include "project/own_files.h"
#include "util/interrupt.h"
#include "util/text_file.h"

namespace provision {
namespace {

class Copier {
 public:
  Copier(const CopyTerms& terms, const ImageSystem& system, Reporter& reporter)
      : terms_(terms),
        system_(system),
        reporter_(reporter),
        top_(real_path(terms.project.location.folder)),
        manifest_(real_path(terms.project.location.path())),
        left_out_(each_of(terms.left_out, real_path)),
        ignored_(
            decode_text(read_if_present(top_ / ".dockerignore").value_or(""), ".dockerignore")) {}

  void copy(const std::string& name, const std::string& place, Layer& layer) const {
    const Project& project = terms_.project;
    const fs::path given = project.location.local_path(name);
    const fs::path source = real_path(given);
    if (is_folder(source)) {
      const bool obeys =
          is_within(source.native(), top_.native()) && source != top_ && !is_ignored(source);
      copy_folder(source, system_.resolved(place), obeys || source == top_, layer);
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
  bool is_ignored(const fs::path& path) const {
    return ignored_.ignores(path.lexically_relative(top_));
  }

  void copy_file(const fs::path& source, const fs::path& target, Layer& layer) const {
    if (is_real_folder(system_.root.outside(target))) throw file_and_folder(target);
    if (is_link(source)) {
      layer.add_link(target, fs::read_symlink(source));
    } else if (source == manifest_) {
      layer.add_text(target, terms_.shared_manifest);
    } else if (const auto stamp = stamp_of(source)) {
      layer.add_file(target, source, *stamp);
    }
  }

  void copy_folder(const fs::path& source, const fs::path& target, bool obeys, Layer& layer) const {
    if (is_file(system_.root.outside(target))) throw file_and_folder(target);
    if (!obeys || source == top_ || !is_ignored(source)) layer.add_folder(target);
    for (const std::string& name : list_folder(source)) {
      throw_if_interrupted();
      const fs::path path = source / name;
      const bool is_inner = is_real_folder(path);
      const bool is_unwanted =
          obeys && is_ignored(path) &&
          !(is_inner && ignored_.may_spare_below(path.lexically_relative(top_)));
      if (is_unwanted || includes(left_out_, path) || is_left_by_tool(path)) continue;
      if (holds_logins(name)) {
        reporter_.warn(fmt::format(
            "{} may hold a login, so the image does not get it; to take it, name it in `copy`",
            path.lexically_relative(top_).string()));
      } else if (is_inner) {
        copy_folder(path, system_.resolved(target / name), obeys, layer);
      } else {
        copy_file(path, target / name, layer);
      }
    }
  }

  const CopyTerms& terms_;
  const ImageSystem& system_;
  Reporter& reporter_;
  fs::path top_;
  fs::path manifest_;
  std::vector<fs::path> left_out_;
  IgnoreFile ignored_;
};

}  // namespace

std::vector<Layer> copied_layers(const ImageSpec& spec, const CopyTerms& terms,
                                 const ImageSystem& system, const OddFolders& folders,
                                 Reporter& reporter) {
  if (spec.copies.empty()) return {};
  const Copier copier(terms, system, reporter);
  // Entries beyond these share the last layer.
  constexpr size_t most_layers = 6;
  std::vector<Layer> layers;
  for (const auto& [name, place] : spec.copies) {
    if (layers.size() < most_layers) layers.emplace_back(place, folders);
    copier.copy(name, place, layers.back());
  }
  return layers;
}

}  // namespace provision
