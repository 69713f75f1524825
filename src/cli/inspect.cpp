#include "author/pin_wheel.h"
#include "binary/key_evidence.h"
#include "cli/output.h"

namespace provision {
namespace {

Json library_json(const Library& library) {
  const Elf& elf = library.elf;
  const GpuCode code = elf.fatbin.all_targets();
  Strings run_paths = elf.rpath;
  append(run_paths, elf.runpath);
  return {{"path", library.path},
          {"problem", text_or_null(library.problem)},
          {"machine", elf.machine},
          {"needs", elf.needed},
          {"run_paths", run_paths},
          {"cubin", to_strings(code.cuda_part().native)},
          {"ptx", to_strings(code.cuda_part().portable)},
          {"gfx", to_strings(code.hip_targets())},
          {"glibc", text_or_null(elf.newest_need("GLIBC_"))},
          {"torch_imports", elf.torch_imports.size()},
          {"torch_exports", elf.torch_exports}};
}

Result run_inspect(const Arguments& arguments, Session& session) {
  const FetchedWheel fetched = FetchedWheel::of(session, arguments.text("wheel"));
  const Binaries& binaries = fetched.binaries;
  const Metadata metadata = fetched.wheel.metadata();
  const GpuCode code = binaries.all_targets();
  KeyGuess claim = guess_key(looks_like_url(arguments.text("wheel")) ? fetched.url.str()
                                                                     : arguments.text("wheel"));
  claim.ambiguous_torch.clear();
  claim.key.platform = normalize_platform(binaries.machine());
  const Key key = settle_key(claim, false, binaries, metadata).key;
  Strings runs_on;
  for (const GpuModel& gpu : common_gpus()) {
    if (binaries.decisive_targets().runs_on(gpu.arch)) runs_on.push_back(gpu.name);
  }
  Result result{{{"name", metadata.name},
                 {"version", metadata.version},
                 {"sha256", fetched.wheel.sha256},
                 {"size", fetched.wheel.size},
                 {"key", key.str()},
                 {"machine", text_or_null(binaries.machine())},
                 {"cubin", to_strings(code.cuda_part().native)},
                 {"ptx", to_strings(code.cuda_part().portable)},
                 {"gfx", to_strings(code.hip_targets())},
                 {"runs_on", runs_on},
                 {"cxx11abi", key_json({.cxx11abi = binaries.cxx11abi()})["cxx11abi"]},
                 {"needs", binaries.outside_needs()},
                 {"libraries", Json::array()}}};
  std::vector<Strings> rows{{"package", fmt::format("{} {}", metadata.name, metadata.version)},
                            {"sha256", fetched.wheel.sha256},
                            {"key", key.str()},
                            {"machine", binaries.machine()},
                            {"GPU code", code.describe()},
                            {"runs on", join(runs_on, ", ")}};
  for (const std::string family : {"GLIBC", "GLIBCXX", "CXXABI"}) {
    rows.push_back({family, binaries.newest_need(family + "_")});
    result.json[lower(family)] = text_or_null(rows.back()[1]);
  }
  rows.push_back({"needs", join(binaries.outside_needs(), ", ")});
  for (const Library& library : binaries.libraries) {
    result.json["libraries"].push_back(library_json(library));
    const size_t imports = library.elf.torch_imports.size();
    rows.push_back(
        {"binary",
         library.path +
             (imports == 0 ? "" : fmt::format(" ({})", counted(imports, "torch symbol")))});
    if (!library.problem.empty())
      result.failure =
          Error(Code::incompatible, fmt::format("{} is broken: {}", library.path, library.problem),
                "ask its publisher for a correct wheel");
  }
  std::erase_if(rows, [](const Strings& row) { return row[1].empty(); });
  result.text =
      format_columns(rows) + (binaries.libraries.empty() ? "It holds no binaries.\n" : "");
  return result;
}

}  // namespace

CommandSpec inspect_command() {
  return {"inspect",
          "Show what a wheel's binaries need and hold",
          {{"wheel", Option::Kind::positional, "FILE", "A path or URL", true}},
          {"provision inspect dist/kernels-1.0-cp312-cp312-linux_x86_64.whl"},
          run_inspect};
}

}  // namespace provision
