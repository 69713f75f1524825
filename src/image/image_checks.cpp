#include "image/image_checks.h"

#include "net/secrets.h"

namespace provision {
namespace {

/// The fields of the line of /etc/passwd or /etc/group that has this name or number.
Strings account_in(const std::string& file, const std::string& name, const ImageSpec& spec,
                   const Root& root) {
  for (const std::string& line : lines(read_if_present(root.outside(file)).value_or(""))) {
    Strings fields = split(line, ':');
    if (fields.size() >= 4 && (fields[0] == name || fields[2] == name)) return fields;
  }
  if (all_digits(name)) return {"", "", name, "0"};
  const auto may_bring_it = [&](const auto& copy) {
    return is_within(file, absolute_path(copy.second).native());
  };
  if (std::ranges::any_of(spec.copies, may_bring_it)) return {"", "", "0", "0"};
  throw Error(Code::usage,
              fmt::format("`user` names {}, which {} of the base image does not have", name, file),
              "give numbers, such as \"1000:1000\", which need no entry there");
}

uint32_t id_in(const std::string& field) {
  return static_cast<uint32_t>(to_number(field).value_or(0));
}

}  // namespace

Error unlike_the_base(const std::string& path, std::string_view what) {
  return {Code::usage, fmt::format("the base image has {} at {}, which would be lost", what, path),
          "correct `copy` or `workdir` under [image]"};
}

void require_agreement(const std::vector<Layer>& layers, const Root& base) {
  Strings folders;
  for (const Layer& layer : layers) append(folders, layer.folders());
  sort_unique(folders);
  for (const std::string& folder : folders) {
    if (is_file(base.outside(folder))) throw unlike_the_base(folder, "a file");
    for (const Layer& layer : layers) {
      if (layer.has_file(folder)) throw file_and_folder(folder);
    }
  }
}

OddFolders with_workdir(OddFolders folders, const ImageSpec& spec, const ImageSystem& system) {
  if (spec.user.empty()) return folders;
  const Strings user = account_in("/etc/passwd", before(spec.user, ":"), spec, system.root);
  const std::string group =
      has(spec.user, ":") ? account_in("/etc/group", after(spec.user, ":"), spec, system.root)[2]
                          : user[3];
  if (!spec.workdir.empty() && !path_exists(system.root.outside(spec.workdir)))
    folders[system.resolved(spec.workdir)] = {TarEntry::Kind::folder, 0755, id_in(user[2]),
                                              id_in(group)};
  return folders;
}

void warn_of_missing_program(const Json& settings, const std::vector<Layer>& layers,
                             const ImageSystem& system, Reporter& reporter) {
  Strings command = strings_of(settings, "Entrypoint");
  append(command, strings_of(settings, "Cmd"));
  if (command.empty()) return;
  const std::string& program = command[0];
  Strings folders{"/" + text_of(settings, "WorkingDir")};
  for (const std::string& entry : strings_of(settings, "Env")) {
    if (entry.starts_with("PATH=") && !has(program, "/")) folders = words(after(entry, "="), ":");
  }
  for (const fs::path folder : folders) {
    const fs::path path = system.resolved(folder / program);
    const auto has_it = [&](const Layer& layer) { return layer.has_file(path); };
    if (is_file(system.root.outside(path)) || std::ranges::any_of(layers, has_it)) return;
  }
  reporter.warn(
      fmt::format("a container starts `{}`, which the image does not have; correct `cmd` or "
                  "`entrypoint` under [image]",
                  program));
}

void require_no_secret_in(const ImageSpec& spec) {
  Strings command = spec.entrypoint.value_or(Strings{});
  append(command, spec.cmd.value_or(Strings{}));
  // What a shell fills in is not there yet.
  Strings stated = words(join(command, " "));
  std::ranges::replace_if(
      stated, [](const std::string& word) { return has(word, "$"); }, "-");
  if (is_secret("", join(stated, " ")))
    throw Error(Code::usage,
                "`cmd` or `entrypoint` under [image] seems to hold a password or a token",
                "have the program read it from a variable that is set when the container starts");
}

std::string describe_withheld(const std::string& name) {
  return fmt::format(
      "{} may hold a login, so the image does not get it; to take it, name it in `copy`", name);
}

}  // namespace provision
