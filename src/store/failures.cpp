#include "store/failures.h"

#include "util/text.h"

namespace provision {

void warn_of(const Failures& failures, Reporter& reporter) {
  for (const auto& [source, error] : failures) {
    if (error.code() == Code::integrity) {
      reporter.warn(error.headline() + "; another source had the right file");
      continue;
    }
    // One warning serves for all the files of a bundle, so it names none.
    const bool is_about_login = source.is_s3() && has(error.hint(), "login");
    reporter.warn(fmt::format("{} failed, so another source was used; {}",
                              before(source.shown(), "/wheels/"),
                              is_about_login ? error.hint() : "-v shows why"));
  }
}

Error summary_of(const Failures& failures, const std::string& package) {
  if (failures.empty())
    return {Code::network, fmt::format("{} has no source to fetch from", package),
            "run the command again"};
  const Error* leading = &failures.back().error;
  for (auto at = failures.rbegin(); at != failures.rend(); ++at) {
    if (at->error.code() == Code::integrity) leading = &at->error;
  }
  std::string others;
  for (const auto& [source, error] : failures) {
    if (&error != leading)
      others += fmt::format("\n  {}\n    ({})", error.headline(), error.hint());
  }
  return {leading->code(),
          fmt::format("{}: {}{}{}", package, leading->what(),
                      others.empty() ? "" : "\n\nIts other sources failed too:", others),
          leading->hint()};
}

}  // namespace provision
