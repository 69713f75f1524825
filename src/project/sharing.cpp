#include "project/sharing.h"

#include "net/secrets.h"
#include "project/toml_edits.h"
#include "util/text_file.h"

namespace provision {
namespace {

void erase_secrets(const Toml& variables, std::string_view what, TomlEdits& edits,
                   Reporter& reporter) {
  std::vector<const Toml*> secret;
  for (const Toml& item : variables.items) {
    // An address is of use without its login.
    if (const std::string rest = without_logins(item.text); !is_secret(item.name, rest)) {
      if (rest != item.text)
        reporter.warn(fmt::format("the {} sets {} without its login", what, item.name));
      continue;
    }
    secret.push_back(&item);
    reporter.warn(
        fmt::format("{} looks like a secret, so the {} does not set it", item.name, what));
  }
  if (variables.is_inline) {
    if (!secret.empty()) edits.erase_items(secret);
    return;
  }
  for (const Toml* item : secret) edits.erase_field(*item);
}

}  // namespace

std::string manifest_to_share(const Project& project, std::string_view what, Reporter& reporter) {
  TextFile file(project.manifest_bytes, project.manifest.name);
  const Toml root = parse_toml(file.text(), project.manifest.name);
  TomlEdits edits(file.text());
  for (const char* table : {"env", "check"}) erase_secrets(root[table], what, edits, reporter);
  for (const char* tables : {"row", "build"}) {
    for (const Toml& table : root[tables].items) erase_secrets(table["env"], what, edits, reporter);
  }
  file.apply(edits.splices());
  return without_logins(file.text());
}

}  // namespace provision
