#include <random>

#include "unit/catch.h"
#include "util/bulk_writer.h"
#include "util/relay.h"

namespace provision {
namespace {

std::string noise(size_t size) {
  std::mt19937 chance(3);
  std::string period(4099, '\0');
  for (char& byte : period) byte = static_cast<char>(chance());
  std::string bytes;
  while (bytes.size() < size) bytes += period;
  return bytes.substr(0, size);
}

/// In steps that fit no block evenly.
void send(Relay& relay, std::string_view bytes) {
  while (!bytes.empty()) {
    const std::span<char> room = relay.room();
    const size_t size = bytes.copy(room.data(), std::min<size_t>(room.size(), 300'001));
    relay.filled(size);
    bytes.remove_prefix(size);
  }
  relay.finish();
}

}  // namespace

TEST_CASE("a relayed stream reaches every consumer whole, by any route to the disk") {
  const TempDir folder(fs::current_path());
  for (const size_t size : {size_t{0}, 9 * Relay::block_size, 17 * Relay::block_size + 777}) {
    const std::string bytes = noise(size);
    for (const size_t threads : {0, 1, 2}) {
      using Route = BulkWriter::Route;
      const std::vector<std::optional<Route>> routes{Route::lazy, Route::cached, Route::direct, {}};
      for (const std::optional<Route>& route : routes) {
        CAPTURE(size, threads, route.has_value(), route.value_or(Route::lazy));
        remove_tree(folder.path() / "file");
        const File file = File::create(folder.path() / "file");
        // It ends in the middle of the larger files.
        int looks = 0;
        DirectAllowance allowance([&] {
          return ++looks == 1 ? std::optional(std::chrono::milliseconds(0)) : std::nullopt;
        });
        BulkWriter writer = route ? BulkWriter(file, *route) : BulkWriter(file, allowance);
        std::string copy;
        Relay relay({[&](std::string_view block) { writer.write(block); },
                     [&](std::string_view block) { copy += block; }},
                    threads);
        send(relay, bytes);
        CHECK((copy == bytes));
        CHECK((read_file(folder.path() / "file") == bytes));
      }
    }
  }
}

TEST_CASE("direct writes go on through a fast disk's stalls, and end soon on a slow one") {
  constexpr uint64_t megabyte = 1'000'000;
  const auto megabytes_granted = [](std::chrono::milliseconds wait_for_each) {
    std::chrono::milliseconds waited = std::chrono::hours(1);
    DirectAllowance allowance([&] { return waited; });
    int granted = 0;
    for (int i = 0; i < 10'000; ++i) {
      if (!allowance.grants(megabyte)) continue;
      ++granted;
      waited += wait_for_each;
      if (i % 1000 == 500) waited += std::chrono::seconds(2);
    }
    return granted;
  };
  CHECK(megabytes_granted(std::chrono::milliseconds(1)) == 10'000);
  CHECK(megabytes_granted(std::chrono::milliseconds(5)) < 200);
  CHECK_FALSE(DirectAllowance([] { return std::nullopt; }).grants(megabyte));
  CHECK(DirectAllowance::waited_on_this_machine());
}

TEST_CASE("a consumer's failure on any block reaches the producer") {
  const std::string bytes = noise(6 * Relay::block_size + 1);
  for (const size_t threads : {0, 1}) {
    for (size_t failing = 0; failing < 7; ++failing) {
      size_t seen = 0;
      Relay relay({[&](std::string_view /*block*/) {
                    if (seen++ == failing) throw Error(Code::failure, "full");
                  }},
                  threads);
      CHECK(has(failure_of([&] { send(relay, bytes); }), "full"));
    }
  }
}

}  // namespace provision
