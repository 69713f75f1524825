#include "project/pin_parser.h"

#include <map>

#include "spec/key_guess.h"
#include "spec/key_scanner.h"
#include "spec/name.h"
#include "spec/url.h"
#include "util/error.h"
#include "util/hash.h"

namespace provision {
namespace {

constexpr size_t most_pins = 20'000;

std::string parse_address(const Toml& value, Fields& fields) {
  const std::string text = trim(fields.text(value));
  const auto url = Url::parse(text);
  if (value.is(Toml::Kind::string) &&
      (!url || !(url->is_served() || url->is_file() || url->scheme == "hf"))) {
    fields.problem(
        value,
        "this must be an https, http or s3 URL with a valid host and port; for a local file "
        "use `path`");
    return "";
  }
  return text;
}

void read_origin(const Toml& table, Pin& pin, Fields& fields) {
  const std::string url = parse_address(table["url"], fields);
  const std::string path = fields.text(table["path"]);
  if (!path.empty()) pin.origin = Origin::at_path(path);
  if (!url.empty()) pin.origin = Origin::at_url(url);
  pin.version = trim(fields.text(table["version"]));
  if (pin.version.starts_with("==")) pin.version = trim(pin.version.substr(2));
  if (!pin.version.empty() && !Version::parse(pin.version))
    fields.problem(table["version"],
                   "`version` must be one exact version; put ranges in `requires`");
  if (looks_like_url(path)) fields.problem(table["path"], "`path` holds a URL; use `url`");
  const int stated = (table["url"] ? 1 : 0) + (table["path"] ? 1 : 0) + (table["version"] ? 1 : 0);
  const bool blank = std::ranges::any_of(Strings{"path", "version"}, [&](const std::string& name) {
    return table[name].is(Toml::Kind::string) && trim(table[name].text).empty();
  });
  if (stated != 1 || blank)
    fields.problem(table,
                   fmt::format("{} needs exactly one of `url`, `path` and `version`", pin.name));

  pin.sha256 = fields.sha256(table["sha256"]);
  const std::string fragment = url.empty() ? "" : Url::of(url).fragment_value("sha256");
  if (!fragment.empty() && normalize_sha256(fragment).empty()) {
    fields.problem(table["url"], "the #sha256= of this URL must be 64 hex digits");
  } else if (!fragment.empty() && !pin.sha256.empty() && normalize_sha256(fragment) != pin.sha256) {
    fields.problem(table["sha256"],
                   "`sha256` differs from the #sha256= of the URL; keep the right one");
  } else if (!fragment.empty()) {
    pin.sha256 = normalize_sha256(fragment);
  } else if (!table["sha256"]) {
    fields.problem(table,
                   fmt::format("{} has no `sha256`; `provision add URL` computes it", pin.name));
  }
}

void read_key(const Toml& table, Pin& pin, Fields& fields) {
  const std::string address = pin.origin.address();
  const KeyGuess guess = address.empty() ? KeyGuess{key_of_torch(pin.version)} : guess_key(address);
  const bool is_torch = pin.name == "torch";
  if (table["key"]) {
    pin.key = parse_key_field(table["key"], fields);
    if (is_torch) pin.key.fill_from({.torch = guess.key.torch, .backend = guess.key.backend});
  } else {
    pin.key = address.empty() && !is_torch ? guess_key(after(pin.version, "+")).key : guess.key;
    if (!guess.ambiguous_torch.empty()) {
      fields.problem(table,
                     fmt::format("the address of {} may mean torch {}; add a `key` that says which",
                                 pin.name, join(guess.ambiguous_torch, " or ")));
    }
  }
  if (is_torch && !guess.key.torch.empty() && refines(guess.key.torch, pin.key.torch))
    pin.key.torch = guess.key.torch;
  const Toml& source = table[pin.origin.is_url() ? "url" : "path"];
  if (!guess.wheel) {
    if (!address.empty() && (pin.file_name().ends_with(".tar.gz") || pin.origin.is_path())) {
      fields.problem(
          source,
          fmt::format(
              "`{}` is not the name of a wheel; source packages go in `requires` or [build.{}]",
              pin.file_name(), pin.name));
    }
    return;
  }
  const Tags& tags = guess.wheel->tags;
  if (!tags.foreign_system().empty())
    fields.problem(source,
                   fmt::format("this is a wheel for {}; pin the Linux one", tags.foreign_system()));
  if (!pin.key.python.empty() && !tags.exact_python().empty() &&
      !tags.allows_python(pin.key.python)) {
    fields.problem(
        table["key"],
        fmt::format("the key says Python {}, and the wheel is tagged {}; correct one of them",
                    pin.key.python.str(), tags.str()));
  }
  if (!pin.key.platform.empty() && !tags.machine().empty() && pin.key.platform != tags.machine()) {
    fields.problem(table["key"],
                   fmt::format("the key says {}, and the wheel is for {}; correct one of them",
                               pin.key.platform, tags.machine()));
  }
  pin.apply_tags();
}

std::optional<Pin> parse_pin(const std::string& name, const Toml& table, Fields& fields) {
  if (table.is(Toml::Kind::string)) {
    fields.problem(table, fmt::format("write a pin as {} = {{ url = \"…\", sha256 = \"…\" }}; an "
                                      "ordinary package goes in `requires`",
                                      name));
    return std::nullopt;
  }
  const size_t earlier = fields.count();
  const Strings known{"url",      "path", "version",  "sha256",   "key",    "mirrors",
                      "optional", "deps", "override", "contains", "source", "group"};
  if (!fields.expect_table(table, fmt::format("the pin of {}", name), known, top_level_fields()))
    return std::nullopt;
  Pin pin{.name = name, .line = table.line};
  read_origin(table, pin, fields);
  read_key(table, pin, fields);
  for (const Toml* mirror : fields.list(table["mirrors"]))
    pin.mirrors.push_back(parse_address(*mirror, fields));
  pin.source = normalize_name(trim(fields.text(table["source"])));
  pin.group = normalize_name(trim(fields.text(table["group"])));
  if (table["group"].is(Toml::Kind::string) && !is_valid_name(pin.group))
    fields.problem(table["group"], "`group` must be the name of one group");
  pin.optional = fields.flag(table["optional"], false);
  pin.deps = fields.flag(table["deps"], true);
  pin.overrides = fields.flag(table["override"], false);
  pin.contains = parse_fingerprint(table["contains"], fields);
  return fields.count() == earlier ? std::optional(pin) : std::nullopt;
}

}  // namespace

const Strings& top_level_fields() {
  static const Strings names{"requires",
                             "format",
                             "requires-files",
                             "editable",
                             "python",
                             "platforms",
                             "glibc",
                             "torch",
                             "wheels",
                             "row",
                             "index",
                             "build",
                             "check",
                             "overrides",
                             "constraints",
                             "without",
                             "groups",
                             "source",
                             "env",
                             "versions-from",
                             "nvcc",
                             "kernels",
                             "image",
                             "default-groups",
                             "exclude-newer",
                             "exclude-newer-package",
                             "allow-pth"};
  return names;
}

Key parse_key_field(const Toml& value, Fields& fields) {
  try {
    const std::string text = fields.text(value);
    return value.is(Toml::Kind::string) ? parse_key(text) : Key{};
  } catch (const Error& error) {
    fields.problem(value, fmt::format("{} ({})", error.what(), error.hint()));
    return {};
  }
}

Requirements parse_requirements(const Toml& list, Fields& fields) {
  Requirements requirements;
  for (const Toml* item : fields.list(list)) {
    const auto requirement = Requirement::parse(item->text);
    if (!requirement) {
      const bool address = looks_like_url(item->text);
      fields.problem(
          *item, fmt::format("`{}` is not a requirement; write it like {}", redact_urls(item->text),
                             address ? "`name @ URL`" : "`numpy>=2`"));
    } else if (!requirement->url.empty() && !Url::parse(requirement->url)) {
      fields.problem(*item, fmt::format("the address of {} is not a URL; a local project goes in "
                                        "`editable`, and a local wheel in [wheels]",
                                        requirement->name));
    } else {
      requirements.push_back(*requirement);
    }
  }
  return requirements;
}

std::optional<Fingerprint> parse_fingerprint(const Toml& value, Fields& fields) {
  if (!fields.expect_table(value, "`contains`", {"file", "text"})) return std::nullopt;
  const Fingerprint fingerprint{fields.text(value["file"]), fields.text(value["text"])};
  if (fingerprint.file.empty() || fingerprint.text.empty())
    fields.problem(value, "`contains` needs both `file` and `text`");
  return fingerprint;
}

std::vector<Pin> parse_pins(const Toml& wheels, Fields& fields) {
  std::vector<Pin> pins;
  if (!fields.expect_table(wheels, "`wheels`", {})) return pins;
  std::map<std::tuple<std::string, Key, PythonVersion>, size_t> seen;
  for (const Toml& package : wheels.items) {
    if (includes(top_level_fields(), package.name) && package.name != "torch" &&
        !package.strings().empty()) {
      fields.problem(
          package,
          fmt::format("`{}` belongs at the top of the file, above every [table]", package.name));
      continue;
    }
    if (!is_valid_name(package.name)) {
      fields.problem(package, fmt::format("`{}` is not a package name", package.name));
      continue;
    }
    const bool several = package.is(Toml::Kind::array);
    if (several && package.items.empty())
      fields.problem(package, fmt::format("{} has no builds", package.name));
    for (size_t i = 0; i < (several ? package.items.size() : 1); ++i) {
      auto pin =
          parse_pin(normalize_name(package.name), several ? package.items[i] : package, fields);
      if (!pin) continue;
      const auto [first, fresh] =
          seen.try_emplace({pin->name, pin->key, pin->tags.abi3_python()}, pin->line);
      if (!fresh) {
        fields.problem(
            pin->line,
            fmt::format(
                "no row can tell this build of {} from the one on line {}: both have the key `{}`; "
                "give them different keys, or remove one",
                pin->name, first->second, pin->key.str()));
      }
      pins.push_back(std::move(*pin));
      if (pins.size() > most_pins) {
        fields.problem(package, fmt::format("there are more than the limit of {} pins", most_pins));
        return pins;
      }
    }
  }
  return pins;
}

}  // namespace provision
