#include "session/python_choice.h"

#include "host/host.h"
#include "util/environ.h"

namespace provision {
namespace {

bool has_torch(const std::optional<Python>& python) {
  if (!python) return false;
  std::vector<fs::path> sites =
      those(python->sites, [](const fs::path& site) { return is_allowed(site, Use::read); });
  return find_torch(sites).has_value();
}

}  // namespace

std::optional<Python> named_python(Session& session) {
  const std::string& named = session.settings.python;
  if (named.empty()) return std::nullopt;
  if (const auto version = PythonVersion::parse(named)) return session.pythons.find(*version);
  const fs::path program = find_program(expand_home(named));
  auto python = program.empty() ? std::nullopt : session.pythons.describe(program);
  if (!python)
    throw Error(Code::usage, fmt::format("--python {} is not a CPython that runs", named),
                "give a version such as 3.12, or the path of an interpreter");
  return python;
}

PythonVersion requested_python(Session& session) {
  if (const auto version = PythonVersion::parse(session.settings.python)) return *version;
  return named_python(session).value_or(Python{}).version;
}

fs::path program_in_use(Session& session) {
  fs::path usual = find_program("python3");
  fs::path plain = find_program("python");
  if (usual.empty()) return plain;
  if (plain.empty() || is_same_file(usual, plain)) return usual;
  const bool only_plain_has_torch =
      has_torch(session.pythons.describe(plain)) && !has_torch(session.pythons.describe(usual));
  return only_plain_has_torch ? plain : usual;
}

std::optional<Python> system_python(Session& session) {
  const fs::path program = program_in_use(session);
  auto python = program.empty() ? std::nullopt : session.pythons.describe(program);
  return python ? python : session.pythons.find({});
}

PythonVersion python_for(Session& session, const PythonWish& wish) {
  if (!wish.stated.empty()) return wish.stated;
  PythonVersion usual =
      session.pythons.find({}).value_or(Python{.version = fallback_python()}).version;
  if (wish.allows(usual)) return usual;
  constexpr unsigned oldest_minor = 7;
  constexpr unsigned newest_minor = 25;
  const PythonVersions present = each_of(session.pythons.all(), &Python::version);
  PythonVersions allowed;
  for (unsigned minor = newest_minor; minor >= oldest_minor; --minor) {
    if (wish.allows({3, minor})) allowed.emplace_back(3, minor);
  }
  if (allowed.empty()) return usual;
  return std::ranges::min(allowed, {}, [&](const PythonVersion& python) {
    return std::pair(!includes(present, python), std::max(python.minor(), usual.minor()) -
                                                     std::min(python.minor(), usual.minor()));
  });
}

PythonVersion fallback_python() {
  return {3, 12};
}

}  // namespace provision
