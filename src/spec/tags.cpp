#include "spec/tags.h"

#include <fmt/format.h>

#include "spec/name.h"
#include "util/cursor.h"

namespace provision {
namespace {

/// Above every minor version of Python and of glibc that a tag can name.
constexpr int past_last_minor = 200;

/// The 12 of "cp312", given "cp3".
std::optional<int> minor_of(std::string_view tag, std::string_view prefix) {
  const auto value = tag.starts_with(prefix) ? to_number(tag.substr(prefix.size())) : std::nullopt;
  return value && *value < past_last_minor ? std::optional(static_cast<int>(*value)) : std::nullopt;
}

std::optional<int> interpreter_rank(std::string_view tag, std::string_view abi,
                                    const PythonVersion& python) {
  const bool free_threaded = python.free_threaded();
  const int minor = static_cast<int>(python.minor());
  if (const auto own = minor_of(tag, "cp3")) {
    const std::string exact =
        fmt::format("{}{}{}", tag, free_threaded ? "t" : "", minor < 8 ? "m" : "");
    if (*own == minor && abi == exact) return 0;
    if (*own == minor && abi == "none") return 2;
    if (abi != (free_threaded ? "abi3t" : "abi3") || *own > minor || *own < 2) return std::nullopt;
    return *own == minor ? 1 : 2 + minor - *own;
  }
  if (abi != "none") return std::nullopt;
  if (tag == "py3") return past_last_minor + 4;
  const auto own = minor_of(tag, "py3");
  if (!own || *own > minor) return std::nullopt;
  return *own == minor ? past_last_minor + 3 : past_last_minor + 4 + minor - *own;
}

struct LinuxTag {
  std::string machine;
  /// 28 for glibc 2.28; 0 for a plain `linux` tag.
  int glibc = 0;
  bool legacy = false;
};

std::optional<LinuxTag> linux_tag(std::string_view tag) {
  Cursor cursor{tag};
  const auto rest = [&] { return std::string(cursor.rest); };
  if (cursor.accept("linux_")) return LinuxTag{rest()};
  if (cursor.accept("manylinux1_")) return LinuxTag{rest(), 5, true};
  if (cursor.accept("manylinux2010_")) return LinuxTag{rest(), 12, true};
  if (cursor.accept("manylinux2014_")) return LinuxTag{rest(), 17, true};
  if (!cursor.accept("manylinux_2_")) return std::nullopt;
  const auto minor = minor_of(cursor.take_while(is_digit), "");
  return minor && cursor.accept("_") ? std::optional(LinuxTag{rest(), *minor}) : std::nullopt;
}

std::optional<int> platform_rank(std::string_view tag, const Runtime& runtime) {
  const auto parsed = linux_tag(tag);
  if (!parsed || parsed->machine != runtime.platform) return std::nullopt;
  if (static_cast<uint64_t>(parsed->glibc) > Version::of(runtime.glibc).part(1))
    return std::nullopt;
  return 2 * (past_last_minor - parsed->glibc) + (parsed->legacy ? 1 : 0);
}

bool is_python_tag(std::string_view text) {
  return text.size() >= 3 && includes(Strings{"cp", "py", "pp"}, text.substr(0, 2)) &&
         is_digit(text[2]);
}

}  // namespace

bool Tags::allows_python(const PythonVersion& python) const {
  return empty() || std::ranges::any_of(pythons, [&](const std::string& tag) {
           return std::ranges::any_of(abis, [&](const std::string& abi) {
             return interpreter_rank(tag, abi, python).has_value();
           });
         });
}

bool Tags::allows(const PythonVersion& python, const std::string& platform) const {
  return rank({python, platform, fmt::format("2.{}", past_last_minor)}).has_value();
}

std::optional<int> Tags::rank(const Runtime& runtime) const {
  std::optional<int> best;
  const auto consider = [&](int value) { best = std::min(best.value_or(value), value); };
  for (const std::string& tag : pythons) {
    for (const std::string& abi : abis) {
      const auto first = interpreter_rank(tag, abi, runtime.python);
      if (!first) continue;
      for (const std::string& platform : platforms) {
        if (platform == "any" && abi == "none") consider(1'000'000 + *first);
        if (const auto second = platform_rank(platform, runtime)) consider(*first * 1000 + *second);
      }
    }
  }
  return best;
}

PythonVersion Tags::exact_python() const {
  if (pythons.size() != 1 || !pythons[0].starts_with("cp") || !abi3_python().empty()) return {};
  const bool free_threaded = abis.size() == 1 && abis[0] == pythons[0] + "t";
  return PythonVersion::of(pythons[0] + (free_threaded ? "t" : ""));
}

PythonVersion Tags::abi3_python() const {
  return includes(abis, "abi3") || includes(abis, "abi3t") ? PythonVersion::of(pythons.at(0))
                                                           : PythonVersion();
}

std::string Tags::machine() const {
  Strings machines;
  for (const std::string& platform : platforms) {
    if (const auto parsed = linux_tag(platform)) add_unique(machines, parsed->machine);
  }
  return machines.size() == 1 && !includes(platforms, "any") ? machines[0] : "";
}

std::string Tags::foreign_system() const {
  const auto supported = [](const std::string& tag) {
    const auto parsed = linux_tag(tag);
    return tag == "any" || (parsed && !normalize_platform(parsed->machine).empty());
  };
  if (empty() || std::ranges::any_of(platforms, supported)) return "";
  if (platforms[0].starts_with("win")) return "Windows";
  if (platforms[0].starts_with("macosx")) return "macOS";
  return platforms[0].starts_with("musllinux") ? "musl Linux" : platforms[0];
}

std::string Tags::glibc() const {
  int least = past_last_minor;
  for (const std::string& platform : platforms) {
    if (const auto parsed = linux_tag(platform)) least = std::min(least, parsed->glibc);
  }
  return least == 0 || least == past_last_minor ? "" : fmt::format("2.{}", least);
}

std::string Tags::str() const {
  return fmt::format("{}-{}-{}", join(pythons, "."), join(abis, "."), join(platforms, "."));
}

std::optional<WheelName> WheelName::parse(std::string_view file_name) {
  if (!lower(file_name).ends_with(".whl") || has(file_name, "/") || file_name.size() > 255)
    return std::nullopt;
  const Strings parts = split(file_name.substr(0, file_name.size() - 4), '-');
  size_t version = 1;
  while (version < parts.size() && !is_digit(parts[version][0])) ++version;
  size_t python = version + 1;
  while (python < parts.size() && !is_python_tag(parts[python])) ++python;
  if (python + 2 >= parts.size()) return std::nullopt;
  const auto range = [&](size_t from, size_t to) {
    return join(Strings(parts.begin() + static_cast<ptrdiff_t>(from),
                        parts.begin() + static_cast<ptrdiff_t>(to)),
                "-");
  };
  if (!is_valid_name(range(0, version))) return std::nullopt;
  // Browsers save a second copy as "… (1).whl".
  const std::string platforms = before(before(lower(parts[python + 2]), " "), "(");
  WheelName wheel{normalize_name(range(0, version)), parts[version], range(version + 1, python),
                  Tags{split(lower(parts[python]), '.'), split(lower(parts[python + 1]), '.'),
                       split(platforms, '.')},
                  range(python + 3, parts.size())};
  const std::string abi = wheel.tags.abis[0];
  if (abi != "none" && !abi.starts_with("abi") && !abi.starts_with("pypy") && !is_python_tag(abi)) {
    wheel.stray = fmt::format("{}-{}", abi, wheel.stray);
    wheel.tags.abis = {wheel.tags.pythons[0].starts_with("cp") ? wheel.tags.pythons[0] : "none"};
  }
  return wheel;
}

std::optional<Version> sdist_version(std::string_view file_name, std::string_view name) {
  for (const std::string_view suffix : {".tar.gz", ".zip", ".tar.bz2", ".tgz"}) {
    if (!file_name.ends_with(suffix)) continue;
    const std::string_view stem = file_name.substr(0, file_name.size() - suffix.size());
    for (size_t at = stem.find('-'); at != std::string_view::npos; at = stem.find('-', at + 1)) {
      if (normalize_name(stem.substr(0, at)) == name) return Version::parse(stem.substr(at + 1));
    }
  }
  return std::nullopt;
}

std::string normalize_platform(std::string_view text) {
  const std::string name = replace_all(lower(text), "-", "_");
  if (includes(Strings{"x86_64", "x_86_64", "amd64", "x64", "linux_64", "linux_x86_64"}, name))
    return "x86_64";
  return includes(Strings{"aarch64", "arm64", "linux_aarch64"}, name) ? "aarch64" : "";
}

}  // namespace provision
