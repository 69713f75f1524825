#include "author/import_file.h"

#include "author/add_item.h"
#include "author/pin_wheel.h"
#include "hosting/links.h"
#include "hosting/simple_index.h"
#include "importing/foreign_file.h"
#include "importing/one_list.h"
#include "prebuilt/catalogue.h"
#include "project/requirements_file.h"
#include "session/index_settings.h"
#include "session/probe.h"
#include "spec/index_address.h"
#include "spec/torch.h"
#include "util/interrupt.h"

namespace provision {
namespace {

/// Where the index cannot be asked, the table of torches answers if it can.
bool has_in_variant(Session& session, const Manifest& manifest, const Backend& variant,
                    const Requirement& wanted) {
  NetworkOptions brief = session.http.options();
  brief.retries = 0;
  Http http(brief, session.http.credentials(), session.reporter);
  Indexes indexes(http, index_urls(session.settings, manifest));
  try {
    const IndexFiles& files = indexes.files(IndexRef::pytorch(variant), wanted.name);
    const auto meets = [&](const IndexFile& file) {
      const auto wheel = WheelName::parse(file.name);
      return wheel && wanted.specifier.allows(lenient_version(wheel->version));
    };
    if (!files.empty()) return std::ranges::any_of(files, meets);
  } catch (const Error& error) {
    if (error.code() != Code::network) throw;
    session.reporter.debug(error.what());
  }
  const auto exact = wanted.specifier.exact();
  if (wanted.name != "torch" || !exact || !variant.is_cuda()) return true;
  const Backends known = torch_cuda_variants(*exact);
  return known.empty() || includes(known, variant);
}

ImportSettings import_settings(Session& session, const Draft& draft) {
  const auto read = [&session](const std::string& name) {
    if (looks_like_url(name))
      return session.http.require(download_request(session.http, Url::of(name))).body;
    if (!is_file(name))
      throw Error(Code::usage, fmt::format("{} does not exist", name),
                  "correct the -r or -c line that names it");
    return read_file(name, Manifest::most_bytes);
  };
  const auto python = [&session, &draft] {
    return python_in_use(session,
                         Destination(session, draft.location(), Destination::Access::read));
  };
  // `run` pins a script's by itself.
  const auto needs_prebuilt = [&draft, is_run = draft.is_cached()](const std::string& name) {
    return !is_run && Catalogue::built_in().is_missing_from_pypi(name) &&
           find_named(draft.original().pins, name) == nullptr;
  };
  const auto variant_has = [&](const std::string& mirror, const Backend& variant,
                               const Requirement& wanted) {
    Manifest manifest = draft.original();
    if (!mirror.empty()) manifest.indexes.push_back({IndexRef::pytorch_name, mirror});
    return has_in_variant(session, manifest, variant, wanted);
  };
  return {read, python, needs_prebuilt, variant_has, draft.original().requirements.empty()};
}

/// Whether the file is the project's own, and the only one that lists its packages.
bool is_own_pyproject(const fs::path& file, const Draft& draft) {
  if (!is_pyproject(file) ||
      !leads_only_up(relative_path(absolute_path(file).parent_path(), draft.folder())))
    return false;
  const std::string own = OwnFile::of(draft.original()).path;
  const Toml root = parse_toml(decode_text(read_file(file), file.string()), file.string());
  return !root["tool"]["pixi"] &&
         (own.empty() || is_same_file(draft.location().local_path(own), file));
}

/// A file with a line that cannot be read is copied, without that line.
void refer_to_file(const fs::path& file, Imported& imported) {
  const Pyproject project = Pyproject::parse(read_file(file), file);
  if (!project.fault) return refer_to_own_lists(project, file, imported);
  imported.notes.push_back(
      fmt::format("{}: its lists are copied, since they cannot be read whole", file.string()));
}

/// The names that it requires from an index, and for which no index has been named.
Strings open_names(const Imported& imported) {
  std::set<std::string> names;
  for (const auto& [scope, requirements] : imported.requirements) {
    for (const Requirement& requirement : requirements) {
      if (requirement.url.empty()) names.insert(requirement.name);
    }
  }
  for (const IndexSpec& index : imported.indexes) {
    for (const std::string& name : index.packages) names.erase(name);
  }
  return {names.begin(), names.end()};
}

/// Here a name has one index. As with uv, that is the first extra one that has it.
void claim_for_extra_index(Session& session, const Imported::Place& place, Imported& imported) {
  const Url url = Url::of(place.address);
  IndexRef index{name_for_address(place.address)};
  const IndexSpec* namesake = find_named(imported.indexes, index.name);
  if (namesake != nullptr && namesake->url != url.stored())
    index.name += fmt::format("-{}", imported.indexes.size());
  Indexes indexes(session.http, {{index.name, lazy([&] { return url; })}});
  const auto report = [&](Strings& list, const std::string& text) {
    list.push_back(fmt::format("{}: the index {}: {}", place.line, url.shown(), text));
  };
  Strings held = open_names(imported);
  if (find_named(imported.indexes, index.name) == nullptr)
    imported.indexes.push_back({index.name, url.stored()});
  IndexSpec& declared = *find_named(imported.indexes, index.name);
  declared.is_extra = true;
  try {
    parallel_for(held.size(), session.resources.threads(16), [&](size_t i) {
      if (indexes.files(index, held[i]).empty()) held[i].clear();
    });
    std::erase(held, "");
    append(declared.packages, held);
  } catch (const Error& error) {
    if (error.code() == Code::failure) throw;  // a fault of this machine, or an interrupt
    report(imported.skipped, fmt::format("it could not be asked what it has ({}); list that in the "
                                         "`packages` of [index.{}]",
                                         error.headline(), index.name));
    return;
  }
  report(imported.notes,
         fmt::format("the `packages` of [index.{}] come from it; if it holds one of "
                     "their dependencies too, locking stops and says so",
                     index.name));
}

void put_wheels(Session& session, Imported& imported, Draft& draft) {
  std::map<std::string, Strings> rows_with;
  for (const Imported::Wheel& wheel : imported.wheels) {
    Pin pin;
    try {
      pin = pin_wheel(session, wheel.address, draft.folder(), {.hashes = wheel.hashes});
    } catch (const Error& error) {
      throw error.within(wheel.line);
    }
    pin.optional = wheel.optional;
    pin.group = wheel.group;
    draft.put(pin);
    for (const DeclaredRow& row : imported.rows) {
      if (wheel.rows.empty() || includes(wheel.rows, row.name))
        rows_with[pin.name].push_back(row.name);
    }
  }
  for (DeclaredRow& row : imported.rows) {
    const auto everywhere = imported.requirements.find({});
    for (const auto& [name, rows] : rows_with) {
      if (includes(rows, row.name)) continue;
      row.without.push_back(name);
      // Where the row itself requires it, it comes from the index.
      const Requirement* required = everywhere == imported.requirements.end()
                                        ? nullptr
                                        : find_named(everywhere->second, name);
      if (required != nullptr)
        imported.requirements[{Scope::Kind::row, row.name}].push_back(*required);
    }
  }
}

/// The address of a repository, or of its archive, seldom shows the package's name.
void name_sources(Imported& imported, const NameOfSource& name_of, const Credentials& credentials) {
  for (auto& [scope, requirements] : imported.requirements) {
    for (Requirement& requirement : requirements) {
      if (!is_named_after_address(requirement) || !is_unnamed_source(requirement.url, credentials))
        continue;
      try {
        requirement.name = name_of(requirement.url);
      } catch (const Error& error) {
        throw_if_interrupted();
        imported.notes.push_back(
            fmt::format("{} is named after its address, until the lock has its real name ({})",
                        requirement.name, error.headline()));
      }
    }
  }
}

/// A group or a row holds only requirements.
void require_only_requirements(const Imported& imported, const fs::path& file, const Scope& scope) {
  const bool has_other_lists = std::ranges::any_of(
      imported.requirements, [](const auto& list) { return !list.first.is_whole(); });
  if (imported.wheels.empty() && imported.editables.empty() && imported.rows.empty() &&
      !has_other_lists)
    return;
  throw Error(
      Code::usage,
      fmt::format("{} has wheels, editable projects, groups or a build of torch, and the {} can "
                  "hold only requirements",
                  file.string(), scope.describe()),
      "add it to the whole manifest, or move those lines to another file");
}

}  // namespace

Imported import_file(Session& session, Draft& draft, const fs::path& file, const Scope& scope,
                     const NameOfSource& name_of) {
  Imported imported = read_foreign_file(file, import_settings(session, draft));
  if (!scope.is_whole()) require_only_requirements(imported, file, scope);
  for (const Imported::Place& place : imported.extra_indexes)
    claim_for_extra_index(session, place, imported);
  put_wheels(session, imported, draft);
  name_sources(imported, name_of, session.http.credentials());
  if (scope.is_whole() && is_own_pyproject(file, draft)) {
    imported.copies = imported.requirements[{}];
    refer_to_file(file, imported);
    draft.drop_restated(imported.overrides, imported.constraints, file);
  }

  draft.write_one_a_line();
  for (const std::string& what : imported.skipped) draft.skip(what);
  for (const std::string& what : imported.notes) draft.note(what);
  for (const DeclaredRow& row : imported.rows) draft.declare_row(row);
  if (!imported.own_file.empty())
    draft.put_in_list("requires-files", relative_path(imported.own_file, draft.folder()));
  for (const std::string& name : imported.default_groups) {
    if (includes(imported.groups, name)) draft.put_in_list("default-groups", name);
  }
  if (!imported.exclude_newer.empty()) draft.put_text("exclude-newer", imported.exclude_newer);
  draft.put_fields("exclude-newer-package", imported.exclude_newer_fields);
  for (const auto& [own_scope, requirements] : imported.requirements) {
    if (requirements.empty() && own_scope.kind == Scope::Kind::group)
      draft.put_fields("groups", {toml_key(own_scope.name) + " = []"});
    for (const Requirement& requirement : requirements)
      draft.put_from_file(requirement, own_scope.is_whole() ? scope : own_scope, file);
  }
  for (const Requirement& each : imported.overrides)
    draft.put_in_list("overrides", redact_urls(each.str()));
  for (const Requirement& each : imported.constraints) draft.put_in_list("constraints", each.str());
  for (const std::string& name : imported.without) draft.put_in_list("without", name);
  for (const Editable& editable : imported.editables)
    draft.put_editable(editable.path, editable.extras);
  for (const PythonVersion& python : imported.pythons) draft.put_python(python);
  if (includes(imported.platforms, "aarch64")) draft.put_platforms(imported.platforms);
  for (const IndexSpec& index : imported.indexes) draft.put_index(index);
  for (const Imported::Place& page : imported.link_pages) {
    const bool is_path = !looks_like_url(page.address);
    draft.put_source(name_for_address(page.address),
                     is_path ? relative_path(page.address, draft.folder()).string() : page.address,
                     is_path && is_folder(page.address) ? "folder" : "links");
  }
  draft.put_variables(imported.variables);
  if (!imported.lock.empty() && scope.is_whole())
    draft.put_text("versions-from", relative_path(imported.lock, draft.folder()));
  return imported;
}

}  // namespace provision
