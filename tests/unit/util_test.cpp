#include "unit/catch.h"
#include "util/encoding.h"
#include "util/resources.h"

namespace provision {

TEST_CASE("text reads the same however it was saved") {
  using namespace std::string_view_literals;
  for (const std::string_view bytes : {"\xEF\xBB\xBFz\r\n"sv, "\xFF\xFEz\0\r\0\n\0"sv, "\0z\0\n"sv})
    CHECK(decode_text(bytes, "f") == "z\n");
  CHECK(has(failure_of([] { decode_text("a\ncaf\xE9", "f"); }), "f:2"));
}

TEST_CASE("threads follow the cgroup and not the CPUs on show") {
  const TempDir root(fs::temp_directory_path());
  write_atomically(root.path() / "proc/self/cgroup", "0::/job\n");
  write_atomically(root.path() / "sys/fs/cgroup/cpu.max", "4600000 100000\n");
  write_atomically(root.path() / "sys/fs/cgroup/job/cpu.max", "max 100000\n");
  write_atomically(root.path() / "sys/fs/cgroup/job/pids.max", "1024\n");
  Resources resources{.cpus = 384};
  resources.apply_cgroups(root.path());
  CHECK(resources.cpus == 46);
  CHECK(resources.threads(1000) == 256);
}

}  // namespace provision
