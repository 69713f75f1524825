#include "session/index_settings.h"

#include "spec/torch.h"
#include "util/config.h"
#include "util/environ.h"
#include "util/ini.h"
#include "util/text_file.h"
#include "util/toml.h"

namespace provision {
namespace {

/// A file in a folder that is closed to this user, such as another's home, is not this user's
/// setting. One that is there and cannot be read is an error, since it may name a private index.
std::string read_settings(const fs::path& path) {
  if (!is_allowed(path, Use::see) || is_folder(path)) return "";
  return decode_text(read_file(path), path.string());
}

std::string index_in_uv_file(const fs::path& path) {
  const Toml settings = parse_toml(read_settings(path), path.string());
  for (const Toml& index : settings["index"].items) {
    if (index["default"].is_true()) return index["url"].text;
  }
  return settings["index-url"] ? settings["index-url"].text : settings["pip"]["index-url"].text;
}

std::string value_in_pip_file(const fs::path& path, std::string_view key) {
  std::string value;
  for (const IniEntry& entry : parse_ini(read_settings(path))) {
    const bool applies = entry.section == "install" || (entry.section == "global" && value.empty());
    if (applies && replace_all(entry.key, "_", "-") == key) value = trim(entry.value);
  }
  return value;
}

/// The most important first.
std::vector<fs::path> uv_files() {
  if (!variable("UV_NO_CONFIG").empty()) return {};
  return {variable("UV_CONFIG_FILE"), xdg_folder("XDG_CONFIG_HOME", ".config") / "uv/uv.toml",
          "/etc/uv/uv.toml"};
}

std::vector<fs::path> pip_files() {
  if (variable("PIP_CONFIG_FILE") == "/dev/null") return {};
  return {variable("PIP_CONFIG_FILE"), xdg_folder("XDG_CONFIG_HOME", ".config") / "pip/pip.conf",
          home_folder() / ".pip/pip.conf", "/etc/pip.conf", "/etc/xdg/pip/pip.conf"};
}

/// The mirror of PyPI that uv's or pip's variables and files name, or else the built-in address.
std::string configured_pypi_url() {
  std::string url = first_variable({"UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"});
  if (has(before(url, "://"), "=")) url = after(url, "=");
  for (const fs::path& path : uv_files()) {
    if (url.empty()) url = index_in_uv_file(path);
  }
  for (const fs::path& path : pip_files()) {
    if (url.empty()) url = value_in_pip_file(path, "index-url");
  }
  return url.empty() ? default_index_url : url;
}

std::string index_variable(const std::string& index, const char* part) {
  return variable(index_variable_name(index, part));
}

/// Throws unless it is a URL or a folder.
Url index_address(const std::string& text) {
  return looks_like_url(text) || is_folder(expand_home(text)) ? Url::of_url_or_path(text)
                                                              : Url::of(text);
}

Url index_url(const std::string& name, const std::string& address) {
  Url url = index_address(address.empty() ? configured_pypi_url() : address);
  const std::string user = index_variable(name, "USERNAME");
  const std::string password = index_variable(name, "PASSWORD");
  if (!user.empty() || !password.empty())
    url.userinfo =
        fmt::format("{}:{}", user.empty() ? before(url.userinfo, ":") : percent_encode(user),
                    percent_encode(password));
  return url;
}

}  // namespace

std::map<std::string, Lazy<Url>> index_urls(const Settings& settings, const Manifest& manifest) {
  std::map<std::string, std::string> addresses{{IndexRef::pypi_name, ""},
                                               {IndexRef::pytorch_name, pytorch_index_url}};
  for (const IndexSpec& index : manifest.indexes) {
    if (!index.url.empty()) addresses[index.name] = index.url;
  }

  Strings names;
  for (auto& [name, address] : addresses) {
    names.push_back(name);
    if (!index_variable(name, "URL").empty()) address = index_variable(name, "URL");
  }
  if (!settings.index_url.empty())
    addresses[IndexRef::pypi_name] = index_address(settings.index_url).str();
  for (const std::string& pair : settings.indexes) {
    const std::string name = normalize_name(before(pair, "="));
    if (!addresses.contains(name) || after(pair, "=").empty()) {
      throw Error(Code::usage,
                  fmt::format("--index takes NAME=URL, where NAME is one of {}", join(names, ", ")),
                  "declare other indexes in the manifest; a mirror of PyPI can also be given as "
                  "--index-url");
    }
    addresses[name] = index_address(after(pair, "=")).str();
  }
  std::map<std::string, Lazy<Url>> urls;
  for (const auto& entry : addresses)
    urls[entry.first] = lazy([entry] { return index_url(entry.first, entry.second); });
  return urls;
}

void warn_of_extra_indexes(const Manifest& manifest, Reporter& reporter) {
  // By the place that names them.
  std::map<std::string, std::string> extras;
  for (const char* name : {"PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_INDEX"})
    extras[name] = variable(name);
  for (const fs::path& path : pip_files()) {
    try {
      extras[path] = value_in_pip_file(path, "extra-index-url");
    } catch (const Error& error) {
      reporter.warn(fmt::format("{}; any extra-index-url in it is ignored", error.what()));
    }
  }

  const auto plain = [](const std::string& address) {
    const auto url = Url::parse(address);
    return url ? (*url / "").shown() : address;
  };
  Strings declared;
  for (const IndexSpec& index : manifest.indexes) declared.push_back(plain(index.url));
  for (const auto& [place, addresses] : extras) {
    for (const std::string& address : words(addresses)) {
      if (includes(declared, plain(address))) continue;
      reporter.warn(fmt::format(
          "the extra-index-url {} of {} is ignored, so a name that it has too comes from the "
          "default index; to use it, add [index.NAME] with its `url` and `packages` to {}",
          redact_urls(plain(address)), place, manifest.name));
    }
  }
}

std::vector<Url> mirrors_of(const Settings& settings, const Project& project) {
  std::vector<Url> mirrors;
  if (project.bundle) mirrors.push_back(project.location.resolve("."));
  for (const std::string& mirror : settings.mirrors) mirrors.push_back(Url::of_url_or_path(mirror));
  return mirrors;
}

}  // namespace provision
