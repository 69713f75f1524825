#include "hosting/github_upload.h"

#include "hosting/github.h"
#include "util/hash.h"
#include "util/interrupt.h"

namespace provision {
namespace {

/// The tag that the builds of one version for one torch have in common.
std::string shared_tag(const Upload& upload) {
  const Key& key = upload.key;
  std::string tag = fmt::format("{}-v{}", upload.package, before(upload.version, "+"));
  if (!key.python.empty()) tag += "-py" + key.python.undotted();
  if (!key.torch.empty()) tag += "-torch" + key.torch;
  if (!key.backend.empty()) tag += "-" + key.backend.variant();
  const Key rest{.cxx11abi = key.gpu.empty() ? key.cxx11abi : std::nullopt, .gpu = key.gpu};
  return upload.needs_full_key && rest != Key{} ? fmt::format("{}-{}", tag, rest.str()) : tag;
}

/// For when the shared tag cannot take the wheel: an immutable release takes nothing more.
std::string own_tag(const Upload& upload) {
  const std::string digest = sha256_of(upload.file.filename().string());
  return fmt::format("{}-file{}", shared_tag(upload), digest.substr(0, 8));
}

std::string notes_of(const Upload& upload) {
  return fmt::format("`{}`\n\n- Key: `{}`\n- SHA256: `{}`\n{}", upload.file.filename().string(),
                     upload.key.str(), upload.sha256,
                     upload.record.empty() ? "" : fmt::format("\n```json\n{}```\n", upload.record));
}

std::string path_of(const Json& release) {
  return fmt::format("/releases/{}", number_of(release, "id"));
}

class ReleaseTarget final : public UploadPlace {
 public:
  ReleaseTarget(const std::string& repository, Http& http)
      : repository_(repository), http_(http), github_(http, {repository}) {
    if (http.credentials().github_token.empty())
      throw Error(
          Code::network, "publishing to GitHub needs a token",
          "set GH_TOKEN or GITHUB_TOKEN to one with write access to the repository's contents");
  }

  std::optional<UploadedFile> find(const Upload& upload) override {
    const Placed placed = locate(upload);
    if (placed.asset.is_null()) return std::nullopt;
    return UploadedFile({Url::of(text_of(placed.asset, "browser_download_url")),
                         normalize_sha256(text_of(placed.asset, "digest"))});
  }

  bool put(const Upload& upload) override {
    const File file = File::open_read(upload.file);
    if (file.size() >= uint64_t{2} << 30U)
      throw Error(Code::usage,
                  fmt::format("{} is too large for GitHub, whose limit is 2 GiB",
                              upload.file.filename().string()),
                  "publish it to Hugging Face or a folder");
    const Json shared = release_tagged(shared_tag(upload));
    if (!shared.is_null() && !flag_of(shared, "immutable")) {
      attach(shared, upload, file);
      return true;
    }
    // Where releases are immutable, only a draft takes assets.
    const Json draft = draft_for(upload);
    if (asset_in(draft, upload).is_null()) attach(draft, upload, file);
    return publish_draft(draft, upload);
  }

  void describe(const Upload& upload) override {
    const Json release = locate(upload).release;
    const std::string notes = text_of(release, "body");
    if (!has(notes, upload.sha256))
      github_.call("PATCH", path_of(release), {{"body", trim(notes + "\n\n" + notes_of(upload))}});
  }

 private:
  /// Both are null if the wheel is not published.
  struct Placed {
    Json release;
    Json asset;
  };

  Json release_tagged(const std::string& tag) const {
    return GitHub(http_, {repository_, tag}).find_release();
  }

  Json asset_in(const Json& release, const Upload& upload) const {
    for (const Json& asset : github_.assets_of(release)) {
      if (text_of(asset, "name") != github_asset_name(upload.file.filename().string())) continue;
      if (text_of(asset, "state") != "starter") return asset;
      // What a broken upload left behind blocks the name.
      github_.call("DELETE", fmt::format("/releases/assets/{}", number_of(asset, "id")));
    }
    return nullptr;
  }

  Placed locate(const Upload& upload) const {
    for (const std::string& tag : {shared_tag(upload), own_tag(upload)}) {
      const Json release = release_tagged(tag);
      if (release.is_null()) continue;
      if (const Json asset = asset_in(release, upload); !asset.is_null()) return {release, asset};
    }
    return {};
  }

  /// The one that an interrupted run has left, or else a new one.
  Json draft_for(const Upload& upload) const {
    for (const Json& release : github_.call("GET", "/releases?per_page=100")) {
      if (flag_of(release, "draft") && text_of(release, "tag_name") == shared_tag(upload) &&
          has(text_of(release, "body"), upload.sha256))
        return release;
    }
    return github_.call(
        "POST", "/releases",
        {{"tag_name", shared_tag(upload)}, {"body", notes_of(upload)}, {"draft", true}});
  }

  void attach(const Json& release, const Upload& upload, const File& file) const {
    Request request{Url::of(before(text_of(release, "upload_url"), "{")),
                    "POST",
                    {"Content-Type: application/octet-stream"}};
    request.url.query = "name=" + percent_encode(upload.file.filename().string());
    request.upload = &file;
    request.follow_redirects = false;
    for (unsigned failures = 1;; ++failures) {
      const Response response = http_.attempt(request);
      if (response.ok() || !asset_in(release, upload).is_null()) return;
      const auto delay = response.retry_delay(failures, std::min(http_.options().retries, 2U));
      if (!delay) throw response.failure(request.url, http_.credentials());
      sleep_interruptibly(*delay);
    }
  }

  /// GitHub answers 422 for a tag that is taken, also by another job a moment ago.
  bool publish_draft(const Json& draft, const Upload& upload) const {
    Response response;
    for (const std::string& tag : {shared_tag(upload), own_tag(upload)}) {
      response = github_.send(
          "PATCH", path_of(draft),
          {{"tag_name", tag}, {"name", tag}, {"draft", false}, {"make_latest", "false"}});
      if (response.ok()) return true;
      if (response.status != 422) break;
      if (locate(upload).asset.is_null()) continue;
      github_.call("DELETE", path_of(draft));
      return false;
    }
    throw response.failure(response.url, http_.credentials());
  }

  std::string repository_;
  Http& http_;
  GitHub github_;
};

}  // namespace

std::unique_ptr<UploadPlace> github_target(const std::string& repository, Http& http) {
  return std::make_unique<ReleaseTarget>(repository, http);
}

}  // namespace provision
