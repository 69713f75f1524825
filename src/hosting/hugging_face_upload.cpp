#include "hosting/hugging_face_upload.h"

#include "net/secrets.h"
#include "util/hash.h"
#include "util/process.h"

namespace provision {
namespace {

class HubTarget final : public UploadPlace {
 public:
  HubTarget(HubPlace place, Visibility if_new, Http& http, fs::path scratch)
      : repository_(std::move(place)),
        is_public_if_new_(if_new == Visibility::everyone),
        http_(http),
        scratch_(std::move(scratch)),
        client_(find_program("hf")) {
    if (repository_.is_bucket())
      throw Error(Code::usage, "cannot publish to a bucket, whose files may change under a lock",
                  "give --to hf://datasets/OWNER/REPO");
    if (http.credentials().hugging_face_token.get().empty())
      throw Error(Code::network, "publishing to Hugging Face needs a token",
                  "set HF_TOKEN to a token with write access, or run `hf auth login`");
    if (client_.empty())
      throw Error(Code::failure, "publishing to Hugging Face needs its client, `hf`, on PATH",
                  "install it with `pip install huggingface_hub`");
  }

  std::optional<UploadedFile> find(const Upload& upload) override {
    const Response response = ask_about(upload.place());
    HubPlace file = at(upload.place());
    // `hf upload` creates a repository that is not there, and reports a token that may not.
    is_new_ = response.header("x-error-code") == "RepoNotFound";
    if (response.status == 404 || is_new_) return std::nullopt;
    if (response.status == 0 || response.status >= 400)
      throw response.failure(file.file_url(), http_.credentials());
    file.pin_revision(http_);
    return UploadedFile({file.file_url(), normalize_sha256(replace_all(
                                              response.header("x-linked-etag"), "\"", ""))});
  }

  bool put(const Upload& upload) override {
    if (is_new_)
      http_.reporter().info(fmt::format("Creating {} as a {} repository", repository_.repository,
                                        is_public_if_new_ ? "public" : "private"));
    send(upload.file, upload.place());
    return true;
  }

  void describe(const Upload& upload) override {
    update(record_of(upload.place()),
           [&](const std::string& old) { return upload.record.empty() ? old : upload.record; });
    update("README.md", [&](const std::string& old) { return with_table_row(old, upload); });
  }

 private:
  HubPlace at(const std::string& path) const {
    HubPlace file = repository_;
    file.path = file.path.empty() ? path : fmt::format("{}/{}", file.path, path);
    file.is_file = true;
    return file;
  }

  /// Follows a repository that was renamed, since `hf upload` would make a new one of the old name.
  Response ask_about(const std::string& path) {
    const auto ask = [&] {
      return http_.send({.url = at(path).file_url(), .method = "HEAD", .follow_redirects = false});
    };
    Response response = ask();
    if (response.status / 100 != 3 || !response.header("x-linked-etag").empty()) return response;
    const auto moved =
        HubPlace::parse(response.url.resolve(response.header("location")), http_.credentials());
    if (!moved || moved->path != at(path).path || moved->repository == repository_.repository)
      return response;
    http_.reporter().info(fmt::format("{} is now {}", repository_.repository, moved->repository));
    repository_.repository = moved->repository;
    return ask();
  }

  void send(const fs::path& local, const std::string& path) const {
    Variables variables = all_variables();
    const std::string& token = http_.credentials().hugging_face_token.get();
    // A stored login is left for `hf` to find, since it renews only that.
    if (!token_from_variables(Service::hugging_face).empty()) variables["HF_TOKEN"] = token;
    Strings arguments{client_,       "upload",      repository_.repository, local,
                      at(path).path, "--repo-type", repository_.kind,       "--commit-message",
                      "Add " + path};
    // Public is its default, and before 1.0 it has no flag to say so.
    if (!is_public_if_new_) arguments.emplace_back("--private");
    if (repository_.revision != "main")
      append(arguments, Strings{"--revision", repository_.revision});
    const Outcome outcome = run({arguments, variables});
    if (outcome.ok()) return;
    throw Error(Code::network,
                fmt::format("`hf upload` of {} failed:\n{}", path,
                            indent(replace_all(last_lines(outcome.err, 6), token, "***"))),
                "check that the token may write to the repository, then run the command again");
  }

  void update(const std::string& path,
              const std::function<std::string(const std::string&)>& change) const {
    const Url url = at(path).file_url();
    const Response response = http_.send({url});
    if (!response.ok() && response.status != 404) throw response.failure(url, http_.credentials());
    const std::string old = response.ok() ? response.body : "";
    const std::string text = change(old);
    if (text == old) return;
    const TempDir scratch(scratch_);
    File::create(scratch.path() / "file").write(text);
    send(scratch.path() / "file", path);
  }

  HubPlace repository_;
  bool is_public_if_new_;
  bool is_new_ = false;
  Http& http_;
  fs::path scratch_;
  fs::path client_;
};

}  // namespace

std::unique_ptr<UploadPlace> hugging_face_target(HubPlace place, Visibility if_new, Http& http,
                                                 const fs::path& scratch) {
  place.site = http.credentials().hugging_face.url();
  return std::make_unique<HubTarget>(std::move(place), if_new, http, scratch);
}

}  // namespace provision
