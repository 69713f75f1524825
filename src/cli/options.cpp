#include "cli/options.h"

#include "net/secrets.h"
#include "spec/key_scanner.h"

namespace provision {
namespace {

Archives archives_named(const std::string& word) {
  if (word == "keep") return Archives::keep;
  return word == "drop" ? Archives::drop : Archives::automatic;
}

}  // namespace

Strings Arguments::names(const std::string& name) const {
  Strings result;
  for (const std::string& word : words(join(list(name), ","), ", "))
    result.push_back(normalize_name(word));
  return result;
}

unsigned Arguments::number(const std::string& name, unsigned fallback, unsigned least,
                           unsigned most) const {
  if (!flag(name)) return fallback;
  const auto given = to_number(text(name));
  if (!given || *given < least || *given > most)
    throw Error(Code::usage, fmt::format("--{} cannot be `{}`", name, text(name)),
                fmt::format("give a whole number from {} to {}", least, most));
  return static_cast<unsigned>(*given);
}

void Arguments::exclusive(const std::string& first, const std::string& second) const {
  if (flag(first) && flag(second))
    throw Error(Code::usage, fmt::format("--{} and --{} cannot be used together", first, second),
                "give only one; a PROVISION_… variable may be setting the other");
}

Option flag(std::string name, std::string help) {
  return {std::move(name), Option::Kind::flag, "", std::move(help)};
}

Option value(std::string name, std::string value_name, std::string help) {
  return {std::move(name), Option::Kind::value, std::move(value_name), std::move(help)};
}

Option list(std::string name, std::string value_name, std::string help) {
  return {std::move(name), Option::Kind::list, std::move(value_name), std::move(help)};
}

Option with_letter(char letter, Option option) {
  option.letter = letter;
  return option;
}

Option with_variable_if(std::function<bool(const std::string&)> is_meant, Option option) {
  option.takes_variable = std::move(is_meant);
  return option;
}

Option without_variable(Option option) {
  return with_variable_if([](const std::string& /*text*/) { return false; }, std::move(option));
}

std::optional<bool> truth_of(const std::string& text) {
  if (includes(Strings{"1", "true", "yes", "on"}, lower(text))) return true;
  if (includes(Strings{"", "0", "false", "no", "off"}, lower(text))) return false;
  return std::nullopt;
}

fs::path local_path_from(const std::string& text, std::string_view what) {
  if (!looks_like_url(text)) return expand_home(text);
  if (text.starts_with("file:")) return Url::of(text).local_path();
  throw Error(
      Code::usage,
      fmt::format("{} must be on this machine, and {} is an address", what, without_secrets(text)),
      "give a path, and copy the result from there");
}

Options operator+(Options first, const Options& second) {
  append(first, second);
  return first;
}

const Options& global_options() {
  static const Options options{
      flag("json", "Print the result, or the error, as JSON"),
      with_letter('v', flag("verbose", "Log requests and phases")),
      with_letter('q', flag("quiet", "Print only errors and results that were asked for")),
      value("env", "DIR", "The environment; `apply` creates a venv if it is absent"),
      flag("system", "Use the Python on PATH itself, with no venv"),
      flag("active", "Use the active venv or conda environment, whatever it is"),
      value("python", "PYTHON", "A version such as 3.12, or an interpreter's path"),
      list("gpu", "GPU", "Assume this GPU: a model, sm90, gfx942, xpu, or none"),
      value("driver", "VERSION", "Assume this NVIDIA driver"),
      value("host", "FILE", "Assume the host that this output of `probe --json` describes"),
      value("cache-dir", "DIR", "The cache"),
      // `cache prune` has a flag of the same name.
      with_variable_if(
          [](const std::string& text) { return !truth_of(text).has_value(); },
          value("archives", "keep|drop|auto",
                "Whether the cache keeps a wheel's archive once it is unpacked (auto)")),
      value("index-url", "URL", "A mirror of PyPI"),
      list("index", "NAME=URL", "A mirror of a named index, such as pytorch"),
      list("mirror", "URL", "A bundle, served, in a bucket or on disk, to fetch from first"),
      // bootstrap.sh has the same variable, for a checkout or a git URL.
      with_variable_if(
          [](const std::string& text) {
            return has(text, "=") && is_word(before(text, "="), "-_.");
          },
          list("source", "NAME=URL", "A mirror of a source of prebuilt wheels")),
      flag("no-default-sources", "Leave the catalogue of prebuilt wheels out"),
      flag("offline", "Use no network"), flag("no-build", "Build nothing from source"),
      value("connections", "N", "Connections in all (32)"),
      value("connections-per-file", "N", "Connections for one file (8)"),
      value("retries", "N", "Retries of a request that makes no progress (6)"),
      value("timeout", "SECONDS", "Silence after which a connection is dropped (30)"),
      value("python-mirror", "URL", "A mirror of the managed Pythons"),
      value("python-downloads-json", "URL", "Your own list of managed Pythons, in uv's format"),
      flag("no-python-downloads", "Never install a Python")};
  return options;
}

Options common_options_of(const CommandSpec& command) {
  Options options = global_options();
  std::erase_if(options, [&](const Option& option) {
    return find_named(command.options, option.name) != nullptr;
  });
  return options;
}

Settings settings_from(const Arguments& arguments) {
  arguments.exclusive("env", "system");
  const NetworkOptions usual;
  return {.python = arguments.text("python"),
          .gpus = arguments.list("gpu"),
          .driver = arguments.text("driver"),
          .host_file = arguments.text("host"),
          .cache_dir = arguments.flag("cache-dir")
                           ? local_path_from(arguments.text("cache-dir"), "the cache")
                           : Cache::default_root(),
          .index_url = arguments.text("index-url"),
          .indexes = arguments.list("index"),
          .mirrors = arguments.list("mirror"),
          .sources = arguments.list("source"),
          .insecure_registries = arguments.list("insecure-registry"),
          .no_default_sources = arguments.flag("no-default-sources"),
          .network = {arguments.flag("offline"),
                      arguments.number("connections", usual.connections, 1, 256),
                      arguments.number("connections-per-file", usual.connections_per_file, 1, 64),
                      arguments.number("retries", usual.retries, 0, 100),
                      arguments.number("timeout", usual.timeout, 1, 86400)},
          .env = local_path_from(arguments.text("env"), "the environment"),
          .system = arguments.flag("system"),
          .active = arguments.flag("active"),
          .python_mirror = arguments.text("python-mirror"),
          .python_downloads_json = arguments.text("python-downloads-json"),
          .no_python_downloads = arguments.flag("no-python-downloads"),
          .no_build = arguments.flag("no-build"),
          .archives = archives_named(arguments.text("archives")),
          .allowed_pth = arguments.list("allow-pth"),
          .import_timeout = std::chrono::seconds(
              arguments.number("import-timeout", Settings{}.import_timeout.count(), 1, 86400))};
}

Option manifest_argument() {
  return {"manifest", Option::Kind::positional, "MANIFEST", "A path or URL (wheels.toml)"};
}

Option manifest_option() {
  return value("manifest", "MANIFEST", "The manifest (wheels.toml)");
}

Option row_option() {
  return value("row", "ROW", "A row, by its name or by parts of its key");
}

Options scope_options() {
  // PROVISION_ROW and PROVISION_GROUP say what is installed, and must not steer an edit.
  return {without_variable(value("row", "ROW", "Only in this declared row")),
          without_variable(value("group", "NAME", "Only in this group")),
          without_variable(flag("dev", "The same as --group dev"))};
}

Scope scope_from(const Arguments& arguments) {
  arguments.exclusive("group", "dev");
  for (const char* group : {"group", "dev"}) arguments.exclusive("row", group);
  if (arguments.flag("row")) return {Scope::Kind::row, arguments.text("row")};
  if (arguments.flag("dev")) return {Scope::Kind::group, "dev"};
  if (!arguments.flag("group")) return {};
  if (!is_valid_name(arguments.text("group"))) {
    throw Error(Code::usage,
                fmt::format("`{}` is not valid as the name of a group", arguments.text("group")),
                "give one word of letters, digits and dashes");
  }
  return {Scope::Kind::group, normalize_name(arguments.text("group"))};
}

Options group_options() {
  return {list("group", "NAME", "With this group of requirements"),
          without_variable(flag("dev", "The same as --group dev")),
          flag("all-groups", "With every group"), list("no-group", "NAME", "Without this group"),
          flag("no-default-groups", "Without those of `default-groups`")};
}

GroupChoice group_choice_from(const Arguments& arguments) {
  GroupChoice choice{arguments.names("group"), arguments.names("no-group"),
                     !arguments.flag("no-default-groups"), arguments.flag("all-groups")};
  if (arguments.flag("dev")) choice.with.emplace_back("dev");
  return choice;
}

Option allow_pth_option() {
  return without_variable(
      list("allow-pth", "NAME/FILE", "Agree to this new file that runs at every start of Python"));
}

Option no_project_option() {
  return flag("no-project", "Leave the editable projects out, but not their dependencies");
}

Option insecure_registry_option() {
  return list("insecure-registry", "HOST", "Allow plain HTTP to this container registry");
}

Options bytecode_options() {
  return {
      flag("compile-bytecode", "Compile every module, not only those that a first import needs"),
      flag("no-compile-bytecode", "Compile no module")};
}

Bytecode bytecode_from(const Arguments& arguments) {
  arguments.exclusive("compile-bytecode", "no-compile-bytecode");
  if (arguments.flag("no-compile-bytecode")) return Bytecode::none;
  return arguments.flag("compile-bytecode") ? Bytecode::all : Bytecode::needed;
}

Option import_timeout_option() {
  return value("import-timeout", "SECONDS", "Give up on an import that takes longer (120)");
}

Options check_options() {
  return {list("skip-check", "NAME", "Take this package on trust, and do not import it"),
          flag("strict", "Refuse whatever is broken, indirect dependencies too")};
}

CheckPolicy policy_from(const Arguments& arguments) {
  return {.skipped = arguments.names("skip-check"), .strict = arguments.flag("strict")};
}

Options install_options() {
  return Options{allow_pth_option(),
                 value("link-mode", "clone|hardlink|copy",
                       "How files get from the cache; hardlink shares every file (clone)")} +
         check_options();
}

InstallOptions install_options_from(const Arguments& arguments) {
  InstallOptions options{.exact = arguments.flag("exact"),
                         .reinstall = arguments.flag("reinstall"),
                         .check = policy_from(arguments)};
  if (arguments.flag("no-editable")) options.projects = OwnProjects::copied;
  if (arguments.flag("no-project")) options.projects = OwnProjects::left_out;
  if (arguments.text("link-mode") == "hardlink") options.link_mode = LinkMode::hardlink;
  if (arguments.text("link-mode") == "copy") options.link_mode = LinkMode::copy;
  return options;
}

Options lock_options() {
  return {with_variable_if(
              [](const std::string& text) { return text != "0" && text != "false"; },
              list("upgrade", "[NAME]", "Let locked versions move: all, or this package's")),
          exclude_newer_option()};
}

Option exclude_newer_option() {
  return value("exclude-newer", "DATE", "Ignore files newer than this date in UTC, or this age");
}

LockOptions lock_options_from(const Arguments& arguments) {
  LockOptions options{.upgrade = arguments.names("upgrade")};
  options.upgrade_all = std::erase_if(options.upgrade, [](const std::string& name) {
                          return name == "*" || name == "1" || name == "true";
                        }) > 0;
  if (!arguments.flag("exclude-newer")) return options;
  const std::string given = arguments.text("exclude-newer");
  const std::optional<Cutoff> cutoff = Cutoff::parse(given);
  if (!cutoff)
    throw Error(Code::usage, fmt::format("--exclude-newer `{}` is not a date or an age", given),
                fmt::format("write it like {}", Cutoff::examples));
  options.exclude_newer = *cutoff;
  return options;
}

std::optional<Key> key_from(const Arguments& arguments) {
  return arguments.flag("key") ? std::optional(parse_key(arguments.text("key"))) : std::nullopt;
}

StaleRows stale_rows_from(const Arguments& arguments) {
  return arguments.flag("locked") ? StaleRows::refuse : StaleRows::lock;
}

}  // namespace provision
