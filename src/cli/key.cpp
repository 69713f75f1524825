#include "cli/options.h"
#include "cli/output.h"
#include "spec/key_guess.h"
#include "spec/key_scanner.h"

namespace provision {
namespace {

Result run_key(const Arguments& arguments, Session& session) {
  const std::string address = arguments.text("url");
  KeyGuess guess;
  if (address.empty()) {
    const Location manifest = Location::of("");
    const Destination destination(session, manifest, Destination::Access::read,
                                  preference_at(manifest));
    guess.key = key_in_use(session, destination);
  } else {
    guess = guess_key(address);
    // A bare word is a key that somebody typed, which gets the strict reading.
    if (!guess.wheel && !has(address, "/")) guess = {parse_key(address)};
  }
  if (!guess.ambiguous_torch.empty())
    session.reporter.warn(
        fmt::format("the name may mean torch {}; `provision add` looks at the binaries",
                    join(guess.ambiguous_torch, " or ")));
  Result result{key_json(guess.key), guess.key.str() + "\n"};
  if (guess.wheel) {
    const Tags& tags = guess.wheel->tags;
    result.json.update({{"name", guess.wheel->name},
                        {"version", guess.wheel->version},
                        {"tags", tags.str()},
                        {"abi3", text_or_null(tags.abi3_python().str())}});
    if (!tags.foreign_system().empty())
      session.reporter.warn(fmt::format("this is a wheel for {}", tags.foreign_system()));
  }
  return result;
}

}  // namespace

CommandSpec key_command() {
  return {"key",
          "Print the key of the environment, or the one that a link states",
          {{"url", Option::Kind::positional, "URL", "A wheel's link or name; it is not fetched"}},
          {"provision key",
           "provision key ext-1.0+cu12torch2.8cxx11abiTRUE-cp312-cp312-linux_x86_64.whl"},
          run_key};
}

}  // namespace provision
