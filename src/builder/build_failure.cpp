#include "builder/build_failure.h"

#include <fmt/format.h>

#include "host/toolkit.h"
#include "spec/packages.h"
#include "util/files.h"

namespace provision {
namespace {

struct KnownFailure {
  /// Globs, of which one matches the first error.
  Strings signs;
  /// {0} is the package.
  const char* fix;
};

const std::vector<KnownFailure>& known_failures() {
  static const std::vector<KnownFailure> table{
      {{"*CUDA_HOME*", "*nvcc*not found*", "* cuda.h: No such file*",
        "* cuda_runtime*.h: No such file*", "*No such file or directory: '*nvcc'*",
        "*'*nvcc' failed: No such file*"},
       "it needs a CUDA toolkit: set nvcc = true in the manifest, or make a wheel with `provision "
       "build {0}`"},
      {{"*Python.h: No such file*"},
       "install Python's headers, on Debian or Ubuntu with `apt-get install python3-dev`"},
      {{"*command '*' failed: No such file*", "*[c+][c+]: not found*", "*[c+][c+]: No such file*",
        "*No such file or directory: '*[c+][c+]'*", "*No CMAKE_C*_COMPILER*"},
       "install a compiler, on Debian or Ubuntu with `apt-get install g++`"},
      {{"*unsupported GNU version*"},
       "install the GCC that it names, and set CC and CXX in the `env` of [build.{0}]"},
      {{"*Unsupported gpu architecture*", "*Unknown CUDA arch*"},
       "its source names a GPU that this CUDA lacks: build for a row of another CUDA, or give "
       "[build.{0}] a newer `source`"},
      {{"*C++20*"},
       "this torch needs C++20, and the source asks for less: give [build.{0}] a newer `source`, "
       "or "
       "require `torch<2.14`"},
      {{"*exception specification*pi*"},
       "CUDA 12's headers do not suit glibc 2.41 or later: use a row of CUDA 13, or an older "
       "system"},
      {{"*has no member*", "*is not a member of*", "*no suitable conversion*", "*cannot convert*",
        "*THC/*: No such file*"},
       "the source may be older than this torch: give [build.{0}] a newer `source`, or build for a "
       "row with an older torch"},
      {{"*No space left on device*"}, "free some space, or move the cache with --cache-dir"}};
  return table;
}

std::string fix_for(const FailedBuild& build, const std::string& first, const std::string& tail) {
  const std::string& name = build.package;
  if (const std::string module = before(build.missed_module, "."); !module.empty()) {
    return fmt::format(
        "its build imports `{0}` and does not ask for it; name that module's package in the "
        "`requires` of [build.{1}] and pass --build-missing, or in its own build-system",
        module, name);
  }
  if (has(tail, "Killed") || has(tail, "code=137") || has(first, "Killed"))
    return "a compiler was killed, probably for memory: lower MAX_JOBS";
  for (const KnownFailure& known : known_failures()) {
    const auto is_shown = [&](const std::string& sign) { return glob_matches(sign, first); };
    if (std::ranges::any_of(known.signs, is_shown))
      return fmt::format(fmt::runtime(known.fix), name);
  }
  const std::string header = before(after(first, "fatal error: "), ": No such file");
  if (!has(first, ": No such file") || header.empty()) return "";
  const std::string supplier = supplier_of_header(header, build.cuda.shortened(1).str());
  if (!supplier.empty())
    return fmt::format(
        "add {} to the `requires` of [build.{}], or for an editable project to those of its own "
        "build-system",
        supplier, name);
  return fmt::format("install the system's package that has {0}, which `apt-file search {0}` names",
                     header);
}

}  // namespace

Error FailedBuild::error() const {
  constexpr size_t longest_line = 400;
  const std::string output = replace_all(read_file(log), scratch.string() + "/", "");
  const std::string first = first_error_in(output).substr(0, longest_line);
  Strings tail = lines(last_lines(output, 30));
  // A compiler's command line can fill a screen.
  for (std::string& line : tail) line = line.substr(0, longest_line);
  const std::string fix = fix_for(*this, first, last_lines(output, 30));
  return {Code::failure,
          fmt::format("building {} failed{}{}\n\n{}", package, first.empty() ? "" : ": ", first,
                      indent(join(tail, "\n"))),
          fmt::format("{}{}the whole log is {}", fix, fix.empty() ? "" : "; ", log.string())};
}

}  // namespace provision
