#include "install/activation_text.h"

#include <fmt/format.h>

#include "embedded/activate.sh.h"
#include "util/text.h"

namespace provision {
namespace {

/// Those that `deactivate` has to put back.
Strings changed_by(const Variables& variables) {
  Strings names;
  for (const auto& [name, value] : variables) {
    if (name == library_folders_variable) {
      add_unique(names, "LD_LIBRARY_PATH");
    } else {
      add_unique(names, name == toolkit_variable ? "CUDA_HOME" : name);
    }
  }
  return names;
}

/// Always in quotes: zsh expands a word that starts with `=`.
std::string quoted_for_sh(const std::string& text) {
  return fmt::format("'{}'", replace_all(text, "'", "'\"'\"'"));
}

std::string quoted_for_fish(const std::string& text) {
  return fmt::format("'{}'", replace_all(replace_all(text, "\\", "\\\\"), "'", "\\'"));
}

std::string setting_in_sh(const fs::path& prefix, const Variables& variables) {
  std::string text;
  for (const std::string& name : changed_by(variables)) {
    text += fmt::format("_provision_had_{0}=${{{0}+1}} _provision_old_{0}=${{{0}-}}\n", name);
    if (variables.contains(name))
      text += fmt::format("export {}={}\n", name, quoted_for_sh(variables.at(name)));
  }
  if (const Strings folders = library_folders_in(prefix, variables); !folders.empty())
    text += fmt::format("export LD_LIBRARY_PATH=\"${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}\"{}\n",
                        quoted_for_sh(join(folders, ":")));
  if (const fs::path home = offered_toolkit_in(prefix, variables); !home.empty()) {
    text += fmt::format(
        "case $(\"${{CUDA_HOME:-${{CUDA_PATH:-/dev/null}}}}/bin/nvcc\" --version 2>/dev/null || :) "
        "in\n"
        "  *'release {}.'*) ;;\n"
        "  *) export CUDA_HOME={}; _provision_nvcc=$CUDA_HOME/bin:; PATH=$_provision_nvcc$PATH ;;\n"
        "esac\n",
        cuda_major_of_toolkit(home), quoted_for_sh(home));
  }
  return text;
}

std::string restoring_in_sh(const Variables& variables) {
  std::string text;
  for (const std::string& name : changed_by(variables)) {
    text += fmt::format(
        "  if [ -n \"${{_provision_had_{0}-}}\" ]; then {0}=$_provision_old_{0}; else unset {0}; "
        "fi\n  unset _provision_had_{0} _provision_old_{0}\n",
        name);
  }
  // conda takes only its own folders off PATH.
  if (variables.contains(toolkit_variable)) {
    text +=
        "  case ${_provision_nvcc:+$PATH} in *\"${_provision_nvcc:-:}\"*)\n"
        "    PATH=${PATH%%\"$_provision_nvcc\"*}${PATH#*\"$_provision_nvcc\"} ;;\n"
        "  esac\n"
        "  unset _provision_nvcc\n";
  }
  return text;
}

std::string setting_in_fish(const fs::path& prefix, const Variables& variables) {
  std::string text;
  for (const std::string& name : changed_by(variables)) {
    text += fmt::format("set -q {0}; and set -g _provision_old_{0} ${0}\n", name);
    if (variables.contains(name))
      text += fmt::format("set -gx {} {}\n", name, quoted_for_fish(variables.at(name)));
  }
  // An empty entry would mean the current folder, and `set` passes on the status before it.
  if (const Strings folders = library_folders_in(prefix, variables); !folders.empty())
    text +=
        fmt::format("set -gx LD_LIBRARY_PATH (string match -v -- '' $LD_LIBRARY_PATH) {}\ntrue\n",
                    join(each_of(folders, quoted_for_fish), " "));
  if (const fs::path home = offered_toolkit_in(prefix, variables); !home.empty()) {
    text += fmt::format(
        "set -l named (string match -v -- '' $CUDA_HOME $CUDA_PATH /dev/null)[1]/bin/nvcc\n"
        "if not test -x $named; or not $named --version | string match -q '*release {}.*'\n"
        "  set -gx CUDA_HOME {}\n"
        "  set -g _provision_nvcc $CUDA_HOME/bin\n"
        "  set -gx PATH $_provision_nvcc $PATH\n"
        "end\n"
        "true\n",
        cuda_major_of_toolkit(home), quoted_for_fish(home));
  }
  return text;
}

std::string restoring_in_fish(const Variables& variables) {
  std::string text;
  for (const std::string& name : changed_by(variables)) {
    text += fmt::format(
        "  if set -q _provision_old_{0}\n"
        "    set -gx {0} $_provision_old_{0}\n"
        "    set -e _provision_old_{0}\n"
        "  else\n"
        "    set -e {0}\n"
        "  end\n",
        name);
  }
  if (variables.contains(toolkit_variable)) {
    text +=
        "  if set -l place (contains -i -- \"$_provision_nvcc\" $PATH)\n"
        "    set -e PATH[$place]\n"
        "  end\n"
        "  set -e _provision_nvcc; or true\n";
  }
  return text;
}

/// Without variables the script has none, and so stays the text by which it is known as our own.
std::string deactivate_in_fish(const Variables& variables) {
  if (variables.empty()) return "";
  return fmt::format(
      "functions -q deactivate; and deactivate\n"
      "set -g _provision_path $PATH\n"
      "function deactivate\n"
      "{}"
      "  set -gx PATH $_provision_path\n"
      "  set -e VIRTUAL_ENV _provision_path\n"
      "  functions -e deactivate\n"
      "end\n",
      restoring_in_fish(variables));
}

}  // namespace

Strings library_folders_in(const fs::path& prefix, const Variables& variables) {
  const auto found = variables.find(library_folders_variable);
  if (found == variables.end()) return {};
  return each_of(words(found->second, ":"), [&](const std::string& folder) {
    return (prefix / folder).lexically_normal().string();
  });
}

fs::path toolkit_home_in(const fs::path& prefix, const Variables& variables) {
  const auto found = variables.find(toolkit_variable);
  return found == variables.end() ? fs::path() : (prefix / found->second).lexically_normal();
}

fs::path offered_toolkit_in(const fs::path& prefix, const Variables& variables) {
  const bool is_stated = variables.contains("CUDA_HOME") || variables.contains("CUDA_PATH");
  return is_stated ? fs::path() : toolkit_home_in(prefix, variables);
}

std::string cuda_major_of_toolkit(const fs::path& home) {
  return std::to_string(to_number(after(home.filename().native(), "cu")).value_or(0));
}

std::map<fs::path, std::string> activation_scripts(const fs::path& prefix,
                                                   const Variables& variables) {
  std::string name = prefix.filename();
  std::erase_if(name, [](char c) { return !is_alnum(c) && c != '.' && c != '-' && c != '_'; });
  const std::string quoted = shell_quote(prefix.string());
  std::string sh =
      replace_all(replace_all(embedded::activate_sh, "__NAME__", name), "__PREFIX__", quoted);
  const std::string_view function = "deactivate() {\n";
  sh.insert(sh.find(function) + function.size(), restoring_in_sh(variables));
  const std::string fish =
      fmt::format("set -gx VIRTUAL_ENV {}\nset -gx PATH $VIRTUAL_ENV/bin $PATH\n",
                  // In fish, a backslash escapes even between single quotes.
                  replace_all(quoted, "\\", "\\\\"));
  return {{prefix / "bin/activate", sh + setting_in_sh(prefix, variables)},
          {prefix / "bin/activate.fish",
           deactivate_in_fish(variables) + fish + setting_in_fish(prefix, variables)}};
}

std::map<fs::path, std::string> conda_hooks(const fs::path& prefix, const Variables& variables) {
  const fs::path folder = prefix / "etc/conda";
  return {{folder / "activate.d/provision.sh", setting_in_sh(prefix, variables)},
          {folder / "activate.d/provision.fish", setting_in_fish(prefix, variables)},
          {folder / "deactivate.d/provision.sh", restoring_in_sh(variables)},
          {folder / "deactivate.d/provision.fish", restoring_in_fish(variables)}};
}

}  // namespace provision
