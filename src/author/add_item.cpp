#include "author/add_item.h"

#include "hosting/links.h"
#include "project/requirements_file.h"

namespace provision {
namespace {

/// What an argument of `add` is.
struct Item {
  enum class Kind { listing, requirement, project, source, wheel };
  Kind kind;
  /// The link or path in it.
  std::string address;
};

bool is_named_like_wheel(const std::string& address) {
  return before(before(address, "#"), "?").ends_with(".whl");
}

bool is_named_like_sdist(const std::string& address) {
  const auto url = Url::parse(address);
  return !name_in_address(url ? url->file_name() : address).empty();
}

bool is_project(const fs::path& folder) {
  return is_file(folder / "pyproject.toml") || is_file(folder / "setup.py") ||
         is_file(folder / "setup.cfg");
}

void put_sdist(Session& session, Draft& draft, std::string address, const Scope& scope) {
  const std::string name = name_in_address(address);
  if (!looks_like_url(address)) {
    if (!is_file(expand_home(address)))
      throw Error(Code::usage, fmt::format("{} does not exist", address),
                  "give the path or URL of the source archive");
    session.reporter.warn(
        fmt::format("{} is written with its whole path, which other machines may lack", address));
    address = Url::of_url_or_path(address).str();
  }
  const std::string text = fmt::format("{} @ {}", name, address);
  const auto requirement = Requirement::parse(text);
  if (!requirement)
    throw Error(Code::usage,
                fmt::format("{} does not show its package's name", redact_urls(address)),
                "write it as 'NAME @ URL'");
  draft.put(*requirement, text, scope);
}

bool links_to_wheels(Http& http, const std::string& address) {
  try {
    const auto page = read_web_page(http, {Url::of_url_or_path(address)}, IfAbsent::fail);
    return page && std::ranges::any_of(page->files, [](const IndexFile& file) {
             return file.name.ends_with(".whl");
           });
  } catch (const Error& error) {
    http.reporter().debug(error.what());
    return false;
  }
}

Item classify(const std::string& text, const Credentials& credentials) {
  const auto requirement = looks_like_url(text) ? std::nullopt : Requirement::parse(text);
  const std::string address =
      requirement && !requirement->url.empty() ? requirement->url : trim(text);
  if (is_listing(address, credentials)) return {Item::Kind::listing, address};
  if (is_named_like_wheel(address)) return {Item::Kind::wheel, address};
  if (address == trim(text) && is_named_like_sdist(address)) return {Item::Kind::source, address};
  if (requirement) return {Item::Kind::requirement, address};

  if (const fs::path folder = Editable::parse(text).path; is_folder(folder)) {
    if (is_project(folder)) return {Item::Kind::project, address};
    throw Error(Code::usage, fmt::format("{} is a folder with no Python project", text),
                "give the wheels in it, as in DIR/*.whl");
  }
  if (address.starts_with("git+") || address.ends_with(".tar.gz")) {
    throw Error(Code::usage,
                fmt::format("{} is source code, and needs its package's name", redact_urls(text)),
                "write it as 'NAME @ URL'");
  }
  // A download link need not end in the file's name.
  if (looks_like_url(address) || path_exists(address)) return {Item::Kind::wheel, address};
  throw Error(Code::usage, fmt::format("`{}` is no link, file or requirement", text),
              "give the URL or path of a wheel, a repository, or a requirement such as 'numpy>=2'");
}

void put_with_flags(Pin pin, const AddOptions& options, Draft& draft) {
  if (options.scope.kind == Scope::Kind::row) draft.keep_to_row(pin.name, options.scope.name);
  if (options.scope.kind == Scope::Kind::group) pin.group = options.scope.name;
  pin.optional = options.optional;
  pin.deps = options.deps;
  pin.overrides = options.overrides;
  draft.put(pin);
  draft.share_triton();
}

/// Only its bytes show that a link whose name does not end in ".whl" is a page of links.
std::vector<Pin> pin_wheel_or_page(Session& session, const std::string& address, const Draft& draft,
                                   const AddOptions& options) {
  try {
    return {pin_wheel(session, address, draft.folder(), options.pinning)};
  } catch (const Error& error) {
    if (error.code() != Code::integrity || is_named_like_wheel(address) ||
        !options.pinning.hashes.empty() || !links_to_wheels(session.http, address))
      throw;
  }
  return pin_listing(session, address, draft.original(), draft.location(), options.listing);
}

}  // namespace

std::optional<Requirement> named_package(const std::string& item, const Credentials& credentials) {
  const auto requirement = looks_like_url(item) ? std::nullopt : Requirement::parse(item);
  const bool is_name = requirement && requirement->url.empty() &&
                       classify(item, credentials).kind == Item::Kind::requirement;
  return is_name ? requirement : std::nullopt;
}

bool is_unnamed_source(const std::string& item, const Credentials& credentials) {
  const auto url = looks_like_url(item) ? Url::parse(trim(item)) : std::nullopt;
  if (!url || is_listing(trim(item), credentials) || is_named_like_sdist(trim(item))) return false;
  const std::string file = url->file_name();
  return url->scheme.starts_with("git+") || file.ends_with(".zip") || file.ends_with(".tgz") ||
         has(file, ".tar.");
}

bool is_list_of_packages(const std::string& item) {
  const std::string extension = lower(fs::path(item).extension().string());
  // ruamel.yaml is a package.
  return !has(item, "://") &&
         (extension == ".txt" ||
          (includes(Strings{".in", ".pip", ".yml", ".yaml", ".lock"}, extension) &&
           is_file(expand_home(item))));
}

void add_editable(Draft& draft, const std::string& item, const Scope& scope) {
  const Editable project = Editable::parse(item);
  const fs::path folder = expand_home(project.path);
  if (has(item, "://") || !is_project(folder)) {
    throw Error(
        Code::usage, fmt::format("{} is not a folder with a Python project", redact_urls(item)),
        "give the folder that has the pyproject.toml or setup.py; clone a repository first");
  }
  if (!scope.is_whole()) {
    throw Error(Code::usage,
                fmt::format("an editable project is in every row, and not only in the {}",
                            scope.describe()),
                "add it on its own");
  }
  draft.put_editable(folder, project.extras);
}

void add_item(Session& session, Draft& draft, const std::string& item, const AddOptions& options) {
  const auto [kind, address] = classify(item, session.http.credentials());
  switch (kind) {
    case Item::Kind::listing:
      for (const Pin& pin :
           pin_listing(session, address, draft.original(), draft.location(), options.listing))
        put_with_flags(pin, options, draft);
      break;
    case Item::Kind::wheel:
      for (const Pin& pin : pin_wheel_or_page(session, address, draft, options))
        put_with_flags(pin, options, draft);
      break;
    case Item::Kind::requirement:
      draft.put(Requirement::parse(item).value_or(Requirement{}), trim(item), options.scope);
      break;
    case Item::Kind::source:
      put_sdist(session, draft, address, options.scope);
      break;
    case Item::Kind::project:
      add_editable(draft, item, options.scope);
      break;
  }
}

}  // namespace provision
