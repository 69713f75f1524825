#include "rows/row_digest.h"

#include "util/hash.h"

namespace provision {

std::string row_digest(const Row& row, const Project& project, const std::string& of_projects) {
  // Stored locks depend on this text. Add to it only what is empty for manifests of today.
  std::string text = fmt::format("key {}\nhost {}\nglibc {}\nabsent {}\n", row.key.str(),
                                 row.host_torch, project.manifest.glibc, join(row.absent, " "));
  for (const Pin& pin : row.pins) {
    text += fmt::format("pin {} {} {} url={} path={} version={} deps={} override={}\n", pin.name,
                        pin.sha256, pin.key.str(),
                        pin.origin.is_url() ? Url::of(pin.origin.url()).stored() : "",
                        pin.origin.path(), pin.version, pin.deps, pin.overrides);
    for (const std::string& mirror : pin.mirrors)
      text += fmt::format("mirror {}\n", Url::of(mirror).stored());
    if (!pin.group.empty()) text += fmt::format("in {}\n", pin.group);
    if (pin.contains)
      text += fmt::format("contains {} {}\n", pin.contains->file, pin.contains->text);
  }
  for (const std::string& name : row.without) {
    if (!includes(row.absent, name)) text += fmt::format("without {}\n", name);
  }
  if (!project.manifest.overrides.empty())
    text += fmt::format("overrides\n{}\n", describe_requirements(project.manifest.overrides));
  for (const auto& [name, group] : project.manifest.groups)
    text += fmt::format("group {}\n{}\n", name, describe_requirements(group));
  if (row.nvcc != Nvcc::automatic) text += fmt::format("nvcc {}\n", row.nvcc == Nvcc::always);
  if (const Archs gpus = project.manifest.kernels.value_or(Archs{}); !gpus.empty())
    text += fmt::format("kernels {}\n", join(to_strings(gpus), " "));
  if (const std::string rule = project.manifest.cooling_off.str(); !rule.empty())
    text += fmt::format("exclude-newer {}\n", rule);
  Strings claims;
  for (const IndexSpec& index : project.manifest.indexes) {
    for (const std::string& pattern : index.packages)
      claims.push_back(fmt::format("{}={}", pattern, index.name));
  }
  sort_unique(claims);
  return sha256_of(fmt::format(
      "{}requires\n{}\nrow\n{}\nconstraints\n{}\nindexes {}\neditable\n{}", text,
      describe_requirements(project.listed_requirements), describe_requirements(row.requirements),
      describe_requirements(project.constraints), join(claims, " "), of_projects));
}

}  // namespace provision
