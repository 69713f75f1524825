#include "importing/readers.h"

namespace provision {
namespace {

/// pixi solves each environment apart, so two may ask for other versions of one package.
bool disagree(const Section& one, const Section& other) {
  for (const Section::Entry& ours : one.entries) {
    for (const Section::Entry& theirs : other.entries) {
      const Requirement& a = ours.requirement;
      const Requirement& b = theirs.requirement;
      if (a.name == b.name && !a.specifier.empty() && !b.specifier.empty() &&
          a.specifier.str() != b.specifier.str())
        return true;
    }
  }
  return false;
}

class PixiReader {
 public:
  PixiReader(const Toml& root, Collector& collector) : root_(root), collector_(collector) {}

  void read() {
    const Toml& workspace = root_[root_["workspace"] ? "workspace" : "project"];
    for (const Toml& platform : workspace["platforms"].items) {
      if (const std::string name = normalize_platform(platform.text); !name.empty()) {
        collector_.result().platforms.push_back(name);
      } else {
        collector_.skip(collector_.line_of(platform), "the platform " + platform.text,
                        "provision is for Linux");
      }
    }
    read_feature(root_, collector_.main(), "");
    for (const Toml& feature : root_["feature"].items) {
      const Strings platforms = feature["platforms"].strings();
      const auto is_linux = [](const std::string& name) {
        return !normalize_platform(name).empty();
      };
      if (platforms.empty() || std::ranges::any_of(platforms, is_linux)) {
        read_feature(feature, collector_.section(feature.name, collector_.line_of(feature)), "");
      } else {
        collector_.skip(collector_.line_of(feature), "the feature " + feature.name,
                        "provision is for Linux");
        foreign_features_.push_back(feature.name);
      }
    }
    if (root_["environments"]) read_environments();
  }

 private:
  /// `marker` is that of the target which `table` is for.
  void read_feature(const Toml& table, Section& section, const std::string& marker) {
    for (const Toml& entry : table["dependencies"].items) {
      const std::string versions = entry.is(Toml::Kind::table) ? entry["version"].text : entry.text;
      // "2.1 cuda*" is a version and a build.
      const bool has_build =
          has(trim(versions), " ") && !has(versions, ",") && is_alnum(trim(versions)[0]);
      read_conda_package({lower(entry.name), has_build ? before(trim(versions), " ") : versions,
                          has_build ? after(trim(versions), " ") : entry["build"].text},
                         collector_.line_of(entry), section, collector_);
    }
    for (const Toml& entry : table["pypi-dependencies"].items) {
      if (auto requirement = requirement_of(entry, marker)) {
        collector_.add_from(*requirement,
                            {entry, entry["index"].text, collector_.path().parent_path(),
                             collector_.line_of(entry)},
                            section);
      }
    }
    for (const Toml& option : table["pypi-options"].items) read_option(option, section);
    for (const Toml& variable : table["activation"]["env"].items)
      collector_.set_variable(variable.name, variable.text, collector_.line_of(variable), section);
    for (const Toml& target : table["target"].items) read_target(target, section);
    for (const Toml* rest :
         {&table["tasks"], &table["activation"]["scripts"], &table["system-requirements"],
          &table["host-dependencies"], &table["build-dependencies"], &table["constraints"]}) {
      if (*rest)
        collector_.skip(collector_.line_of(*rest), fmt::format("`{}`", rest->name),
                        "it has no counterpart");
    }
  }

  std::optional<Requirement> requirement_of(const Toml& entry, const std::string& marker) {
    std::string versions = trim(entry.is(Toml::Kind::table) ? entry["version"].text : entry.text);
    if (!versions.empty() && is_digit(versions[0])) versions.insert(0, "==");
    auto requirement = Requirement::parse(entry.name + (versions == "*" ? "" : versions));
    if (!requirement || !(entry.is(Toml::Kind::table) || entry.is(Toml::Kind::string))) {
      collector_.skip(
          collector_.line_of(entry), entry.name,
          fmt::format("`{}` is not a version in quotes", entry.text + entry["version"].text));
      return std::nullopt;
    }
    for (const std::string& extra : entry["extras"].strings())
      requirement->extras.push_back(normalize_name(extra));
    requirement->marker = both_markers(marker, entry["env-markers"].text);
    return requirement;
  }

  void read_target(const Toml& target, Section& section) {
    const std::string machine = normalize_platform(target.name);
    const Strings& platforms = collector_.result().platforms;
    // What a target says of a package takes the place of what is said for all.
    const auto is_restated = [&](const Section::Entry& entry) {
      return std::ranges::any_of(target["pypi-dependencies"].items, [&](const Toml& own) {
        return normalize_name(own.name) == entry.requirement.name;
      });
    };
    if (target.name == "linux" || target.name == "unix" ||
        (!machine.empty() && platforms == Strings{machine})) {
      std::erase_if(section.entries, is_restated);
      read_feature(target, section, "");
    } else if (!machine.empty()) {
      for (Section::Entry& entry : section.entries) {
        std::string& marker = entry.requirement.marker;
        if (is_restated(entry))
          marker = both_markers(marker, fmt::format("platform_machine != \"{}\"", machine));
      }
      read_feature(target, section, fmt::format("platform_machine == \"{}\"", machine));
    } else {
      collector_.skip(collector_.line_of(target), "the target " + target.name,
                      "provision is for Linux");
    }
  }

  void read_option(const Toml& option, Section& section) {
    const std::string line = collector_.line_of(option);
    if (option.name == "index-url" || option.name == "extra-index-urls") {
      const auto role =
          option.name == "index-url" ? Collector::IndexRole::main : Collector::IndexRole::extra;
      for (const std::string& url : option.strings())
        collector_.add_index(url, role, line, section);
    } else if (option.name == "find-links") {
      for (const Toml& page : option.items)
        collector_.add_link_page(
            page["url"] ? page["url"].text : collector_.beside(page["path"].text), line, section);
    } else if (option.name == "dependency-overrides" && section.name.empty()) {
      for (const Toml& entry : option.items) {
        if (entry["git"] || entry["url"] || entry["path"] || entry["index"]) {
          collector_.skip(collector_.line_of(entry), entry.name, "give its address in `overrides`");
        } else if (const auto requirement = requirement_of(entry, "")) {
          collector_.result().overrides.push_back(*requirement);
        }
      }
    } else {
      collector_.skip(line, "pypi-options." + option.name, "it has no counterpart");
    }
  }

  /// Each takes the place of the features that it is made of.
  void read_environments() {
    Sections& sections = collector_.sections();
    std::deque<Section> environments;
    Strings used;
    for (const Toml& table : root_["environments"].items) {
      const std::string line = collector_.line_of(table);
      const Strings features = (table.is(Toml::Kind::table) ? table["features"] : table).strings();
      if (std::ranges::find_first_of(features, foreign_features_) != features.end()) {
        collector_.skip(line, "the environment " + table.name,
                        "one of its features is not for Linux");
        continue;
      }
      if (table["no-default-feature"].is_true())
        collector_.note(line, table.name, "it has the project's own packages too");
      Section& environment = table.name == "default"
                                 ? sections.usual
                                 : environments.emplace_back(
                                       Section{.name = normalize_name(table.name), .line = line});
      for (const std::string& name : features) {
        used.push_back(normalize_name(name));
        if (const Section* feature = find_named(sections.named, used.back())) {
          environment.take_in(*feature);
        } else {
          collector_.skip(line, name, "the project has no such feature");
        }
      }
    }
    for (Section& environment : environments) {
      for (const Section& other : environments) {
        if (&other != &environment && disagree(environment, other))
          environment.rivals.push_back(other.name);
      }
    }
    std::erase_if(sections.named, [&](const Section& feature) {
      return includes(used, feature.name) || find_named(environments, feature.name) != nullptr;
    });
    sections.named.insert(sections.named.begin(), environments.begin(), environments.end());
    const auto is_torch = [](const Section::Entry& entry) {
      return entry.requirement.name == "torch";
    };
    sections.main_is_environment = std::ranges::any_of(sections.usual.entries, is_torch);
  }

  const Toml& root_;
  Collector& collector_;
  Strings foreign_features_;
};

}  // namespace

void read_pixi(const Toml& root, Collector& collector) {
  PixiReader(root, collector).read();
}

}  // namespace provision
