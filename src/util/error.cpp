#include "util/error.h"

#include <cerrno>
#include <system_error>

namespace provision {

Error system_failure(std::string_view action, std::string_view path, int number) {
  std::string hint;
  if (number == ENOSPC || number == EDQUOT || number == EFBIG) {
    hint =
        "free some space there (`provision cache prune` may help), or choose another --cache-dir "
        "or --env";
  } else if (number == EACCES || number == EPERM || number == EROFS) {
    hint = "make that folder writable, or choose another one (--env, --cache-dir)";
  }
  return {Code::failure,
          fmt::format("cannot {} {}: {}", action, path, std::generic_category().message(number)),
          hint};
}

}  // namespace provision
