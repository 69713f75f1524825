#include "hosting/folder_upload.h"

#include "util/file_update.h"
#include "util/replacement.h"
#include "util/volume.h"

namespace provision {
namespace {

class FolderTarget final : public UploadPlace {
 public:
  FolderTarget(fs::path folder, Reporter& reporter)
      : folder_(std::move(folder)), reporter_(reporter) {
    require_writable(folder_);
  }

  std::optional<UploadedFile> find(const Upload& upload) override {
    const fs::path path = folder_ / upload.place();
    if (!is_file(path)) return std::nullopt;
    return UploadedFile{Url::of_path(path.string())};
  }

  bool put(const Upload& upload) override {
    copy_into_place(upload.file, folder_ / upload.place());
    return true;
  }

  void describe(const Upload& upload) override {
    if (!upload.record.empty())
      write_atomically(record_of(folder_ / upload.place()), upload.record);
    const auto with_row = [&](const FileContents& readme) {
      return with_table_row(readme.value_or(""), upload);
    };
    update_file(folder_ / "README.md", with_row, reporter_);
  }

 private:
  fs::path folder_;
  Reporter& reporter_;
};

}  // namespace

std::unique_ptr<UploadPlace> folder_place(const fs::path& folder, Reporter& reporter) {
  return std::make_unique<FolderTarget>(folder, reporter);
}

}  // namespace provision
