#include "oci/base.h"

#include <fmt/format.h>

#include "util/containers.h"
#include "util/hash.h"

namespace provision {
namespace {

constexpr uint64_t largest_document = 16'000'000;

Error malformed_base(const std::string& why) {
  return {Code::integrity, why, "take another base, or make this one again"};
}

/// Throws if the image has no such platform.
Descriptor manifest_for(const Json& index, const std::string& platform) {
  Strings others;
  for (const Json& entry : member(index, "manifests")) {
    const Json& stated = member(entry, "platform");
    const std::string kind =
        fmt::format("{}/{}", text_of(stated, "os"), text_of(stated, "architecture"));
    // The other variants need a newer processor.
    const bool is_plain = includes(Strings{"", "v1", "v8"}, text_of(stated, "variant"));
    if (stated.is_null() || (kind == "linux/" + architecture_of(platform) && is_plain))
      return Descriptor::parse(entry);
    // That is what attestations state.
    if (kind != "unknown/unknown") add_unique(others, kind);
  }
  throw Conflict(fmt::format("it is not for {}, but for {}", platform, join_some(others, 8)),
                 "take another base, or another row");
}

std::string oci_type_of_layer(const std::string& type) {
  const std::string plain = "application/vnd.oci.image.layer.v1.tar";
  if (includes(Strings{plain, plain + "+gzip", plain + "+zstd"}, type)) return type;
  const std::string dockers = "application/vnd.docker.image.rootfs.diff.tar";
  if (type == dockers) return plain;
  if (type == dockers + ".gzip") return plain + "+gzip";
  if (type == dockers + ".zstd") return plain + "+zstd";
  throw Error(Code::usage, fmt::format("it has a layer of the type `{}`", type),
              "take a container image with plain, gzip or zstd layers");
}

}  // namespace

Variables BaseContents::variables() const {
  Variables all;
  for (const std::string& entry : strings_of(member(config, "config"), "Env"))
    all[before(entry, "=")] = after(entry, "=");
  // What container runtimes take where an image has none.
  all.emplace("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  return all;
}

Base::Base(ImageName name, const fs::path& folder, Strings insecure, Http& http, Store& store,
           Cache& cache)
    : name_(std::move(name)), store_(store), cache_(cache) {
  if (name_.kind == ImageName::Kind::registry) {
    registry_.emplace(http, name_, Registry::Access::pull, std::move(insecure));
    return;
  }
  folder_ = absolute_path(folder / expand_home(name_.path));
  if (!is_file(folder_ / "index.json"))
    throw Error(Code::usage, fmt::format("there is no image in {}", folder_.string()),
                "name a folder that has an index.json, as `skopeo copy` makes with oci:FOLDER");
}

Error Base::explained(const Error& error) const {
  return error.within("the base " + name_.str());
}

std::string Base::tagged_in_folder() const {
  const Json index = parse_json(read_file(folder_ / "index.json", largest_document));
  const Json& entries = member(index, "manifests");
  if (!entries.is_array()) throw malformed_base("its index.json is damaged");
  Strings tags;
  for (const Json& entry : entries) {
    // Some tools write the image's whole name there.
    tags.push_back(after_last(text_of(member(entry, "annotations"), tag_annotation), ':'));
    if (tags.back() == name_.tag_or_latest() || (entries.size() == 1 && name_.tag.empty()))
      return Descriptor::parse(entry).digest;
  }
  throw Error(Code::usage, fmt::format("it has no image with the tag {}", name_.tag_or_latest()),
              fmt::format("write oci:{}:TAG, with one of: {}", name_.path, join_some(tags, 12)));
}

Response Base::get_manifest(const std::string& reference) {
  const std::string dockers = "application/vnd.docker.distribution.manifest";
  Registry& registry = registry_.value();
  return registry.require(
      {.url = registry.url_of("manifests/" + reference),
       .headers = {fmt::format("Accept: {0}, {1}, {2}.list.v2+json, {2}.v2+json", index_type,
                               manifest_type, dockers)}});
}

std::string Base::current_digest() {
  if (!name_.digest.empty()) return name_.digest;
  try {
    if (!registry_) return tagged_in_folder();
    const Response response = get_manifest(name_.tag_or_latest());
    const std::string actual = sha256_of(response.body);
    if (number_of(parse_json(response.body), "schemaVersion") != 2)
      throw Error(Code::network, "the answer is no manifest of an OCI or Docker image",
                  "check the name; a proxy or a login page may be in the way");
    if (const std::string stated = normalize_sha256(response.header("docker-content-digest"));
        !stated.empty() && stated != actual)
      throw wrong_sha256("its manifest is not the one that the registry says", stated, actual,
                         "a proxy may have changed it; try again, or tell the registry's owner");
    cache_.remember("images", actual, response.body);
    return "sha256:" + actual;
  } catch (const Error& error) {
    throw explained(error);
  }
}

Json Base::read(const Descriptor& wanted, Document kind) {
  const std::string move_on =
      "if you trust what it is now, lock that with `provision image --pull`";
  std::string bytes;
  if (!registry_) {
    if (!is_file(folder_ / wanted.path()))
      throw Error(Code::integrity, fmt::format("its folder does not have {}", wanted.digest),
                  move_on);
    bytes = read_file(folder_ / wanted.path(), largest_document);
  } else if (const auto known = cache_.recall("images", wanted.sha256());
             known && sha256_of(*known) == wanted.sha256()) {
    bytes = *known;
  } else {
    bytes = kind == Document::manifest
                ? get_manifest(wanted.digest).body
                : registry_->require({registry_->url_of("blobs/" + wanted.digest)}).body;
    cache_.remember("images", sha256_of(bytes), bytes);
  }
  if (const std::string actual = sha256_of(bytes); actual != wanted.sha256())
    throw wrong_sha256(fmt::format("its {} has the wrong digest",
                                   kind == Document::manifest ? "manifest" : "configuration"),
                       wanted.sha256(), actual, "get the base again from its publisher");
  return parse_json(bytes);
}

BaseContents Base::read_contents(const std::string& digest, const std::string& platform) {
  Descriptor own{.digest = digest};
  Json manifest = read(own, Document::manifest);
  // No list can hold its own digest, so this ends.
  while (manifest.contains("manifests")) {
    own = manifest_for(manifest, platform);
    manifest = read(own, Document::manifest);
  }
  BaseContents contents{own.digest,
                        read(Descriptor::parse(member(manifest, "config")), Document::config)};
  const std::string kind = fmt::format("{}/{}", text_of(contents.config, "os"),
                                       text_of(contents.config, "architecture"));
  if (kind != "linux/" + architecture_of(platform))
    throw Conflict(fmt::format("it is not for {}, but for {}", platform, kind),
                   "take another base, or another row");

  const Strings diff_ids = strings_of(member(contents.config, "rootfs"), "diff_ids");
  const Json& layers = member(manifest, "layers");
  if (diff_ids.size() != layers.size() || !std::ranges::all_of(diff_ids, is_digest))
    throw malformed_base("its manifest and its configuration list different layers");
  for (const Json& entry : layers) {
    Descriptor blob = Descriptor::parse(entry);
    blob.type = oci_type_of_layer(blob.type);
    contents.layers.push_back({blob, diff_ids[contents.layers.size()]});
  }
  return contents;
}

BaseContents Base::contents(const std::string& digest, const std::string& platform) {
  try {
    return read_contents(digest, platform);
  } catch (const Error& error) {
    throw explained(error);
  }
}

fs::path Base::fetch(const Descriptor& layer) {
  FetchRequest request{.name = name_.str(), .sha256 = layer.sha256(), .size = layer.size};
  try {
    if (!registry_) {
      request.urls = {Url::of_path((folder_ / layer.path()).native())};
    } else if (!store_.kept_archive(layer.sha256())) {
      request.urls = {registry_->url_of("blobs/" + layer.digest)};
      // This gets a token that is fresh, and a registry's own words for a refusal.
      const Request look{.url = request.urls[0], .method = "HEAD", .follow_redirects = false};
      if (const Response answer = registry_->send(look); !answer.ok() && answer.status / 100 != 3)
        throw registry_->failure(answer, look.url);
      request.pass = registry_->pass();
    }
    const Store::Archive archive = store_.archive(request);
    if (archive.size != layer.size)
      throw malformed_base("its manifest states a wrong size for a layer");
    return archive.path;
  } catch (const Error& error) {
    const bool is_at_fault =
        error.code() == Code::integrity || (error.code() == Code::network && !registry_);
    throw explained(is_at_fault ? error.with_hint("get the base again from its publisher") : error);
  }
}

}  // namespace provision
