#include "author/name_check.h"

#include "hosting/simple_index.h"
#include "prebuilt/catalogue.h"
#include "session/index_settings.h"
#include "spec/packages.h"
#include "util/interrupt.h"

namespace provision {
namespace {

enum class Presence { unknown, present, absent };

Strings familiar_names(const Project& project) {
  Strings names = common_package_names();
  for (const Catalogue::Package& package : Catalogue::built_in().packages) {
    if (is_valid_name(package.name)) names.push_back(package.name);
  }
  for (const Pin& pin : project.manifest.pins) names.push_back(pin.name);
  for (const LockedRow& row : project.lock.rows) {
    for (const LockedPackage& package : row.packages) names.push_back(package.name);
  }
  return names;
}

std::vector<Presence> ask_indexes(Session& session, const Manifest& manifest,
                                  const Strings& names) {
  std::vector<Presence> answers(names.size(), Presence::unknown);
  NetworkOptions brief = session.http.options();
  brief.retries = 0;
  brief.timeout = std::min(brief.timeout, 3U);
  Http http(brief, session.http.credentials(), session.reporter);
  Indexes indexes(http, index_urls(session.settings, manifest));
  std::atomic<bool> is_down{brief.offline};
  parallel_for(names.size(), session.resources.threads(16), [&](size_t i) {
    const IndexRef index = manifest.index_for(names[i]);
    if (is_down || index.is_pytorch()) return;
    try {
      const bool is_there = !indexes.files(index, names[i]).empty();
      answers[i] = is_there ? Presence::present : Presence::absent;
    } catch (const Error& error) {
      throw_if_interrupted();
      is_down = true;
      session.reporter.debug(error.what());
    }
  });
  return answers;
}

}  // namespace

void warn_of_unknown_names(Session& session, const Project& project, const Strings& names) {
  if (names.empty()) return;
  const std::vector<Presence> answers = ask_indexes(session, project.manifest, names);
  const Strings familiar = familiar_names(project);
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string& name = names[i];
    const bool is_absent = answers[i] == Presence::absent;
    // The index has many a misspelling, and many a package that is one letter from a short name.
    if (answers[i] == Presence::present && name.size() < 8 && package_of_module(name).empty())
      continue;
    const std::string likely = likely_name(name, familiar, is_absent ? 2 : 1);
    const std::string question = likely.empty() ? "" : fmt::format("; did you mean `{}`?", likely);
    if (is_absent) {
      session.reporter.warn(fmt::format("the index has no package `{}`{}", name, question));
    } else if (!likely.empty()) {
      session.reporter.warn(fmt::format("`{}` is added as it is{}", name, question));
    }
  }
}

}  // namespace provision
