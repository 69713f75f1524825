#include "check/import_failure.h"

#include "spec/libraries.h"
#include "spec/modules.h"
#include "spec/packages.h"

namespace provision {
namespace {

using Lack = cause::ImportFailed::Lack;

bool is_of_extra(const Requirement& requirement) {
  return has(requirement.marker, "extra");
}

/// The path in its wheel of the package's own library, if that is what did not load.
std::string library_in(const ImportStep& step, const Json& facts) {
  const Strings files = strings_of(facts, "files");
  if (files.empty() || !files[0].ends_with(".so")) return "";
  const size_t start = files[0].rfind(fmt::format("/{}/", before(step.module, ".")));
  return start == std::string::npos ? "" : files[0].substr(start + 1);
}

}  // namespace

std::string FailureReader::owner_of(const std::string& file) {
  if (owners_.empty()) {
    for (const Distribution& distribution : installed_) {
      const FoundFiles found = FoundFiles::of(distribution);
      // Python may know a folder by a link, as it knows `lib64`.
      for (const fs::path& root : {found.root, real_path(found.root)}) {
        for (const FileEntry& entry : found.files) {
          if (!entry.shadowed && !is_bytecode(entry.path))
            owners_.try_emplace(root / entry.path, &distribution);
        }
      }
    }
  }
  auto found = owners_.find(file);
  const fs::path folder = fs::path(file).parent_path();
  if (found == owners_.end() && folder.is_absolute() && is_allowed(folder, Use::see))
    found = owners_.find(real_path(folder) / fs::path(file).filename());
  return found == owners_.end() ? "" : found->second->name;
}

Strings FailureReader::owners_of(const Strings& files) {
  Strings names;
  for (const std::string& file : files) add_unique(names, owner_of(file));
  std::erase(names, "");
  return names;
}

std::string FailureReader::label_of(const std::string& package) const {
  const Distribution* distribution = find_named(installed_, package);
  return distribution == nullptr ? package : fmt::format("{} {}", package, distribution->version);
}

/// What a package's metadata says of the one that seems to supply this module. A requirement that
/// always holds goes before an extra's.
std::optional<Requirement> FailureReader::requirement_for(const std::string& module,
                                                          const std::string& package) const {
  const Distribution* distribution = find_named(installed_, package);
  if (distribution == nullptr) return std::nullopt;
  std::optional<Requirement> found;
  for (const Requirement& requirement : distribution->metadata().requirements) {
    if (may_supply(requirement.name, module) && (!found || is_of_extra(*found)))
      found = requirement;
  }
  return found;
}

void FailureReader::read_missing_package(const Json& facts, cause::ImportFailed& failure) const {
  const std::string top = before(failure.missing, ".");
  failure.provider = customary_supplier(top);
  failure.last_python = last_python_with(top, python_);
  const bool is_standard =
      flag_of(facts, "standard") || !failure.last_python.empty() || is_optional_in_python(top);
  failure.lack = is_standard && failure.provider.empty() ? Lack::standard_module : Lack::package;
  if (find_named(installed_, failure.provider) != nullptr) failure.lack = Lack::name;
  const auto stated = requirement_for(failure.missing, failure.importer);
  if (failure.lack == Lack::package && stated && stated->marker.empty()) {
    failure.lack = find_named(installed_, stated->name) == nullptr ? Lack::requirement : Lack::name;
    failure.provider = stated->name;
  }
}

/// Where the interpreter names no lack, the provider is a package whose version the error quotes,
/// or else the one whose code raised it.
void FailureReader::read_suspects(const Json& facts, cause::ImportFailed& failure) {
  const std::string errors = join(failure.errors, " ");
  constexpr std::string_view separators = " \t\n\"'`()[]{},:;=<>!+*/";
  failure.near = owners_of(strings_of(facts, "near"));
  for (const std::string& word : words(errors + " " + text_of(facts, "code"), separators)) {
    for (const std::string& name : {normalize_name(word), normalize_name(before(word, "."))}) {
      if (find_named(installed_, name) != nullptr) add_unique(failure.near, name);
    }
  }
  std::erase(failure.near, failure.importer);
  const auto quoted = std::ranges::find_if(failure.near, [&](const std::string& name) {
    const std::string version = before(find_named(installed_, name)->version, "+");
    return has(version, ".") && has(errors, version);
  });
  if (quoted != failure.near.end()) {
    failure.provider = *quoted;
  } else if (failure.callers.size() > 1) {
    failure.provider = failure.callers[0];
    failure.importer = failure.callers[1];
  }
}

bool FailureReader::is_optional(const ImportStep& step, const Json& facts,
                                const cause::ImportFailed& failure) const {
  const bool is_top = step.depth == ImportStep::Depth::top;
  const std::string top = before(failure.missing, ".");
  switch (failure.lack) {
    case Lack::name:
      return false;
    case Lack::package:
      if (is_always_expected(failure.provider)) return false;
      return !is_top || std::ranges::any_of(failure.callers, [&](const std::string& caller) {
        const auto stated = requirement_for(failure.missing, caller);
        return stated && is_of_extra(*stated) && failure.provider.empty();
      });
    case Lack::standard_module:
      // The other standard modules are for other systems.
      return !is_top && !is_optional_in_python(top) && failure.last_python.empty();
    case Lack::requirement:
    case Lack::library:
    case Lack::system:
      return !is_top;
    case Lack::unknown:
      break;
  }
  // A part that wants an extra says so in its own words, and a script only ends.
  const bool asks_for_more = (flag_of(facts, "is_import_error") && failure.missing.empty() &&
                              !has(failure.errors.at(0), "undefined symbol")) ||
                             has(lower(failure.errors.at(0)), "install");
  const bool blames_version = includes(failure.near, failure.provider);
  return !is_top && !blames_version && (asks_for_more || text_of(facts, "kind") == "exit");
}

std::optional<Finding> FailureReader::read(const ImportStep& step, const Json& facts) {
  const std::string kind = text_of(facts, "kind");
  const std::string missing = text_of(facts, "missing");
  if (kind == "need" || (kind == "library" && is_driver_library(missing))) {
    if (step.depth != ImportStep::Depth::top) return std::nullopt;
    return Finding{step.package, "",
                   cause::NotTried{step.module, kind == "need" ? missing : "the NVIDIA driver"},
                   Finding::Severity::note};
  }

  cause::ImportFailed failure{.module = step.module,
                              .is_whole = step.depth == ImportStep::Depth::top,
                              .missing = missing,
                              .provider = owner_of(text_of(facts, "holder")),
                              .callers = owners_of(strings_of(facts, "files")),
                              .error_type = text_of(facts, "type"),
                              .place = text_of(facts, "place"),
                              .errors = strings_of(facts, "errors")};
  add_unique(failure.callers, step.package);
  // A package's own code runs into its own lack only when somebody else has asked for the name.
  const auto asker = std::ranges::find_if(
      failure.callers, [&](const std::string& caller) { return caller != failure.provider; });
  failure.importer = asker == failure.callers.end() ? step.package : *asker;
  const bool lacks_itself = (step.module + ".").starts_with(missing + ".");
  if (kind == "library") {
    const bool is_packaged =
        is_cuda_library(missing) || is_torch_library(missing) || is_bundled_library(missing);
    failure.lack = is_packaged ? Lack::library : Lack::system;
  } else if (kind == "system") {
    failure.lack = Lack::system;
  } else if (!failure.provider.empty() && failure.provider != failure.importer) {
    failure.lack = Lack::name;
  } else if (!missing.empty() && failure.provider.empty() && !lacks_itself &&
             text_of(facts, "holder").empty()) {
    read_missing_package(facts, failure);
  } else {
    failure.provider.clear();
    read_suspects(facts, failure);
  }
  if (is_optional(step, facts, failure)) return std::nullopt;
  failure.importer_label = label_of(failure.importer);
  failure.provider_label = label_of(failure.provider);
  // Wheels often declare a script and leave its module out, and a package may hide a folder of its.
  const bool is_dangling = !failure.is_whole && kind == "module" && lacks_itself;
  return Finding{step.package, library_in(step, facts), failure,
                 is_dangling ? Finding::Severity::note : Finding::Severity::doubtful};
}

std::string FailureReader::advice_on_extra(const ImportStep& step, const Json& facts) const {
  const std::string missing = text_of(facts, "missing");
  const std::string text =
      fmt::format("`import {}` needs {}, which only an extra brings", step.module, missing);
  const auto stated = requirement_for(missing, step.package);
  if (!stated) return text;
  const Strings named = words(after(stated->marker, "extra"), " =\"')");
  return named.empty() ? text : fmt::format("{}; ask for `{}[{}]`", text, step.package, named[0]);
}

Findings without_repeats(Findings findings, const Json& known) {
  std::erase_if(findings, [&](const Finding& finding) {
    return std::any_of(known.begin(), known.end(), [&](const Json& other) {
      const bool is_same_doubt =
          finding.is<cause::NotTried>()
              ? text_of(other, "kind") == "missing-driver"
              : !finding.file.empty() && text_of(other, "file") == finding.file;
      return text_of(other, "package") == finding.package &&
             (text_of(other, "severity") == "broken" || (is_same_doubt && !finding.is_broken()));
    });
  });
  return findings;
}

}  // namespace provision
