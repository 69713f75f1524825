#include "importing/readers.h"

namespace provision {
namespace {

void read_option(const RequirementsFile::Option& option, Collector& collector) {
  if (option.name == "--index-url" || option.name == "--extra-index-url") {
    const bool is_main = option.name == "--index-url";
    collector.add_index(option.value,
                        is_main ? Collector::IndexRole::main : Collector::IndexRole::extra,
                        option.place, collector.main());
  } else if (option.name == "--find-links") {
    collector.add_link_page(option.value, option.place, collector.main());
  } else {
    collector.skip(option.place, trim(option.name + " " + option.value), option.advice());
  }
}

}  // namespace

void read_requirements(const RequirementsFile& file, Collector& collector) {
  append(collector.result().skipped, file.unusable);
  append(collector.result().notes, file.notes);
  for (const RequirementsFile::Option& option : file.options) read_option(option, collector);
  for (const auto& [editable, line] : file.editables)
    collector.add_editable({collector.beside(editable.path), editable.extras}, line);
  bool has_index_hashes = false;
  for (const RequirementsFile::Entry& entry : file.entries) {
    Requirement requirement = entry.requirement;
    if (!requirement.url.empty() && !looks_like_url(requirement.url))
      requirement.url = collector.beside(requirement.url);
    if (!entry.hashes.empty() && requirement.url.empty() && !std::exchange(has_index_hashes, true))
      collector.note(
          entry.place, "the hashes of index packages",
          "the lock records its own; to hold it to these, list the file in `requires-files`");
    collector.add(requirement, entry.hashes, entry.place, collector.main());
  }
  for (const RequirementsFile::Entry& entry : file.constraints)
    collector.add_constraint(entry.requirement, entry.place);
}

}  // namespace provision
