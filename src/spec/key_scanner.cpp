#include "spec/key_scanner.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "spec/tags.h"
#include "spec/torch.h"
#include "util/cursor.h"
#include "util/error.h"

namespace provision {
namespace {

bool is_separator(char c) {
  return c == '-' || c == '_' || c == '.' || c == '+' || c == '/' || c == ',' || c == ' ';
}

/// Reads one of `labels`, an optional separator and a number.
std::string labelled_number(Cursor& cursor, std::initializer_list<std::string_view> labels) {
  if (cursor.accept_any(labels).empty()) return "";
  cursor.accept_any({"-rel-", "-", "_", ".", "=="});
  std::string digits = cursor.take_while(is_digit);
  // A long undotted number is whole: in "cu128.20260217" a date follows.
  if (digits.empty() || digits.size() > 2) return digits;
  const char dot = cursor.peek();
  for (int parts = 1; parts < 3 && (dot == '.' || dot == '_') && cursor.peek() == dot; ++parts) {
    Cursor ahead{cursor.rest.substr(1)};
    const std::string part = ahead.take_while(is_digit);
    if (part.empty() || part.size() > 2) break;
    digits.append(".").append(part);
    cursor = ahead;
  }
  return digits;
}

Strings undotted_torches(const std::string& digits) {
  Strings readings;
  if (digits.size() < 2 || digits.size() > 4) return readings;
  for (size_t minor = 1; minor <= 2 && minor < digits.size(); ++minor) {
    const std::string patch = digits.substr(1 + minor);
    if (patch.size() > 1 || (minor == 2 && digits[1] == '0')) continue;
    const std::string text = fmt::format("{}.{}{}{}", digits[0], digits.substr(1, minor),
                                         patch.empty() ? "" : ".", patch);
    if (torch_is_plausible(Version::of(text), {}, {})) readings.push_back(text);
  }
  // "torch220" and "torch230" are older releases, not ones far in the future.
  if (readings.size() == 2 && Version::of(readings[1]).part(1) >= 20) readings.pop_back();
  return readings;
}

/// "a0" or ".dev20260525" after a full version.
std::string snapshot_suffix(Cursor& cursor) {
  Cursor ahead = cursor;
  const std::string_view label = ahead.accept_any({".dev", "dev", "rc", "a"});
  const std::string digits = ahead.take_while(is_digit);
  if (label.empty() || digits.empty() || (label == "a" && digits != "0")) return "";
  // NGC's torch ends in a commit, which is no part of a key.
  if (Cursor local = ahead; label == "a" && local.accept("+")) {
    const std::string commit = local.take_while(is_alnum);
    if (commit.size() >= 7 && is_hex(commit, commit.size())) {
      if (local.accept(".nv")) local.take_dotted();
      ahead = local;
    }
  }
  cursor = ahead;
  return fmt::format("{}{}", label == "dev" ? ".dev" : label, digits);
}

bool read_torch(Cursor& cursor, KeyParts& found) {
  const std::string digits = labelled_number(cursor, {"pytorch", "torch", "pyt", "pt"});
  if (!has(digits, ".")) {
    found.torch_readings = undotted_torches(digits);
    if (found.torch_readings.empty()) return false;
    if (found.torch_readings.size() == 1) found.key.torch = found.torch_readings[0];
  } else {
    const Version version = Version::of(digits);
    if (version.part(0) == 0 || (version.part(0) > 4 && !is_ngc_release(version))) return false;
    found.key.torch = digits + (version.release.size() == 3 ? snapshot_suffix(cursor) : "");
    found.torch_readings = {found.key.torch};
  }
  found.key.torch_or_higher =
      !cursor.accept_any({"andhigher", "-andhigher", "_and_higher", "-and-higher"}).empty();
  return true;
}

bool read_cuda(Cursor& cursor, KeyParts& found) {
  std::string digits = labelled_number(cursor, {"cuda", "cu"});
  if (!has(digits, ".")) {
    // "cu92" is 9.2 and "cu12" is any 12; "cu1281" is 12.8.1.
    const size_t major = digits.starts_with('1') || digits.starts_with('2') ? 2 : 1;
    if (digits.size() > major + 2) return false;
    if (digits.size() > major)
      digits = fmt::format("{}.{}", digits.substr(0, major), digits[major]);
  }
  const Version version = Version::of(digits);
  if (version.part(0) < 8 || version.part(0) > 29 || version.part(1) > 9) return false;
  found.key.backend = Backend::cuda(version.str()).shortened(2);
  if (cursor.peek() == 'x' && !is_alnum(cursor.peek(1))) cursor.accept("x");
  return true;
}

bool read_rocm(Cursor& cursor, KeyParts& found) {
  const std::string digits = labelled_number(cursor, {"rocm"});
  if (digits.empty() || (!has(digits, ".") && digits.size() > 3)) return false;
  found.key.backend =
      Backend::rocm(has(digits, ".") ? digits : fmt::to_string(fmt::join(digits, ".")));
  return true;
}

bool read_other_variant(Cursor& cursor, KeyParts& found) {
  if (cursor.accept("cpu")) {
    found.key.backend = Backend::cpu();
  } else if (cursor.accept("xpu")) {
    found.key.backend = Backend::xpu();
  }
  cursor.accept_any({"only", "avx512", "avx2", "avx"});
  return !found.key.backend.empty() && !is_alpha(cursor.peek());
}

bool read_python(Cursor& cursor, KeyParts& found) {
  std::string digits = labelled_number(cursor, {"python", "py", "cp"});
  if (cursor.peek() == 't' && !cursor.rest.starts_with("torch") && cursor.accept("t"))
    digits += 't';
  found.key.python = PythonVersion::of(digits);
  return !found.key.python.empty();
}

bool read_abi(Cursor& cursor, KeyParts& found) {
  const bool labelled =
      !cursor.accept_any({"cxx11abi", "cxx11_abi", "cxx11-abi", "cxx11.abi"}).empty();
  if (!labelled && !cursor.accept("abi")) return false;
  const std::string_view value =
      cursor.accept_any({"true", "false", "-true", "-false", "_true", "_false", "=true", "=false"});
  const std::string_view digit = value.empty() && labelled ? cursor.accept_any({"1", "0"}) : "";
  found.key.cxx11abi = !value.ends_with("false") && digit != "0";
  return !value.empty() || (labelled && !is_alnum(cursor.peek())) || !digit.empty();
}

std::optional<Arch> take_arch(Cursor& cursor) {
  std::string text = cursor.take_while(is_digit);
  if ((text.size() == 1 || (text.size() == 2 && text[0] == '1')) && cursor.peek() == '.' &&
      is_digit(cursor.peek(1))) {
    cursor.accept(".");
    text.append(".").append(cursor.take_while(is_digit));
  }
  if (!is_alpha(cursor.peek(1))) text += cursor.accept_any({"a", "f"});
  const auto arch = Arch::parse(text);
  return arch && arch->number >= 30 && arch->number < 200 ? arch : std::nullopt;
}

bool read_gpus(Cursor& cursor, KeyParts& found) {
  const std::string_view label = cursor.accept_any({"sm", "arch", "ptx"});
  if (label.empty()) return false;
  cursor.accept_any({"_", "-", "."});
  Archs& list = label == "ptx" ? found.key.gpu.portable : found.key.gpu.native;
  for (Cursor ahead = cursor; const auto arch = take_arch(ahead);) {
    list.push_back(*arch);
    cursor = ahead;
    if (ahead.accept_any({"-", "_", ".", ",", "+"}).empty()) break;
  }
  sort_unique(list);
  return !list.empty();
}

/// These two are read only in a key, and never in an address, where they are also parts of names
/// and where stored locks depend on their being passed over.
bool read_any_rocm(Cursor& cursor, KeyParts& found) {
  found.key.backend = Backend::rocm("");
  return cursor.accept("rocm") && !is_alnum(cursor.peek());
}

bool read_gfx(Cursor& cursor, KeyParts& found) {
  if (!cursor.rest.starts_with("gfx")) return false;
  const std::string generic = before(cursor.rest, "-generic") + "-generic";
  auto target = Arch::parse(generic);
  if (!target || !cursor.accept(generic)) target = Arch::parse(cursor.take_while(is_alnum));
  if (target) found.key.gpu.native = target->processors();
  return target.has_value();
}

bool read_platform(Cursor& cursor, KeyParts& found) {
  cursor.accept_any({"linux_", "linux-"});
  found.key.platform = normalize_platform(
      cursor.accept_any({"x86_64", "x86-64", "x_86_64", "amd64", "aarch64", "arm64"}));
  return !found.key.platform.empty();
}

/// Whether a part may start here. Parts are glued to each other and to commit hashes
/// ("2a420edpt2.0.0"), but "gpt2.5" and "conform90" hold none.
bool may_start(std::string_view text, size_t at, size_t last_end) {
  if (at == last_end || !is_alpha(text[at - 1])) return true;
  size_t start = at;
  while (start > 0 && is_hex(text.substr(start - 1, 1), 1)) --start;
  return at - start >= 6;
}

std::string text_of_part(const std::string& part) {
  return part;
}

template <class Part>
std::string text_of_part(const Part& part) {
  return part.str();
}

template <class Part>
void merge_part(Part& into, const Part& value, const char* label, std::string& problem) {
  if (refines(value, into)) {
    into = value;
  } else if (!refines(into, value) && problem.empty()) {
    problem = fmt::format("it states {} twice ({} and {})", label, text_of_part(into),
                          text_of_part(value));
  }
}

void merge(KeyParts& into, const KeyParts& part) {
  merge_part(into.key.torch, part.key.torch, "torch", into.problem);
  merge_part(into.key.backend, part.key.backend, "the CUDA variant", into.problem);
  merge_part(into.key.python, part.key.python, "Python", into.problem);
  merge_part(into.key.platform, part.key.platform, "the platform", into.problem);
  if (into.torch_readings.empty() || !part.key.torch.empty())
    into.torch_readings = part.torch_readings;
  if (!into.key.torch.empty()) into.torch_readings = {into.key.torch};
  into.key.torch_or_higher = into.key.torch_or_higher || part.key.torch_or_higher;
  if (into.key.cxx11abi && part.key.cxx11abi && into.key.cxx11abi != part.key.cxx11abi)
    into.problem = "it states cxx11abi twice";
  if (part.key.cxx11abi) into.key.cxx11abi = part.key.cxx11abi;
  into.key.gpu.merge(part.key.gpu);
}

}  // namespace

KeyParts scan_key(std::string_view text, Scan mode) {
  const std::string lowered = lower(text);
  const std::string_view all = lowered;
  KeyParts result;
  size_t last_end = 0;
  std::vector readers{read_torch,  read_cuda, read_rocm, read_other_variant,
                      read_python, read_abi,  read_gpus, read_platform};
  if (mode == Scan::whole) readers.insert(readers.end(), {read_any_rocm, read_gfx});
  for (size_t at = 0; at < all.size();) {
    if (is_separator(all[at]) || !may_start(all, at, last_end)) {
      ++at;
      continue;
    }
    const size_t start = at;
    for (const auto reader : readers) {
      Cursor cursor{all.substr(at)};
      KeyParts part;
      if (!reader(cursor, part)) continue;
      merge(result, part);
      at = last_end = all.size() - cursor.rest.size();
      break;
    }
    if (at != start) continue;
    if (mode == Scan::search) {
      ++at;
      continue;
    }
    const std::string word(all.substr(at, all.find_first_of("-+/", at) - at));
    const auto model = is_digit(word[0]) ? std::nullopt : arch_of_model(word);
    if (!model || !model->has_readable_code()) {
      const std::string label = Cursor{word}.take_while(is_alpha);
      const Strings labels{"torch", "cu", "py", "cxx11abi", "sm", "gfx", "cpu", "rocm", "aarch64"};
      result.problem = fmt::format("`{}` is not understood{}", word,
                                   includes(labels, label) ? "" : did_you_mean(label, labels));
      break;
    }
    result.key.gpu.merge({{*model}});
    at = last_end = at + word.size();
  }
  if (mode == Scan::whole && result.problem.empty() && last_end == 0)
    result.problem = "it states nothing";
  return result;
}

Strings plausible_torches(const Strings& readings, const Key& key) {
  Strings kept;
  for (const std::string& reading : readings) {
    const Version version = Version::of(reading);
    // ROCm 6 came out after torch 2.1, and ROCm 5 was gone long before 2.10.
    const Version rocm = key.backend.is_rocm() ? key.backend.version() : Version{};
    const bool rocm_differs =
        !rocm.empty() && (rocm.part(0) >= 6) != (version >= Version::of("2.2"));
    if (!rocm_differs && torch_is_plausible(version, key.backend, key.python))
      kept.push_back(reading);
  }
  return kept;
}

Key parse_key(std::string_view text) {
  const std::string trimmed = trim(text);
  if (lower(trimmed) == "any") return {};
  const auto fail = [&](const std::string& why) {
    return Error(Code::usage, fmt::format("bad key `{}`: {}", trimmed.substr(0, 200), why),
                 "a key reads like torch2.10.0+cu128-py3.12-sm90, or is \"any\"");
  };
  if (trimmed.empty() || trimmed.size() > 400) throw fail("it is empty or too long");
  KeyParts parts = scan_key(trimmed, Scan::whole);
  if (!parts.problem.empty()) throw fail(parts.problem);
  if (parts.torch_readings.size() > 1) {
    Strings readings = plausible_torches(parts.torch_readings, parts.key);
    if (readings.size() != 1)
      throw fail(
          fmt::format("torch may be {}; write it with dots", join(parts.torch_readings, " or ")));
    parts.key.torch = readings[0];
  }
  Key& key = parts.key;
  if (!key.gpu.hip_targets().empty()) {
    key.fill_from({.backend = Backend::rocm("")});
    if (!key.backend.is_rocm()) throw fail("only a ROCm build has a gfx part");
  }
  if (key.gpu.part_for(key.backend) != key.gpu) throw fail("only a CUDA build has an sm part");
  return key;
}

Key key_of_torch(std::string_view version) {
  return {.torch = Version::of(before(version, "+")).str(),
          .backend = scan_key(after(version, "+"), Scan::search).key.backend};
}

}  // namespace provision
