#include "install/changes.h"

#include <chrono>

namespace provision {

NewFile text_file(const fs::path& target, std::string contents, bool executable) {
  const auto now = std::chrono::duration_cast<std::chrono::nanoseconds>(
      std::chrono::system_clock::now().time_since_epoch());
  const Stamp stamp{contents.size(), now.count(), executable};
  return {.target = target, .contents = std::move(contents), .stamp = stamp};
}

NewFile link_file(const fs::path& target, const fs::path& leads_to) {
  return {.target = target, .source = leads_to, .method = NewFile::Method::symlink};
}

}  // namespace provision
