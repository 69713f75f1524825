#include "util/confinement.h"

#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/error.h"

namespace provision {
namespace {

constexpr uint64_t reading =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
/// Older headers lack this right, which came with the third version of the interface.
constexpr uint64_t truncating = 1U << 14U;
constexpr uint64_t writing = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG |
                             LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |
                             truncating;
constexpr uint64_t first_versions_rights = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1U) - 1;

}  // namespace

Confinement::Confinement(const std::vector<fs::path>& readable,
                         const std::vector<fs::path>& writable) {
  if (readable.empty()) return;
  const long version =
      syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (version < 1) return;
  const uint64_t handled = first_versions_rights | (version >= 3 ? truncating : 0);
  const landlock_ruleset_attr wanted{.handled_access_fs = handled};
  const long fd = syscall(SYS_landlock_create_ruleset, &wanted, sizeof wanted, 0);
  if (fd < 0) throw system_failure("confine", "a program", errno);
  rules_ = File::adopt(static_cast<int>(fd), "Landlock's rules");

  const auto allow = [&](const fs::path& path, uint64_t rights) {
    const File folder = File::open_read(path);
    const landlock_path_beneath_attr rule{rights & handled, folder.fd()};
    if (syscall(SYS_landlock_add_rule, fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0)
      throw system_failure("confine a program to", path.native(), errno);
  };
  for (const fs::path& folder : readable) allow(folder, reading);
  for (const fs::path& folder : writable) allow(folder, reading | writing);
}

bool Confinement::enter() const {
  return rules_.fd() < 0 || (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                             syscall(SYS_landlock_restrict_self, rules_.fd(), 0) == 0);
}

}  // namespace provision
