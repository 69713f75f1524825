#include "importing/collector.h"

#include "project/variables.h"
#include "spec/index_address.h"
#include "spec/key_guess.h"
#include "spec/key_scanner.h"
#include "spec/packages.h"
#include "spec/torch.h"

namespace provision {
namespace {

constexpr unsigned oldest_python_minor = 7;
/// Markers are tried on the Pythons up to this one.
constexpr unsigned last_tried_minor = 16;

/// Such a marker cannot be tried on a few typical hosts.
bool is_about_one_host(const std::string& marker) {
  return has(marker, "python_full_version") || has(marker, "implementation_version") ||
         has(marker, "platform_release") || has(marker, "platform_version");
}

/// For how many of the Pythons that are tried.
unsigned times_it_holds(const std::string& marker, const std::string& platform) {
  unsigned count = 0;
  for (unsigned minor = oldest_python_minor; minor <= last_tried_minor; ++minor)
    count += evaluate_marker(marker, marker_values({3, minor}, platform)).value_or(false) ? 1 : 0;
  return count;
}

/// A series is allowed if any of its releases is.
PythonVersions pythons_within(const std::string& text) {
  const auto specifier = Specifier::parse(text);
  if (!specifier) return {PythonVersion::of(text)};
  if (const auto exact = specifier->exact()) return {PythonVersion::of(exact->str())};
  constexpr unsigned most_patches = 30;
  PythonVersions allowed;
  for (unsigned minor = oldest_python_minor; minor <= newest_python_minor; ++minor) {
    for (unsigned patch = 0; patch < most_patches; ++patch) {
      if (specifier->allows(Version::of(fmt::format("3.{}.{}", minor, patch))))
        add_unique(allowed, PythonVersion(3, minor));
    }
  }
  return allowed;
}

std::string git_address(const Toml& table) {
  const std::string& repository = table["git"].text;
  const std::string revision = table["rev"].text + table["tag"].text + table["branch"].text;
  return fmt::format("{}{}{}{}", repository.starts_with("git+") ? "" : "git+", repository,
                     revision.empty() ? "" : "@", revision);
}

}  // namespace

Strings platforms_of(const std::string& marker) {
  Strings platforms{"x86_64", "aarch64"};
  if (marker.empty() || is_about_one_host(marker)) return platforms;
  std::erase_if(platforms,
                [&](const std::string& each) { return times_it_holds(marker, each) == 0; });
  return platforms;
}

bool always_holds(const std::string& marker) {
  constexpr unsigned all = last_tried_minor - oldest_python_minor + 1;
  return marker.empty() || (!is_about_one_host(marker) && times_it_holds(marker, "x86_64") == all &&
                            times_it_holds(marker, "aarch64") == all);
}

Section& Collector::section(const std::string& name, const std::string& line) {
  const std::string normal = normalize_name(name);
  if (Section* found = find_named(sections_.named, normal)) return *found;
  if (!is_valid_name(name)) {
    throw Error(Code::usage, fmt::format("{}: `{}` is not valid as a name", line, name),
                "use letters, digits and dashes");
  }
  return sections_.named.emplace_back(Section{.name = normal, .line = line});
}

std::string Collector::beside(const std::string& relative) const {
  return (path_.parent_path() / relative).lexically_normal();
}

void Collector::skip(const std::string& line, const std::string& what, const std::string& why) {
  const std::string text = redact_urls(fmt::format("{}: {}: {}", line, what, why));
  if (reported_.insert(text).second) result_.skipped.push_back(text);
}

void Collector::note(const std::string& line, const std::string& what, const std::string& change) {
  const std::string text = redact_urls(fmt::format("{}: {}: {}", line, what, change));
  if (reported_.insert(text).second) result_.notes.push_back(text);
}

std::optional<Requirement> Collector::requirement_in(const Toml& value) {
  auto requirement = value.is(Toml::Kind::string) ? Requirement::parse(value.text) : std::nullopt;
  if (!requirement)
    skip(line_of(value), fmt::format("`{}`", value.text), "it is not a requirement");
  return requirement;
}

void Collector::add(Requirement requirement, const Strings& hashes, const std::string& line,
                    Section& section) {
  if (platforms_of(requirement.marker).empty()) {
    skip(line, requirement.str(), "it is not for Linux with Python 3.7 or later");
    return;
  }
  if (always_holds(requirement.marker)) requirement.marker.clear();
  if (!requirement.url.empty()) {
    add_address(std::move(requirement), hashes, line, section);
    return;
  }
  const auto exact = requirement.specifier.exact();
  const bool goes_with_torch = requirement.name == "torch" || follows_torch(requirement.name);
  const Backend variant =
      exact && !exact->local.empty() ? key_of_torch(exact->str()).backend : Backend{};
  if (exact && goes_with_torch && !variant.empty() && requirement.marker.empty()) {
    // It decides, whatever indexes the file names. The row then chooses the variant.
    section.named_variant = variant;
    requirement.specifier =
        Specifier::parse("==" + exact->without_local().str()).value_or(Specifier{});
  }
  section.entries.push_back({std::move(requirement), line});
}

void Collector::add_address(Requirement requirement, const Strings& hashes, const std::string& line,
                            Section& section) {
  const auto url = Url::parse(requirement.url);
  std::string path = url ? "" : requirement.url;
  if (url && url->is_file()) path = url->local_path();
  const auto wheel = WheelName::parse(url ? url->file_name() : after_last(path, '/'));
  if (wheel && !wheel->tags.foreign_system().empty()) {
    skip(line, after_last(requirement.url, '/'),
         "it is a wheel for " + wheel->tags.foreign_system());
  } else if (!path.empty() && !path_exists(path) && url && !wheel) {
    // What `pip freeze` says of a package that conda has built.
    note(line, requirement.name,
         fmt::format("{} does not exist, so it comes from the index", path));
    requirement.url.clear();
    section.entries.push_back({std::move(requirement), line});
  } else if (!path.empty() && !path_exists(path)) {
    skip(line, path, "it does not exist; correct the path, and `provision add` it");
  } else if (wheel) {
    requirement.name = wheel->name;
    section.wheels.push_back({requirement, hashes, line});
    // The pin brings the package, and this its extras.
    requirement.url.clear();
    if (!requirement.extras.empty()) section.entries.push_back({std::move(requirement), line});
  } else if (!path.empty() && is_folder(path)) {
    if (!section.name.empty()) note(line, path, "an editable project is in every row");
    result_.supplied.push_back(requirement.name);
    add_editable({path, requirement.extras}, line);
  } else if (url && has(url->scheme, "+") && !url->scheme.starts_with("git+")) {
    skip(line, requirement.str(), "only git repositories can be built; give an sdist or a wheel");
  } else {
    if (!url) {
      requirement.url = Url::of_path(absolute_path(path).string()).str();
      note(line, path, "it is written with its whole path, which other machines may lack");
    }
    if (hashes.size() == 1 && !has(requirement.url, "#")) requirement.url += "#sha256=" + hashes[0];
    section.entries.push_back({std::move(requirement), line});
  }
}

void Collector::add_editable(const Editable& editable, const std::string& line) {
  const fs::path folder = editable.path.empty() ? "." : editable.path;
  const auto has_file = [&](const char* name) { return is_file(folder / name); };
  if (std::ranges::none_of(std::array{"pyproject.toml", "setup.py", "setup.cfg"}, has_file)) {
    skip(line, folder, "there is no Python project there; `provision add -e PATH` adds one");
    return;
  }
  for (Editable& earlier : result_.editables) {
    if (!is_same_file(earlier.path, folder)) continue;
    append(earlier.extras, editable.extras);
    sort_unique(earlier.extras);
    return;
  }
  result_.editables.push_back({folder, editable.extras});
}

void Collector::add_constraint(const Requirement& constraint, const std::string& line) {
  if (constraint.url.empty() && constraint.extras.empty()) {
    result_.constraints.push_back(constraint);
  } else {
    skip(line, constraint.str(), "a constraint only limits versions; put it in `overrides`");
  }
}

void Collector::limit_python(const std::string& text, const std::string& line, Section& section) {
  const PythonVersions allowed = pythons_within(text);
  if (allowed.empty() || allowed[0].empty()) {
    skip(line, "Python " + text, "it names no CPython 3; set `python` to choose one");
    return;
  }
  section.allow_only(allowed, line);
}

void Collector::set_variable(const std::string& name, const std::string& value,
                             const std::string& line, Section& section) {
  if (const std::string problem = variable_name_problem(name); !problem.empty()) {
    skip(line, name, problem);
  } else if (has(value, "$")) {
    skip(line, name, "a value in [env] is plain text, and this one names another variable");
  } else {
    section.variables[name] = value;
  }
}

std::string Collector::without_login(const Url& url, const std::string& line) {
  if (!url.userinfo.empty()) skip(line, "the password of " + url.host, "put it in ~/.netrc");
  return url.stored();
}

bool Collector::add_pytorch_index(const std::string& address, const std::string& platform,
                                  const std::string& line, Section& section) {
  const auto url = Url::parse(address);
  if (!url || !is_on_pytorch_index(*url)) return false;
  const bool is_official = url->host == Url::of(pytorch_index_url).host;
  const Backend variant = guess_key(url->path).key.backend;
  if (variant.empty()) return is_official;
  add_unique(section.variants, Key{.backend = variant, .platform = platform});
  const std::string channel = has(url->path, "/nightly/") ? "/nightly" : "";
  if (!channel.empty() || has(url->path, "/test/")) {
    note(line, address,
         "released builds of that variant are used; for a nightly, give its whole "
         "version in a row's key");
  }
  const std::string root = url->stored();
  const size_t folder = root.rfind(fmt::format("{}/{}", channel, variant.variant()));
  if (!is_official && folder != std::string::npos) {
    IndexSpec& index = index_called(IndexRef::pytorch_name, "");
    if (index.url.empty()) index.url = without_login(*url, line).substr(0, folder);
  }
  return true;
}

void Collector::add_index(const std::string& address, IndexRole role, const std::string& line,
                          Section& section) {
  if (add_pytorch_index(address, "", line, section)) {
    if (role == IndexRole::extra)
      extra_variants_[guess_key(Url::of(address).path).key.backend] = line;
    return;
  }
  // A login is left out in any case, so it may come from a variable.
  const auto url = has(redact_urls(address), "${") ? std::nullopt : Url::parse(address);
  if (!url) {
    skip(line, fmt::format("the index `{}`", address),
         "it is not a plain URL; name it in [index.NAME], with its login in ~/.netrc");
  } else if (is_pypi(*url)) {
    return;
  } else if (role == IndexRole::main && !index_positions_.contains(IndexRef::pypi_name)) {
    index_called(IndexRef::pypi_name, without_login(*url, line));
  } else {
    without_login(*url, line);
    result_.extra_indexes.push_back({has(address, "${") ? redact_urls(address) : address, line});
  }
}

void Collector::add_link_page(const std::string& address, const std::string& line,
                              Section& section) {
  const auto url = Url::parse(address);
  const bool lists_torch = url && (url->host == Url::of(pytorch_index_url).host ||
                                   url->file_name() == "torch_stable.html");
  if (lists_torch && add_pytorch_index(address, "", line, section)) return;
  if (has(address, "${") || (!url && !path_exists(address))) {
    skip(line, "--find-links " + address, "it is neither a plain URL nor a path that exists");
    return;
  }
  result_.link_pages.push_back({url ? without_login(*url, line) : address, line});
}

void Collector::add_from(Requirement requirement, const Source& source, Section& section) {
  const Toml& table = source.table;
  const std::string& line = source.line;
  const Strings platforms = platforms_of(both_markers(requirement.marker, source.marker));
  if (table["url"]) requirement.url = table["url"].text;
  if (table["path"]) requirement.url = (source.folder / table["path"].text).lexically_normal();
  if (table["git"]) requirement.url = git_address(table);
  if (table["subdirectory"]) requirement.url += "#subdirectory=" + table["subdirectory"].text;
  if (table["path"] && is_folder(requirement.url) && !table["editable"].is_true())
    note(line, requirement.name, "it is installed as editable");

  const std::string only_platform = platforms.size() == 1 ? platforms[0] : "";
  if (platforms.empty() || source.index_url.empty()) {
    requirement.marker = both_markers(requirement.marker, source.marker);
  } else if (add_pytorch_index(source.index_url, only_platform, line, section)) {
    if (requirement.name != "torch" && !follows_torch(requirement.name))
      claim(IndexRef::pytorch_name, "", requirement.name);
  } else if (const auto url = Url::parse(source.index_url); url && !is_pypi(*url)) {
    const std::string& name = table["index"].text;
    claim(is_valid_name(name) ? name : name_for_address(source.index_url),
          without_login(*url, line), requirement.name);
    if (!always_holds(source.marker))
      note(line, requirement.name, "it comes from that index in every row");
  } else if (!url) {
    skip(line, fmt::format("the index `{}`", source.index_url), "it is not a URL");
  }
  add(std::move(requirement), {}, line, section);
}

/// The first address of a name counts.
IndexSpec& Collector::index_called(const std::string& name, const std::string& url) {
  const auto [position, fresh] = index_positions_.try_emplace(name, result_.indexes.size());
  if (fresh) result_.indexes.push_back({name, url});
  return result_.indexes[position->second];
}

void Collector::claim(const std::string& index_name, const std::string& url,
                      const std::string& package) {
  std::string name = normalize_name(index_name);
  // Those two names mean the built-in indexes.
  if (!url.empty() && IndexRef{name}.is_built_in()) name += "-extra";
  IndexSpec& index = index_called(name, url);
  if (claims_.emplace(index.name, package).second) index.packages.push_back(package);
}

void Collector::use_lock(const fs::path& path, const ForeignLock& lock) {
  result_.lock = path;
  // It also knows which indirect dependencies come from an extra index.
  for (const Imported::Place& index : result_.extra_indexes) {
    for (const ForeignPackage& package : lock.packages) {
      if (is_same_index(package.index, index.address))
        claim(name_for_address(index.address), Url::of(index.address).stored(), package.name);
    }
  }
}

/// pip takes a version from PyPI that an extra index lacks.
void Collector::drop_variants_that_lack_torch() {
  Section& main = sections_.main;
  const IndexSpec* mirror = find_named(result_.indexes, IndexRef::pytorch_name);
  std::erase_if(main.variants, [&](const Key& variant) {
    const auto extra = extra_variants_.find(variant.backend);
    if (extra == extra_variants_.end() || !main.named_variant.empty()) return false;
    for (const Section::Entry& entry : main.entries) {
      const Requirement& wanted = entry.requirement;
      if ((wanted.name != "torch" && !is_torch_companion(wanted.name)) ||
          wanted.specifier.empty() || !wanted.marker.empty() ||
          settings_.variant_has(mirror == nullptr ? "" : mirror->url, variant.backend, wanted))
        continue;
      note(extra->second, "the index for " + variant.backend.variant(),
           fmt::format("it has no {}, so that comes from PyPI, as with pip", wanted.str()));
      return true;
    }
    return false;
  });
}

Imported Collector::finish() {
  drop_variants_that_lack_torch();
  const auto settle_variant = [&](Section& section) {
    if (sections_.has_conda_torch) {
      section.take_in({.named_variant = section.toolkit});
    } else if (!section.toolkit.empty()) {
      skip(section.toolkit_line, section.toolkit.describe(),
           "it is for conda's packages; a wheel brings its own");
    }
    if (!section.named_variant.empty()) section.variants = {Key{.backend = section.named_variant}};
  };
  settle_variant(sections_.main);
  settle_variant(sections_.usual);
  std::ranges::for_each(sections_.named, settle_variant);
  // Only PyTorch's index has a version such as xformers 0.0.28+cu121, unless the file names
  // another.
  const bool has_other_places = !result_.extra_indexes.empty() || !result_.link_pages.empty();
  for (const auto& [requirement, line] : sections_.main.entries) {
    const auto exact = requirement.specifier.exact();
    const bool is_claimed =
        std::ranges::any_of(result_.indexes, [&name = requirement.name](const IndexSpec& index) {
          return includes(index.packages, name);
        });
    if (!exact || exact->local.empty() || is_claimed || has_other_places ||
        sections_.main.variants.empty())
      continue;
    if (requirement.name != "torch" && !follows_torch(requirement.name))
      claim(IndexRef::pytorch_name, "", requirement.name);
  }
  arrange(std::move(sections_), settings_, result_);
  return std::move(result_);
}

}  // namespace provision
