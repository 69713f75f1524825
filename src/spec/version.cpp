#include "spec/version.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tuple>

#include "util/cursor.h"

namespace provision {
namespace {

uint64_t number(std::string_view digits) {
  return digits.empty() ? 0 : to_number(digits).value_or(UINT64_MAX);
}

/// An optional separator, one of `labels`, and an optional number.
std::optional<std::pair<char, uint64_t>> take_suffix(
    Cursor& cursor, std::initializer_list<std::string_view> labels) {
  Cursor ahead = cursor;
  ahead.accept_any({"-", "_", "."});
  const std::string_view label = ahead.accept_any(labels);
  if (label.empty()) return std::nullopt;
  ahead.accept_any({"-", "_", "."});
  const uint64_t value = number(ahead.take_while(is_digit));
  cursor = ahead;
  return std::pair(label[0] == 'a' || label[0] == 'b' ? label[0] : 'r', value);
}

/// Most versions are only numbers and dots, and matching rows to builds reads very many.
std::optional<Version> parse_plain(std::string_view text) {
  Version version;
  version.release.reserve(3);
  while (true) {
    const size_t dot = text.find('.');
    const auto part = to_number(text.substr(0, dot));
    if (!part) return std::nullopt;
    version.release.push_back(*part);
    if (dot == std::string_view::npos) return version;
    text.remove_prefix(dot + 1);
  }
}

auto suffix_rank(const Version& version) {
  std::pair<char, uint64_t> pre = version.pre.value_or(std::pair<char, uint64_t>('z', 0));
  if (!version.pre && !version.post && version.dev) pre.first = '0';
  return std::tuple(pre, version.post, !version.dev, version.dev);
}

/// Numbers sort above words, and by value.
auto local_rank(const std::string& part) {
  return std::tuple(all_digits(part), all_digits(part) ? part.size() : 0, part);
}

bool has_prefix(const Version& version, const Version& prefix, size_t parts) {
  return version.epoch == prefix.epoch && version.prefix(parts) == prefix.prefix(parts);
}

}  // namespace

std::optional<Version> Version::parse(std::string_view text) {
  if (text.empty()) return std::nullopt;
  if (auto plain = parse_plain(text)) return plain;
  const std::string lowered = lower(trim(text));
  Cursor cursor{lowered};
  cursor.accept("v");
  Version version;
  std::string numbers = cursor.take_dotted();
  if (all_digits(numbers) && cursor.accept("!")) {
    version.epoch = number(numbers);
    numbers = cursor.take_dotted();
  }
  if (numbers.empty()) return std::nullopt;
  for (const std::string& part : split(numbers, '.')) version.release.push_back(number(part));
  version.pre = take_suffix(cursor, {"alpha", "a", "beta", "b", "preview", "pre", "c", "rc"});
  if (cursor.peek() == '-' && is_digit(cursor.peek(1))) {
    cursor.accept("-");
    version.post = number(cursor.take_while(is_digit));
  } else if (const auto post = take_suffix(cursor, {"post", "rev", "r"})) {
    version.post = post->second;
  }
  if (const auto dev = take_suffix(cursor, {"dev"})) version.dev = dev->second;
  for (bool more = cursor.accept("+"); more; more = !cursor.accept_any({"-", "_", "."}).empty()) {
    std::string part = cursor.take_while(is_alnum);
    if (part.empty()) return std::nullopt;
    if (all_digits(part)) part.erase(0, std::min(part.find_first_not_of('0'), part.size() - 1));
    version.local.push_back(part);
  }
  return cursor.done() ? std::optional(version) : std::nullopt;
}

Version Version::without_local() const {
  Version result = *this;
  result.local.clear();
  return result;
}

Version Version::prefix(size_t parts) const {
  Version result;
  for (size_t i = 0; i < parts; ++i) result.release.push_back(part(i));
  return result;
}

std::string Version::str() const {
  std::string text = epoch == 0 ? "" : fmt::format("{}!", epoch);
  text += fmt::to_string(fmt::join(release, "."));
  if (pre) text += fmt::format("{}{}{}", pre->first, pre->first == 'r' ? "c" : "", pre->second);
  if (post) text += fmt::format(".post{}", *post);
  if (dev) text += fmt::format(".dev{}", *dev);
  if (!local.empty()) text += fmt::format("+{}", join(local, "."));
  return text;
}

std::strong_ordering Version::operator<=>(const Version& other) const {
  if (empty() != other.empty()) return other.empty() <=> empty();
  if (epoch != other.epoch) return epoch <=> other.epoch;
  for (size_t i = 0; i < std::max(release.size(), other.release.size()); ++i) {
    if (part(i) != other.part(i)) return part(i) <=> other.part(i);
  }
  if (const auto order = suffix_rank(*this) <=> suffix_rank(other); std::is_neq(order))
    return order;
  for (size_t i = 0; i < std::min(local.size(), other.local.size()); ++i) {
    if (local[i] != other.local[i]) return local_rank(local[i]) <=> local_rank(other.local[i]);
  }
  return local.size() <=> other.local.size();
}

std::string newer_of(const std::string& a, const std::string& b) {
  return Version::of(a) < Version::of(b) ? b : a;
}

std::optional<Specifier> Specifier::parse(std::string_view text) {
  Specifier specifier;
  for (const std::string& piece : split(text, ',')) {
    Cursor cursor{piece};
    cursor.skip_spaces();
    if (cursor.done()) continue;
    Clause clause{std::string(cursor.accept_any({"===", "==", "!=", "~=", "<=", ">=", "<", ">"})),
                  trim(cursor.rest)};
    if (clause.comparison.empty() || !is_word(clause.text, ".*+!-_")) return std::nullopt;
    // Old metadata has ">=3.6.*", which every installer reads as ">=3.6".
    clause.wildcard = clause.text.ends_with(".*");
    clause.version =
        Version::of(clause.text.substr(0, clause.text.size() - (clause.wildcard ? 2 : 0)));
    if (clause.version.empty() && clause.comparison != "===") return std::nullopt;
    if (clause.comparison == "~=" && clause.version.release.size() < 2) return std::nullopt;
    specifier.clauses_.push_back(clause);
  }
  return specifier;
}

bool Specifier::Clause::allows(const Version& candidate) const {
  const Version bare = candidate.without_local();
  if (comparison == "===") return lower(text) == candidate.str();
  if (comparison == "==" || comparison == "!=") {
    const bool equal = wildcard ? has_prefix(candidate, version, version.release.size())
                                : (version.local.empty() ? bare : candidate) == version;
    return equal == (comparison == "==");
  }
  if (comparison == "~=")
    return bare >= version && has_prefix(candidate, version, version.release.size() - 1);
  if (comparison == "<=") return bare <= version;
  if (comparison == ">=") return bare >= version;
  if (comparison == "<") {
    // "<2" excludes the pre-releases of 2.
    Version bound = version;
    if (!bound.is_prerelease()) bound.dev = 0;
    return bare < bound;
  }
  // ">2" excludes the post-releases of 2.
  Version base = bare;
  if (base.post && !version.post && !version.dev) base.post = base.dev = std::nullopt;
  return bare > version && base != version;
}

bool Specifier::allows(const Version& version) const {
  return std::ranges::all_of(clauses_,
                             [&](const Clause& clause) { return clause.allows(version); });
}

std::optional<Version> Specifier::exact() const {
  for (const Clause& clause : clauses_) {
    if (clause.comparison.starts_with("==") && !clause.wildcard) return clause.version;
  }
  return std::nullopt;
}

std::string Specifier::str() const {
  Strings parts;
  for (const Clause& clause : clauses_) parts.push_back(clause.comparison + clause.text);
  return join(parts, ",");
}

bool refines(std::string_view precise, std::string_view rough) {
  return rough.empty() || precise == rough ||
         (precise.starts_with(rough) && precise[rough.size()] == '.');
}

}  // namespace provision
