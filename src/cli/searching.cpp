#include "cli/searching.h"

#include "cli/options.h"
#include "spec/key_scanner.h"

namespace provision {

Options source_options() {
  return {flag("community", "Allow builds by individuals"),
          list("from", "NAME", "Only builds from this source"),
          flag("refresh", "Ask the sources again, however fresh their listings are")};
}

FinderOptions finder_options_from(const Arguments& arguments, Refresh usual) {
  return {.refresh = arguments.flag("refresh") ? Refresh::all : usual,
          .community = arguments.flag("community"),
          .from = arguments.names("from"),
          .skipped = arguments.names("skip-check")};
}

Option torch_option() {
  return value("torch", "X.Y", "The torch that the builds must be for");
}

Key wanted_key_from(const Arguments& arguments) {
  Key key = key_from(arguments).value_or(Key{});
  if (!arguments.flag("torch")) return key;
  const std::string given = trim(arguments.text("torch"));
  const auto version = Version::parse(given);
  if (!version || version->release.size() < 2)
    throw Error(Code::usage, fmt::format("--torch cannot be `{}`", given),
                "give a version such as 2.10, or 2.10.0+cu128");
  Key torch = key_of_torch(given);
  torch.fill_from(key);
  return torch;
}

Json build_json(const ShownBuild& build) {
  return {{"package", build.package},
          {"version", build.version},
          {"key", build.key.str()},
          {"source", text_or_null(build.source)},
          {"trust", text_or_null(build.trust)},
          {"url", text_or_null(build.url)},
          {"sha256", text_or_null(build.sha256)}};
}

}  // namespace provision
