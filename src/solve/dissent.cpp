#include "solve/dissent.h"

#include <fmt/format.h>

#include "spec/gpu_libraries.h"

namespace provision {
namespace {

std::string describe(const Dissent& dissent) {
  if (dissent.conflict) return dissent.conflict->what();
  const Strings majors =
      each_of(dissent.its_majors, [](const Backend& each) { return each.str(); });
  return fmt::format("{} is for CUDA {} only",
                     dissent.stated_as.empty() ? dissent.package : dissent.stated_as,
                     join(majors, " or "));
}

Strings ways_out(const std::vector<Dissent>& dissents, Strings plain) {
  Strings ways;
  for (const Dissent& dissent : dissents) {
    const GpuLibrary* library = GpuLibrary::of(dissent.package);
    if (library == nullptr) continue;
    add_unique(plain, library->name);
    const auto majors = std::ranges::count_if(
        library->flavours, [](const auto& entry) { return entry.first.is_cuda(); });
    if (!dissent.stated_as.empty() && majors > 1)
      add_unique(ways,
                 fmt::format("write `{}` in the place of `{}`, so that it takes each row's CUDA",
                             library->name, dissent.stated_as));
  }
  for (const std::string& name : plain) {
    if (const std::string spelling = GpuLibrary::of(name)->cpu_spelling(); !spelling.empty())
      ways.push_back(fmt::format("write `{}` to have {} on the CPU", spelling, name));
  }
  return ways;
}

}  // namespace

Error disagreement(const std::vector<Dissent>& dissents, const Backend& usual,
                   const std::string& champion, const Strings& plain) {
  auto first = std::ranges::find(dissents, usual, &Dissent::major);
  // With nothing else to go by, a library that lacks some major is no news.
  if (first == dissents.end())
    first = std::ranges::find_if(dissents,
                                 [](const Dissent& each) { return each.conflict.has_value(); });
  if (first == dissents.end()) first = dissents.begin();

  Strings ways = ways_out(dissents, plain);
  if (const std::optional<Error>& conflict = first->conflict) {
    ways.insert(ways.begin(), conflict->hint());
    return conflict->with_hint(join(ways, "; or "));
  }
  std::string message =
      fmt::format("{} is for {}, and {}", champion, first->major.describe(), describe(*first));
  for (const Dissent& other : dissents) {
    if (!includes(first->its_majors, other.major)) continue;
    message += fmt::format("\n\nFor {}, {}", other.major.describe(), describe(other));
    ways.push_back(
        fmt::format("allow versions of the rest that are for {}", other.major.describe()));
  }
  ways.push_back(fmt::format("keep {} in a row of its own", first->package));
  return Conflict(message, join(ways, "; or "));
}

}  // namespace provision
