#include "prebuilt/situation.h"

namespace provision {

bool Want::names_exactly(const Version& version) const {
  return std::ranges::any_of(versions, [&](const Specifier& each) {
    const auto exact = each.exact();
    return exact && exact->without_local() == version.without_local();
  });
}

}  // namespace provision
