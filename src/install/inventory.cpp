#include "install/inventory.h"

#include "util/error.h"
#include "util/hash.h"
#include "util/json.h"
#include "util/parallel.h"

namespace provision {
namespace {

void refuse_newer(const Json& header, int supported, const Environment& environment) {
  if (number_of(header, "format") <= static_cast<uint64_t>(supported)) return;
  throw Error(Code::usage,
              fmt::format("{} was last changed by a newer provision", environment.prefix.string()),
              "upgrade provision");
}

Receipt parse_header(std::string_view text, const std::string& name,
                     const Environment& environment) {
  const Json header = parse_json(text.substr(0, text.find('\n')));
  refuse_newer(header, Receipt::format, environment);
  return {name, text_of(header, "dist-info"), text_of(header, "identity"),
          flag_of(header, "adopted")};
}

std::optional<Receipt> read_receipt(const Environment& environment, const std::string& name) {
  const std::string text = read_if_present(Receipt::path(environment, name)).value_or("");
  Receipt receipt = parse_header(text, name, environment);
  auto table = FileTable::parse(text);
  if (!table) return std::nullopt;
  receipt.files = std::move(table->files);
  return receipt;
}

}  // namespace

std::map<std::string, Receipt> Receipt::headers_in(const Environment& environment) {
  std::map<std::string, Receipt> receipts;
  for (const std::string& name : list_folder(environment.state() / "packages"))
    receipts[name] = parse_header(MappedFile(path(environment, name)).bytes(), name, environment);
  return receipts;
}

std::string Receipt::str() const {
  return format_table(dump_json({{"format", format},
                                 {"dist-info", dist_info},
                                 {"identity", identity},
                                 {"adopted", adopted}},
                                -1),
                      files);
}

std::string Distribution::info_file(std::string_view file) const {
  return read_if_present(site / info / file).value_or("");
}

Metadata Distribution::metadata() const {
  const std::string text = info_file(info.ends_with(".egg-info") ? "PKG-INFO" : "METADATA");
  try {
    return Metadata::parse(text);
  } catch (const Error&) {
    return {name, version};
  }
}

FileEntries Distribution::recorded_files() const {
  FileEntries files = parse_record(info_file("RECORD"));
  for (const std::string& line : lines(info_file("installed-files.txt")))
    files.push_back({(fs::path(info) / line).lexically_normal()});
  return files;
}

std::string Distribution::locate(const std::string& path) const {
  if (has(path, "./") || has(path, "//") || path.starts_with('/') || path.ends_with('.'))
    return (site / path).lexically_normal();
  return fmt::format("{}/{}", site.native(), path);
}

bool Distribution::is_anothers() const {
  const std::string installer = trim(info_file("INSTALLER"));
  return !installer.empty() && installer != "provision";
}

std::optional<Distribution> Distribution::at(const fs::path& site, const std::string& info) {
  if (!info.ends_with(".dist-info") && !info.ends_with(".egg-info")) return std::nullopt;
  const std::string stem = info.substr(0, info.rfind('.'));
  size_t dash = stem.find('-');
  while (dash != std::string::npos && !is_digit(stem[dash + 1])) dash = stem.find('-', dash + 1);
  const std::string version = dash == std::string::npos ? "" : before(stem.substr(dash + 1), "-py");
  // pip renames a package to "~ame" while it removes it.
  if (!is_valid_name(stem.substr(0, dash))) return std::nullopt;
  return Distribution{normalize_name(stem.substr(0, dash)), version, site, info};
}

std::vector<Distribution> list_distributions(const std::vector<fs::path>& sites) {
  std::vector<Distribution> distributions;
  for (const fs::path& site : sites) {
    for (const std::string& info : list_folder(site)) {
      if (auto distribution = Distribution::at(site, info))
        distributions.push_back(std::move(*distribution));
    }
  }
  return distributions;
}

Inventory Inventory::of(const Environment& environment) {
  Inventory inventory{list_distributions(environment.sites())};
  const Strings names = list_folder(environment.state() / "packages");
  std::vector<std::optional<Receipt>> receipts(names.size());
  parallel_for(names.size(), 2,
               [&](size_t i) { receipts[i] = read_receipt(environment, names[i]); });
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string& name = names[i];
    std::optional<Receipt>& receipt = receipts[i];
    const auto owner =
        std::ranges::find_if(inventory.distributions, [&](const Distribution& distribution) {
          return receipt && distribution.info == receipt->dist_info &&
                 (receipt->adopted || !distribution.is_anothers());
        });
    if (owner == inventory.distributions.end()) {
      inventory.orphaned_receipts.push_back(name);
    } else {
      owner->name = name;
      owner->receipt = std::move(receipt);
    }
  }
  return inventory;
}

State State::of(const Environment& environment) {
  const Json state = parse_json(read_if_present(path(environment)).value_or(""));
  refuse_newer(state, format, environment);
  Variables variables;
  const Json& stored = member(state, "env");
  for (const auto& [name, value] : stored.items()) variables[name] = text_of(stored, name.c_str());
  return {text_of(state, "row"),
          text_of(state, "checked"),
          member(state, "findings"),
          strings_of(state, "skipped"),
          text_of(state, "python"),
          strings_of(state, "groups"),
          variables};
}

std::string State::str() const {
  Json state{{"format", format},     {"row", row},         {"checked", checked},
             {"findings", findings}, {"skipped", skipped}, {"python", python}};
  if (!groups.empty()) state["groups"] = groups;
  if (!variables.empty()) state["env"] = variables;
  return dump_json(state) + "\n";
}

bool is_bytecode(std::string_view path) {
  return path.ends_with(".pyc") && has(path, "__pycache__/");
}

std::vector<Damage> find_damage(const Distribution& distribution, Receipt& receipt,
                                Comparison comparison, unsigned threads, bool& restamped) {
  const File folder = File::open_read(distribution.site);
  std::vector<Damage> damage;
  std::mutex mutex;
  const auto examine = [&](size_t i) {
    FileEntry& file = receipt.files[i];
    if (is_bytecode(file.path)) return;
    // site-packages may be a link, whose `..` is somewhere else.
    const auto stamp = file.path.starts_with("../") ? stamp_of(distribution.locate(file.path))
                                                    : stamp_of(file.path, folder);
    const bool same_stamp = stamp && stamp->matches(file.stamp);
    if (same_stamp && comparison == Comparison::stamps) return;
    const bool may_be_intact =
        stamp && stamp->size == file.stamp.size && (stamp->executable || !file.stamp.executable);
    const Contents contents = may_be_intact ? compare_contents(file, distribution.locate(file.path))
                                            : Contents::different;
    const std::lock_guard guard(mutex);
    if (contents != Contents::same) {
      damage.push_back({file.path, !stamp, contents == Contents::in_doubt});
    } else if (!same_stamp) {
      file.stamp = *stamp;
      restamped = true;
    }
  };
  (comparison == Comparison::hashes ? parallel_for : parallel_for_many)(receipt.files.size(),
                                                                        threads, examine);
  std::ranges::sort(damage, [](const Damage& a, const Damage& b) { return a.path < b.path; });
  return damage;
}

}  // namespace provision
