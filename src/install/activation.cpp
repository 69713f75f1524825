#include "install/activation.h"

#include <fmt/format.h>

#include "install/activation_text.h"
#include "install/layout.h"
#include "util/text.h"

namespace provision {
namespace {

void rewrite_hooks(const Environment& environment, Changes& changes) {
  for (const auto& [path, text] : conda_hooks(environment.prefix, environment.variables)) {
    const auto present = read_if_present(path);
    if (text.empty() && present) changes.removals.push_back(path);
    if (!text.empty() && present != text) changes.additions.push_back(text_file(path, text));
  }
}

/// A script that is not what provision last wrote is the user's, or another tool's.
Strings rewrite_scripts(const Environment& environment, const Activation& before,
                        Changes& changes) {
  const auto old_scripts = activation_scripts(before.prefix, before.variables);
  const auto plain_scripts = activation_scripts(before.prefix);
  const char* reason = before.prefix == environment.prefix ? "to set its variables"
                                                           : "since the environment has moved";
  Strings warnings;
  for (const auto& [path, text] : activation_scripts(environment.prefix, environment.variables)) {
    const std::string present = read_if_present(path).value_or("");
    if (present == text) continue;
    const fs::path old_path = before.prefix / "bin" / path.filename();
    if (!present.empty() && present != old_scripts.at(old_path) &&
        present != plain_scripts.at(old_path)) {
      changes.additions.push_back(displaced_copy(environment, path));
      warnings.push_back(fmt::format("{} is written anew, {}; the old one is kept as {}",
                                     path.string(), reason, changes.additions.back().target));
    }
    changes.additions.push_back(text_file(path, text));
  }
  return warnings;
}

}  // namespace

Strings change_activation(const Environment& environment, const Activation& before,
                          Changes& changes) {
  const bool has_variables = !environment.variables.empty() || !before.variables.empty();
  if (environment.kind == Environment::Kind::conda && has_variables)
    rewrite_hooks(environment, changes);
  if (environment.kind == Environment::Kind::venv &&
      (has_variables || before.prefix != environment.prefix))
    return rewrite_scripts(environment, before, changes);
  return {};
}

Strings activation_files(const Environment& environment) {
  Strings paths;
  for (const auto& [path, text] : activation_scripts(environment.prefix)) paths.push_back(path);
  for (const auto& [path, text] : conda_hooks(environment.prefix, {})) paths.push_back(path);
  return paths;
}

}  // namespace provision
