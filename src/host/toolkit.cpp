#include "host/toolkit.h"

#include <fmt/format.h>

#include "util/mapped_file.h"
#include "util/process.h"
#include "util/replacement.h"

namespace provision {
namespace {

constexpr const char* small_kernel = R"(#include <cuda.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

__global__ void twice(__half* values) { values[threadIdx.x] = __float2half(2); }

extern "C" int launch(__half* values) {
  twice<<<1, 32>>>(values);
  return cuCtxSynchronize();
}
)";

std::string answer_of(const Strings& arguments) {
  return run({.arguments = arguments, .timeout = std::chrono::seconds(60)}).out;
}

/// CC and CXX may hold a launcher and flags too, as in "ccache g++ -m64".
fs::path compiler_named(const std::string& command, const Variables& variables,
                        const Root& root = {}) {
  const Strings programs =
      those(words(command), [](const std::string& word) { return !word.starts_with('-'); });
  return programs.empty() ? fs::path()
                          : root.find_program(programs.back(), value_in(variables, "PATH"));
}

/// What `nvcc --version` would say, for one that must not be run.
std::string banner_in(const fs::path& nvcc) {
  std::string banner;
  with_mapped_file(nvcc, [&](std::string_view bytes) {
    if (const size_t at = bytes.find("compilation tools, release "); at != std::string_view::npos)
      banner = bytes.substr(at, 60);
  });
  return banner;
}

/// The same for a GCC: by a name such as "gcc-12", or else by the folder of its own files.
int gcc_by_its_files(const fs::path& program) {
  const fs::path real = real_path(program);
  const std::string name = real.filename();
  if (!has(name, "gcc") && !has(name, "g++")) return 0;
  uint64_t major = to_number(after_last(name, '-')).value_or(0);
  if (major != 0) return static_cast<int>(major);
  const fs::path own = real.parent_path().parent_path() / "lib/gcc";
  for (const std::string& target : list_folder(own)) {
    for (const std::string& version : list_folder(own / target))
      major = std::max(major, Version::of(version).part(0));
  }
  return static_cast<int>(major);
}

}  // namespace

std::optional<Toolkit> Toolkit::at(const fs::path& home, const Root& root) {
  Toolkit toolkit{root.outside(home)};
  if (home.empty() || !is_allowed(toolkit.nvcc(), Use::run)) return std::nullopt;
  const std::string banner =
      root.is_image() ? banner_in(toolkit.nvcc()) : answer_of({toolkit.nvcc(), "--version"});
  toolkit.release = Version::of(trim(before(after(banner, "release "), ",")));
  return toolkit.release.empty() ? std::nullopt : std::optional(toolkit);
}

fs::path Toolkit::named_in(const Variables& variables) {
  const std::string home = value_in(variables, "CUDA_HOME");
  return home.empty() ? value_in(variables, "CUDA_PATH") : home;
}

fs::path Toolkit::home_for(const Variables& variables, const Root& root) {
  if (fs::path named = named_in(variables); !named.empty()) return root.outside(named);
  const fs::path nvcc = root.find_program("nvcc", value_in(variables, "PATH"));
  return nvcc.empty() ? root.outside("/usr/local/cuda")
                      : real_path(nvcc).parent_path().parent_path();
}

Archs Toolkit::known_targets() const {
  return to_archs(words(answer_of({nvcc(), "--list-gpu-arch"})));
}

std::optional<std::string> Toolkit::try_kernel(const Archs& targets, Variables variables,
                                               const fs::path& scratch) const {
  write_atomically(scratch / "kernel.cu", small_kernel, Durable::no);
  // torch takes `lib` where there is no `lib64`.
  Command command{
      .arguments = {nvcc(), "--shared", "-Xcompiler=-fPIC", "--cudart=none", "kernel.cu", "-o",
                    "kernel.so", "-L", home / "lib64", "-L", home / "lib", "-lcudart"},
      .folder = scratch,
      .timeout = std::chrono::minutes(5)};
  if (is_allowed(home / "lib64/stubs/libcuda.so", Use::read))
    append(command.arguments, {"-L", home / "lib64/stubs", "-lcuda"});
  for (const Arch& arch : targets)
    command.arguments.push_back(fmt::format("-gencode=arch=compute_{0},code=sm_{0}", arch.str()));
  // torch and FlashInfer pass CC on to nvcc.
  if (const fs::path stated = compiler_named(value_in(variables, "CC"), variables); !stated.empty())
    append(command.arguments, {"-ccbin", stated});
  variables["TMPDIR"] = scratch;
  command.variables = std::move(variables);
  const Outcome outcome = run(command);
  if (outcome.ok()) return std::nullopt;
  if (outcome.timed_out) return "nvcc does not finish";
  const std::string output = outcome.out + outcome.err;
  const std::string error = first_error_in(output);
  return error.empty() ? fmt::format("nvcc exits with {} {}", outcome.status, last_lines(output, 1))
                       : error;
}

fs::path cxx_compiler_in(const Variables& variables, const Root& root) {
  const std::string stated = value_in(variables, "CXX");
  return compiler_named(stated.empty() ? "c++" : stated, variables, root);
}

int gcc_for_nvcc(const Variables& variables, const Root& root) {
  const std::string flags =
      value_in(variables, "NVCC_PREPEND_FLAGS") + value_in(variables, "NVCC_APPEND_FLAGS");
  if (has(flags, "allow-unsupported-compiler") || has(flags, "ccbin")) return 0;
  std::string command = "gcc";
  for (const char* name : {"NVCC_CCBIN", "CC"}) {
    if (!value_in(variables, name).empty()) command = value_in(variables, name);
  }
  const fs::path program = compiler_named(command, variables, root);
  if (program.empty()) return 0;
  if (root.is_image()) return gcc_by_its_files(program);
  const std::string macros = answer_of({program, "-E", "-dM", "-x", "c", "/dev/null"});
  if (has(macros, "__clang__")) return 0;
  return static_cast<int>(to_number(before(after(macros, "#define __GNUC__ "), "\n")).value_or(0));
}

int newest_gcc_in(const fs::path& header) {
  const std::string text = read_if_allowed(header).value_or("");
  const Strings condition = words(before(after(text, "#if __GNUC__ > "), "\n"));
  return condition.empty() ? 0 : static_cast<int>(to_number(condition[0]).value_or(0));
}

std::string first_error_in(const std::string& output) {
  std::string exception;
  for (const std::string& whole : lines(output)) {
    const std::string line = trim(whole);
    const bool is_compilers = has(line, ": error") || has(line, "fatal error") ||
                              has(line, "nvcc fatal") || has(line, "ptxas error") ||
                              has(line, "ptxas fatal") || has(line, "undefined reference") ||
                              has(line, "ld: cannot find") || has(line, ": not found") ||
                              line.starts_with("CMake Error") || line == "Killed";
    if (is_compilers) return line;
    // A compiler's error may still follow, of which Python's only tells.
    const std::string label = before(line, ":");
    const bool is_pythons =
        is_word(label, "._") && !whole.starts_with(' ') &&
        (label.ends_with("Error") || label.ends_with("Exception") || label == "error");
    if (is_pythons && exception.empty()) exception = line;
  }
  return exception;
}

}  // namespace provision
