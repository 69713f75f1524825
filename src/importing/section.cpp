#include "importing/section.h"

#include "host/host.h"

namespace provision {
namespace {

Requirement* unconditional_torch(Requirements& requirements) {
  const auto found = std::ranges::find_if(requirements, [](const Requirement& each) {
    return each.name == "torch" && each.marker.empty() && each.url.empty();
  });
  return found == requirements.end() ? nullptr : &*found;
}

/// A host takes the first row that fits, so the newest CUDA goes first and the CPU last.
bool goes_before(const DeclaredRow& a, const DeclaredRow& b) {
  const auto rank = [](const Backend& backend) {
    if (backend.empty()) return 0;
    if (backend.is_cuda()) return 1;
    return backend.is_cpu() ? 3 : 2;
  };
  if (rank(a.key.backend) != rank(b.key.backend)) return rank(a.key.backend) < rank(b.key.backend);
  return a.key.backend.version() > b.key.backend.version();
}

class Arranger {
 public:
  Arranger(Sections sections, const ImportSettings& settings, Imported& result)
      : sections_(std::move(sections)),
        main_(sections_.main),
        settings_(settings),
        result_(result) {}

  void run() {
    const auto has_variant = [](const Section& section) { return !section.variants.empty(); };
    const bool has_torch_rows = std::ranges::any_of(sections_.named, has_variant);
    std::vector<const Section*> rows;
    for (const Section& section : sections_.named) {
      const auto is_rival_row = [&](const Section& other) {
        return includes(section.rivals, other.name) && (has_variant(other) || !has_torch_rows);
      };
      if (has_variant(section) || has_own_python(section) ||
          std::ranges::any_of(sections_.named, is_rival_row)) {
        rows.push_back(&section);
      } else {
        add_group(section);
      }
    }
    if (rows.empty()) main_.take_in(sections_.usual);
    add_contents(main_, {}, {});
    result_.variables = main_.variables;
    if (const PythonVersion python = python_for(main_); !python.empty()) result_.pythons = {python};
    if (rows.empty()) {
      state_main_torch();
      return;
    }
    sections_.usual.name = "default";
    const auto leaves_cuda_out = [](const Section* section) {
      return !section->variants.empty() && section->variants[0].backend.excludes_cuda();
    };
    if (!has_torch_rows || std::ranges::all_of(rows, leaves_cuda_out) || has_variant(main_) ||
        has_variant(sections_.usual) || sections_.main_is_environment)
      add_rows(sections_.usual);
    for (const Section* section : rows) add_rows(*section);
    std::ranges::stable_sort(result_.rows, goes_before);
  }

 private:
  bool has_own_python(const Section& section) const {
    return !section.pythons.empty() && section.pythons != main_.pythons;
  }

  /// One for each package and marker, in the order of the file.
  Requirements merged(const Section& section, const Scope& scope) {
    Requirements all;
    std::map<std::pair<std::string, std::string>, size_t> positions;
    for (const auto& [requirement, line] : section.entries) {
      if (requirement.url.empty() && settings_.needs_prebuilt(requirement.name)) {
        const bool is_group = scope.kind == Scope::Kind::group;
        // Every group is locked, so it would stop those who do not want it.
        (is_group ? result_.skipped : result_.notes)
            .push_back(fmt::format(
                "{}: {}: the index has no wheel of it; run `provision add --prebuilt {}{}`", line,
                requirement.name, shell_quote(requirement.str()),
                is_group ? " --group " + scope.name : ""));
        if (is_group) {
          result_.supplied.push_back(requirement.name);
          continue;
        }
      }
      const auto [position, fresh] =
          positions.try_emplace({requirement.name, requirement.marker}, all.size());
      if (fresh) all.push_back(requirement);
      Requirement& kept = all[position->second];
      if (!requirement.url.empty() && !kept.url.empty() && requirement.url != kept.url) {
        result_.skipped.push_back(fmt::format("{}: {}: an earlier line gives it another address",
                                              line, redact_urls(requirement.str())));
      }
      kept = both_of(kept, requirement);
    }
    return all;
  }

  void add_contents(Section section, const Scope& scope, const Strings& rows) {
    keep_markers_of_links(section);
    Requirements all = merged(section, scope);
    const bool is_group = scope.kind == Scope::Kind::group;
    for (const auto& [link, hashes, line] : section.wheels) {
      result_.supplied.push_back(link.name);
      const auto same = std::ranges::find(result_.wheels, link.url, &Imported::Wheel::address);
      if (scope.is_whole() || same == result_.wheels.end()) {
        result_.wheels.push_back({link.url, hashes, rows, scope.kind == Scope::Kind::row,
                                  is_group ? scope.name : "", line});
      } else if (is_group) {
        all.push_back({link.name});
      } else if (!same->rows.empty()) {
        append(same->rows, rows);
      }
    }
    if (!all.empty()) result_.requirements[scope] = all;
  }

  /// A pin has no marker, and rows come from pins. So a link that pip would pass over here stays a
  /// requirement, unless it is another build of a pinned package and its tags say what its marker
  /// does.
  void keep_markers_of_links(Section& section) {
    if (std::ranges::all_of(section.wheels, [](const Section::Wheel& wheel) {
          return wheel.requirement.marker.empty();
        }))
      return;
    const PythonVersions& allowed = has_own_python(section) ? section.pythons : main_.pythons;
    const PythonVersion python =
        allowed.empty() ? settings_.python_in_use() : python_among(allowed);
    const MarkerValues here = marker_values(python, this_machine());
    Strings pinned;
    for (const Section::Wheel& wheel : section.wheels) {
      if (wheel.requirement.applies(here)) pinned.push_back(wheel.requirement.name);
    }
    std::erase_if(section.wheels, [&](const Section::Wheel& wheel) {
      Requirement link = wheel.requirement;
      if (link.marker.empty()) return false;
      const Url url = Url::of_url_or_path(link.url);
      const Tags tags = WheelName::parse(url.file_name()).value_or(WheelName{}).tags;
      if (link.applies(here) ||
          (includes(pinned, link.name) && !tags.allows(python, this_machine()))) {
        result_.notes.push_back(
            fmt::format("{}: {}: a pin has no marker; it is in every row that its tags fit",
                        wheel.line, link.name));
        return false;
      }
      if (!looks_like_url(link.url)) link.url = url.str();
      if (wheel.hashes.size() == 1 && !has(link.url, "#")) link.url += "#sha256=" + wheel.hashes[0];
      section.entries.push_back({link, wheel.line});
      return true;
    });
  }

  void add_group(const Section& section) {
    if (std::ranges::find_first_of(section.rivals, result_.groups) != section.rivals.end()) {
      result_.skipped.push_back(fmt::format(
          "{}: `{}`: it conflicts with another group, and all groups are locked together; put its "
          "packages into a row",
          section.line, section.name));
      return;
    }
    result_.groups.push_back(section.name);
    add_contents(section, {Scope::Kind::group, section.name}, {});
    if (!section.variables.empty()) {
      result_.skipped.push_back(fmt::format(
          "{}: the variables of `{}`: only a row can have its own", section.line, section.name));
    }
  }

  /// A torch that is named for one platform leaves the other to the default index.
  static std::vector<Key> for_all_platforms(std::vector<Key> variants) {
    const auto serves_x86 = [](const Key& key) { return key.platform != "aarch64"; };
    if (std::ranges::none_of(variants, serves_x86)) variants.emplace_back();
    return variants;
  }

  void add_rows(const Section& section) {
    const std::vector<Key> variants =
        for_all_platforms(section.variants.empty() ? main_.variants : section.variants);
    for (Key key : variants) {
      const std::string name =
          variants.size() == 1 ? section.name : fmt::format("{}-{}", section.name, key.str());
      const Scope scope{Scope::Kind::row, name};
      add_contents(section, scope, {name});
      key.torch = exact_torch(scope);
      if (key.torch.empty()) key.torch = exact_torch({});
      if (has_own_python(section)) key.python = python_among(section.pythons);
      result_.rows.push_back({.name = name, .key = key, .variables = section.variables});
    }
  }

  Requirement* torch_in(const Scope& scope) {
    const auto found = result_.requirements.find(scope);
    return found == result_.requirements.end() ? nullptr : unconditional_torch(found->second);
  }

  std::string exact_torch(const Scope& scope) {
    const Requirement* torch = torch_in(scope);
    const auto exact = torch == nullptr ? std::nullopt : torch->specifier.exact();
    if (!exact) return "";
    // `torch==2.5` is 2.5.0, where a key would leave the patch open.
    Version version = exact->without_local();
    version.release.resize(std::max<size_t>(version.release.size(), 3));
    return version.str();
  }

  /// One exact torch reads best as a requirement. A variant alone, or several, take declared rows.
  void state_main_torch() {
    if (main_.variants.empty()) return;
    const std::string exact = exact_torch({});
    const Key& first = main_.variants[0];
    const bool is_whole_variant =
        !first.backend.is_cuda() || first.backend != first.backend.shortened(1);
    if (main_.variants.size() == 1 && !exact.empty() && first.platform.empty() &&
        is_whole_variant) {
      torch_in({})->specifier =
          Specifier::parse(fmt::format("=={}+{}", exact, first.backend.variant()))
              .value_or(Specifier{});
      return;
    }
    for (Key key : for_all_platforms(main_.variants)) {
      key.torch = exact;
      result_.rows.push_back({.key = key});
    }
    std::ranges::stable_sort(result_.rows, goes_before);
  }

  /// The one in use, or else the nearest to it.
  PythonVersion python_among(const PythonVersions& allowed) const {
    if (allowed.size() == 1) return allowed[0];
    const unsigned in_use = settings_.python_in_use().minor();
    return *std::ranges::min_element(allowed, {}, [&](const PythonVersion& version) {
      return std::max(version.minor(), in_use) - std::min(version.minor(), in_use);
    });
  }

  /// Empty if any host's own Python is likely to do.
  PythonVersion python_for(const Section& section) {
    const PythonVersions& allowed = section.pythons;
    if (allowed.empty()) return {};
    const PythonVersion python = python_among(allowed);
    if (allowed.size() == 1) return python;
    if (allowed.back().minor() == newest_python_minor &&
        python.minor() == settings_.python_in_use().minor())
      return {};
    result_.python_note =
        fmt::format("{}: of the Pythons that it allows, {} is taken; list others in `python`",
                    section.pythons_line, python.str());
    result_.notes.push_back(result_.python_note);
    return python;
  }

  Sections sections_;
  Section& main_;
  const ImportSettings& settings_;
  Imported& result_;
};

}  // namespace

void Section::take_in(const Section& other) {
  append(entries, other.entries);
  append(wheels, other.wheels);
  for (const Key& variant : other.variants) add_unique(variants, variant);
  if (!refines(named_variant, other.named_variant)) named_variant = other.named_variant;
  if (!refines(toolkit, other.toolkit)) {
    toolkit = other.toolkit;
    toolkit_line = other.toolkit_line;
  }
  if (!other.pythons.empty()) allow_only(other.pythons, other.pythons_line);
  variables.insert(other.variables.begin(), other.variables.end());
}

void Section::allow_only(const PythonVersions& allowed, const std::string& where) {
  PythonVersions both = allowed;
  if (!pythons.empty())
    std::erase_if(both, [&](const PythonVersion& each) { return !includes(pythons, each); });
  if (both.empty()) {
    throw Error(Code::usage,
                fmt::format("{}: no Python meets both this and {}", where, pythons_line),
                "correct one of them");
  }
  pythons = both;
  pythons_line = where;
}

void arrange(Sections sections, const ImportSettings& settings, Imported& result) {
  Arranger(std::move(sections), settings, result).run();
}

}  // namespace provision
