#include "project/variables.h"

#include <fmt/format.h>

namespace provision {

std::string variable_name_problem(const std::string& name) {
  if (!is_word(name, "_") || is_digit(name[0]))
    return fmt::format("`{}` is not the name of a variable", name);
  const Strings of_activation{"PATH", "path", "PS1", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONHOME"};
  if (includes(of_activation, name) || name.starts_with("_provision_"))
    return fmt::format("{} belongs to the activation itself", name);
  return "";
}

Variables parse_variables(const Toml& table, Fields& fields) {
  Variables variables;
  if (!fields.expect_table(table, "`env`", {})) return variables;
  for (const Toml& item : table.items) {
    if (item.is(Toml::Kind::array)) {
      fields.problem(item, fmt::format("`{}` is in [env], where each value is one text; a field "
                                       "of the manifest belongs above every [table]",
                                       item.name));
      continue;
    }
    if (const std::string problem = variable_name_problem(item.name); !problem.empty())
      fields.problem(item, problem);
    variables[item.name] = item.is(Toml::Kind::integer) ? item.text : fields.text(item);
    if (variables[item.name].find('\0') != std::string::npos)
      fields.problem(item, fmt::format("the value of {} cannot hold a zero byte", item.name));
  }
  return variables;
}

}  // namespace provision
