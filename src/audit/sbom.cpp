#include "audit/sbom.h"

#include "spec/publisher.h"
#include "util/config.h"
#include "util/hash.h"
#include "util/json.h"
#include "wheel/metadata.h"

namespace provision {
namespace {

constexpr const char* project_reference = "provision:project";

Json property(const std::string& name, const std::string& value) {
  return {{"name", "provision:" + name}, {"value", value}};
}

/// `License` often holds a licence's whole text, for which the classifiers say more.
Json licences_in(const Headers& headers) {
  constexpr size_t longest_name = 100;
  if (const std::string stated = headers.first("license-expression"); !stated.empty())
    return Json::array({Json{{"expression", stated}}});
  Strings names;
  for (const std::string& classifier : headers.all("classifier")) {
    const std::string name = trim(after_last(classifier, ':'));
    if (classifier.starts_with("License ::") && name != "OSI Approved") add_unique(names, name);
  }
  const std::string text = headers.first("license");
  if (!text.empty() && text != "UNKNOWN" && text.size() <= longest_name) names = {text};
  Json licences = Json::array();
  for (const std::string& name : names) licences.push_back({{"license", {{"name", name}}}});
  if (licences.empty() && text.size() > longest_name)
    licences.push_back({{"license", {{"name", "See the text"}, {"text", {{"content", text}}}}}});
  return licences;
}

std::string author_in(const Headers& headers) {
  for (const char* field : {"author", "maintainer", "author-email", "maintainer-email"}) {
    const std::string name = trim(replace_all(before(headers.first(field), "<"), "\"", ""));
    if (!name.empty() && name != "UNKNOWN") return name;
  }
  return "";
}

std::string builder_of(const SbomPart& part) {
  const LockedPackage& package = *part.package;
  if (package.is_built_from_source()) return "the machine that installs it, from source";
  if (package.kind == LockedPackage::Kind::archive) return "NVIDIA";
  if (part.source != nullptr && !part.source->by.empty()) return part.source->by;
  const IndexRef index = package.origin.index();
  if (index.is_pytorch()) return "PyTorch";
  if (!index.empty()) return fmt::format("the publisher of {} on `{}`", package.name, index.name);
  return publisher_of(package.origin);
}

/// Scanners match it against PyPI's project of that name, so any other origin is stated.
std::string package_url_of(const SbomPart& part) {
  const LockedPackage& package = *part.package;
  const bool is_archive = package.kind == LockedPackage::Kind::archive;
  const std::string plain = fmt::format("pkg:{}/{}@{}", is_archive ? "generic" : "pypi",
                                        package.name, percent_encode(package.version));
  if (package.origin.index() == IndexRef::pypi() || !looks_like_url(part.address)) return plain;
  if (package.kind == LockedPackage::Kind::git)
    return plain + "?vcs_url=" +
           percent_encode(fmt::format("git+{}@{}", part.address, package.commit), ":");
  return fmt::format("{}?{}_url={}", plain, package.origin.is_index() ? "repository" : "download",
                     percent_encode(part.address, ":"));
}

Json properties_of(const SbomPart& part) {
  const LockedPackage& package = *part.package;
  Json properties = Json::array({property("kind", package.kind_name())});
  if (!package.file.empty()) properties.push_back(property("file", package.file));
  if (!package.commit.empty()) properties.push_back(property("commit", package.commit));
  if (package.key) properties.push_back(property("key", package.key->str()));
  if (part.source != nullptr) {
    properties.push_back(property("source", part.source->name));
    properties.push_back(property("trust", part.source->trust_name()));
  }
  for (const std::string& group : package.groups) properties.push_back(property("group", group));
  return properties;
}

Json component_of(const SbomPart& part) {
  const LockedPackage& package = *part.package;
  const Headers headers(part.metadata);
  Json component{{"type", "library"},
                 {"bom-ref", package.name},
                 {"name", package.name},
                 {"version", package.version},
                 {"manufacturer", {{"name", builder_of(part)}}},
                 {"properties", properties_of(part)}};
  // A project on this machine is none of PyPI's.
  if (package.kind != LockedPackage::Kind::editable) component["purl"] = package_url_of(part);
  if (!package.sha256.empty())
    component["hashes"] = Json::array({Json{{"alg", "SHA-256"}, {"content", package.sha256}}});
  if (const Json licences = licences_in(headers); !licences.empty())
    component["licenses"] = licences;
  if (const std::string author = author_in(headers); !author.empty())
    component["publisher"] = author;
  if (const std::string summary = headers.first("summary"); !summary.empty())
    component["description"] = summary;
  if (!part.address.empty()) {
    const char* type = package.kind == LockedPackage::Kind::git ? "vcs" : "distribution";
    component["externalReferences"] = Json::array({Json{{"type", type}, {"url", part.address}}});
  }
  return component;
}

/// A UUID of version 8, which may be made of anything.
std::string serial_number_of(const Json& document) {
  const std::string hash = sha256_of(dump_json(document));
  return fmt::format("urn:uuid:{}-{}-8{}-8{}-{}", hash.substr(0, 8), hash.substr(8, 4),
                     hash.substr(12, 3), hash.substr(15, 3), hash.substr(18, 12));
}

}  // namespace

std::string cyclonedx_of(const std::string& project, const LockedRow& row,
                         const std::vector<SbomPart>& parts, Strings roots) {
  const auto is_subject = [&](const LockedPackage& package) {
    return package.kind == LockedPackage::Kind::editable && package.name == project;
  };
  const auto edges = [&](const std::string& from, const Strings& to) {
    Strings references;
    for (const std::string& name : to) {
      const LockedPackage* package = find_named(row.packages, name);
      if (package != nullptr) references.push_back(is_subject(*package) ? project_reference : name);
    }
    std::erase(references, from);
    return Json{{"ref", from}, {"dependsOn", references}};
  };
  Json subject{{"name", project}};
  Json components = Json::array();
  Json dependencies = Json::array();
  for (const SbomPart& part : parts) {
    if (is_subject(*part.package)) {
      subject = component_of(part);
      append(roots, part.package->needs);
    } else {
      components.push_back(component_of(part));
      dependencies.push_back(edges(part.package->name, part.package->needs));
    }
  }
  subject.update({{"type", "application"}, {"bom-ref", project_reference}});
  subject["properties"].push_back(property("row", row.name));
  subject["properties"].push_back(property("key", row.key.str()));
  sort_unique(roots);
  dependencies.push_back(edges(project_reference, roots));
  const Json tool{{"type", "application"}, {"name", "provision"}, {"version", program_version}};
  Json document{
      {"bomFormat", "CycloneDX"},
      {"specVersion", "1.6"},
      {"version", 1},
      {"metadata", {{"tools", {{"components", Json::array({tool})}}}, {"component", subject}}},
      {"components", components},
      {"dependencies", dependencies}};
  document["serialNumber"] = serial_number_of(document);
  return dump_json(document) + "\n";
}

}  // namespace provision
