// NVIDIA lists the archives of a release in redistrib_12.8.1.json:
//
//   "cuda_nvcc": {"version": "12.8.93", "linux-x86_64": {"relative_path": …, "sha256": …, "size":
//   "…"}}

#include "index/index_client.h"
#include "util/hash.h"
#include "util/json.h"

namespace provision {

std::vector<LockedPackage> IndexClient::toolkit_archives(const std::string& release,
                                                         const std::string& platform) {
  const Request request{
      .url = url_of({IndexRef::nvidia_name}) / fmt::format("redistrib_{}.json", release),
      .compressed = true,
      .impatient = true};
  const Response response = http_.send(request);
  if (!response.ok())
    throw response.failure(request.url, http_.credentials(), IndexRef::nvidia_name);
  const Json list = parse_json(response.body);
  // "linux-aarch64" is for Jetsons.
  const std::string machine = "linux-" + (platform == "aarch64" ? "sbsa" : platform);

  std::vector<LockedPackage> packages;
  for (const std::string& name : archive_components()) {
    const Json& component = member(list, name.c_str());
    // The profiler's header was a part of the runtime before CUDA 11.8.
    if (component.is_null() && name == "cuda_profiler_api") continue;
    const Json& file = member(component, machine.c_str());
    const fs::path path = text_of(file, "relative_path");
    const LockedPackage package{
        .name = package_of_component(name),
        .version = Version::of(text_of(component, "version")).str(),
        .kind = LockedPackage::Kind::archive,
        .origin = Origin::on_index({IndexRef::nvidia_name, path.parent_path()}),
        .file = path.filename(),
        .size = to_number(text_of(file, "size")).value_or(number_of(file, "size")),
        .sha256 = normalize_sha256(text_of(file, "sha256"))};
    if (package.version.empty() || package.sha256.empty() || package.file.empty() ||
        !is_word(path.native(), "/._-") || has(path.native(), "..")) {
      throw Error(Code::network,
                  fmt::format("{} lists no {} for {}", request.url.shown(), name, machine),
                  fmt::format("name a whole mirror with --index {}=URL", IndexRef::nvidia_name));
    }
    packages.push_back(package);
  }
  return packages;
}

}  // namespace provision
