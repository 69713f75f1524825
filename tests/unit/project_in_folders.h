#pragma once

// A project whose indexes are folders, and whose solver is a plain search in place of uv.

#include "util/hash.h"
#include "util/replacement.h"
#include "workflow/workspace.h"

namespace provision {

/// Takes each requirement in turn, at its preferred version or else its newest, and goes back where
/// that fails. It knows no extras or markers.
inline std::optional<Versions> search_plainly(Requirements pending, Versions chosen,
                                              const Problem& problem, const Universe& universe) {
  if (pending.empty()) return chosen;
  const Requirement next = pending.front();
  pending.erase(pending.begin());
  if (chosen.contains(next.name)) {
    if (!next.specifier.allows(chosen.at(next.name))) return std::nullopt;
    return search_plainly(pending, chosen, problem, universe);
  }
  std::vector<Version> versions = each_of(universe.offers(next.name), &Offer::version);
  std::ranges::sort(versions, std::greater());
  std::ranges::stable_partition(versions, [&](const Version& version) {
    return problem.preferences.contains(next.name) &&
           problem.preferences.at(next.name) == version.str();
  });
  for (const Version& version : versions) {
    const auto forbids = [&](const Requirement& each) {
      return each.name == next.name && !each.specifier.allows(version);
    };
    if (forbids(next) || std::ranges::any_of(problem.constraints, forbids)) continue;
    chosen[next.name] = version;
    Requirements more = pending;
    append(more, universe.metadata(next.name, version).requirements);
    if (auto solution = search_plainly(more, chosen, problem, universe)) return solution;
  }
  return std::nullopt;
}

inline Either<Versions, Unsolvable> solve_plainly(const Problem& problem,
                                                  const Universe& universe) {
  if (auto solution = search_plainly(problem.requirements, {}, problem, universe)) return *solution;
  return Unsolvable{"nothing fits"};
}

/// "NAME VERSION", and then what it requires.
inline std::string metadata_text(const Strings& words) {
  std::string text = fmt::format("Name: {}\nVersion: {}\n", words.at(0), words.at(1));
  for (size_t i = 2; i < words.size(); ++i) text += "Requires-Dist: " + words[i] + "\n";
  return text;
}

struct ProjectInFolders {
  /// Each release is as for `metadata_text`. `@TAG` among its words is its platform, and a version
  /// such as `2.7.1+cu128` is in that folder of PyTorch's index.
  ProjectInFolders(const std::string& manifest, const Strings& releases)
      : session({.cache_dir = root.path() / "cache",
                 .index_url = "file://" + (root.path() / "simple").string(),
                 .indexes = {"pytorch=file://" + (root.path() / "whl").string()},
                 .no_default_sources = true},
                reporter),
        workspace(session, Project{.location = Location::of(root.path() / "wheels.toml"),
                                   .manifest = Manifest::parse(manifest, "wheels.toml")}),
        namesakes(workspace.project.manifest, lazy([] { return std::vector<OtherIndex>{}; }),
                  workspace.indexes, session.http, session.store),
        services{workspace.index_client, namesakes, session.store, session.cache,
                 workspace.uv,           reporter,  solve_plainly} {
    for (const std::string& release : releases) publish(words(release));
    workspace.project.read_inputs(session.http);
  }

  void publish(Strings parts) const {
    const auto tag = std::ranges::find_if(parts, [](const std::string& s) { return s[0] == '@'; });
    const std::string file = fmt::format("{}-{}-py3-none-{}.whl", parts[0], parts[1],
                                         tag == parts.end() ? "any" : tag->substr(1));
    if (tag != parts.end()) parts.erase(tag);
    const std::string variant = after(parts[1], "+");
    const fs::path folder =
        root.path() / (variant.empty() ? "simple" : "whl/" + variant) / parts[0];
    write_atomically(folder / file, file, Durable::no);
    write_atomically(folder / (file + ".metadata"), metadata_text(parts), Durable::no);
    const std::string link =
        fmt::format(R"(<a href="{}#sha256={}" data-core-metadata="true">x</a>)",
                    percent_encode(file), sha256_of(file));
    write_atomically(folder / "index.html",
                     read_if_present(folder / "index.html").value_or("") + link, Durable::no);
  }

  TempDir root{fs::temp_directory_path()};
  Reporter reporter;
  Session session;
  Workspace workspace;
  Namesakes namesakes;
  LockServices services;
};

}  // namespace provision
