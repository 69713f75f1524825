#include "session/index_settings.h"

#include "net/secrets.h"
#include "session/tool_settings.h"
#include "spec/index_address.h"
#include "spec/key_guess.h"
#include "spec/toolkit_parts.h"
#include "spec/torch.h"
#include "util/config.h"
#include "util/environ.h"

namespace provision {
namespace {

std::string index_variable(const std::string& index, const char* part) {
  return variable(index_variable_name(index, part));
}

/// Throws unless it is a URL or a folder.
Url index_address(const std::string& text) {
  return looks_like_url(text) || is_folder(expand_home(text)) ? Url::of_url_or_path(text)
                                                              : Url::of(text);
}

Url with_login(Url url, const std::string& user, const std::string& password) {
  if (!user.empty() || !password.empty())
    url.userinfo =
        fmt::format("{}:{}", user.empty() ? before(url.userinfo, ":") : percent_encode(user),
                    percent_encode(password));
  return url;
}

Url index_url(const std::string& name, std::string address) {
  if (address.empty()) {
    const std::vector<ConfiguredIndex> configured = configured_main_indexes();
    address = configured.empty() ? default_index_url : configured[0].address;
  }
  return with_login(index_address(address), index_variable(name, "USERNAME"),
                    index_variable(name, "PASSWORD"));
}

/// Fills in `${NAME}`, as pip does. A project's file does not get to say where a secret is sent, so
/// one is filled in only where it names the server itself.
std::string with_variables(std::string address) {
  for (size_t at = 0; (at = address.find("${", at)) != std::string::npos; ++at) {
    const std::string name = before(address.substr(at + 2), "}");
    const bool is_in_login = address.find('@', at) < address.find('/', at);
    if (at == 0 || (!is_in_login && !is_secret(name, variable(name))))
      address.replace(at, name.size() + 3, variable(name));
  }
  return has(address, "${") ? redact_urls(address) : address;
}

/// Nothing for what neither pip nor uv could ask, and for PyPI and PyTorch's own index.
std::optional<Url> address_to_ask(const ConfiguredIndex& index) {
  const std::string address = with_variables(index.address);
  if (address.empty() || (!looks_like_url(address) && !path_exists(expand_home(address))))
    return std::nullopt;
  const auto url = looks_like_url(address) ? Url::parse(address) : Url::of_url_or_path(address);
  if (!url || is_pypi(*url) || url->host == Url::of(pytorch_index_url).host ||
      !(url->is_http() || url->is_file()))
    return std::nullopt;
  if (index.name.empty()) return url;
  const std::string start = "UV_INDEX_" + upper(replace_all(normalize_name(index.name), "-", "_"));
  return with_login(*url, variable(start + "_USERNAME"), variable(start + "_PASSWORD"));
}

OtherIndex::Kind kind_of(const ConfiguredIndex& index, const Url& url) {
  if (index.is_links) return OtherIndex::Kind::links;
  const bool is_variant = is_on_pytorch_index(url) && !guess_key(url.path).key.backend.empty();
  return is_variant ? OtherIndex::Kind::like_pytorchs : OtherIndex::Kind::index;
}

std::string free_name_for(const ConfiguredIndex& index, const std::vector<OtherIndex>& others) {
  std::string name =
      is_valid_name(index.name) ? normalize_name(index.name) : name_for_address(index.address);
  while (IndexRef{name}.is_built_in() || find_named(others, name) != nullptr) name += "-extra";
  return name;
}

}  // namespace

std::map<std::string, Lazy<Url>> index_urls(const Settings& settings, const Manifest& manifest) {
  std::map<std::string, std::string> addresses{{IndexRef::pypi_name, ""},
                                               {IndexRef::pytorch_name, pytorch_index_url},
                                               {IndexRef::nvidia_name, nvidia_archives_url}};
  for (const IndexSpec& index : manifest.indexes) {
    if (!index.url.empty()) addresses[index.name] = index.url;
  }

  Strings names;
  for (auto& [name, address] : addresses) {
    names.push_back(name);
    if (!index_variable(name, "URL").empty()) address = index_variable(name, "URL");
  }
  // As it was typed, since the text of a Url has no login.
  const auto checked = [](const std::string& text) {
    index_address(text);
    return text;
  };
  if (!settings.index_url.empty()) addresses[IndexRef::pypi_name] = checked(settings.index_url);
  for (const std::string& pair : settings.indexes) {
    const std::string name = normalize_name(before(pair, "="));
    if (!addresses.contains(name) || after(pair, "=").empty()) {
      throw Error(Code::usage,
                  fmt::format("--index takes NAME=URL, where NAME is one of {}", join(names, ", ")),
                  "declare other indexes in the manifest; a mirror of PyPI can also be given as "
                  "--index-url");
    }
    addresses[name] = checked(after(pair, "="));
  }
  std::map<std::string, Lazy<Url>> urls;
  for (const auto& entry : addresses)
    urls[entry.first] = lazy([entry] { return index_url(entry.first, entry.second); });
  return urls;
}

std::vector<OtherIndex> other_indexes(const Settings& settings, const Project& project,
                                      const Indexes& indexes) {
  const Manifest& manifest = project.manifest;
  std::vector<OtherIndex> others;
  for (const IndexSpec& index : manifest.indexes) {
    if (IndexRef{index.name}.is_built_in()) continue;
    others.push_back(
        {index.name, indexes.url_of({index.name}), manifest.name, true, index.is_extra});
  }
  std::vector<ConfiguredIndex> configured =
      configured_extra_indexes(project.location.folder, settings.env);
  for (const RequirementsFile::Option& option : project.named_indexes)
    configured.push_back({.address = option.value,
                          .place = option.place,
                          .is_links = option.name == "--find-links"});
  // Where uv's main index stands for PyPI, pip's may be another. One that provision is given
  // replaces both.
  const std::string main_index = indexes.url_of(IndexRef::pypi()).str();
  const std::vector<ConfiguredIndex> mains = configured_main_indexes();
  if (!mains.empty() && is_same_index(mains[0].address, main_index)) append(configured, mains);

  for (const ConfiguredIndex& index : configured) {
    const auto url = address_to_ask(index);
    if (!url || is_same_index(url->str(), main_index)) continue;
    const auto is_this = [&](const OtherIndex& other) {
      const IndexSpec* declared = find_named(manifest.indexes, other.name);
      return is_same_index(url->str(), other.url.str()) ||
             (declared != nullptr && is_same_index(url->str(), declared->url));
    };
    auto known = std::ranges::find_if(others, is_this);
    if (known == others.end())
      known = others.insert(known, {free_name_for(index, others),
                                    *url,
                                    index.place,
                                    false,
                                    false,
                                    {},
                                    kind_of(index, *url)});
    if (known->url.userinfo.empty() && known->url.origin() == url->origin())
      known->url.userinfo = url->userinfo;
    known->is_extra = known->is_extra || !index.only_for;
    append(known->names, index.only_for.value_or(Strings{}));
  }
  return others;
}

std::vector<Url> mirrors_of(const Settings& settings, const Project& project) {
  std::vector<Url> mirrors;
  if (project.bundle) mirrors.push_back(project.location.resolve("."));
  for (const std::string& mirror : settings.mirrors) mirrors.push_back(Url::of_url_or_path(mirror));
  return mirrors;
}

}  // namespace provision
