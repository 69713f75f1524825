#include "project/lock.h"

#include <set>
#include "spec/gpu_libraries.h"
#include "spec/packages.h"
#include "spec/rocm.h"
#include "util/hash.h"
#include "wheel/metadata.h"

#include "project/pin_parser.h"
#include "util/conflict_marks.h"
#include "util/error.h"
#include "util/text_file.h"

namespace provision {
namespace {

using Kind = LockedPackage::Kind;

const Strings& kind_names() {
  static const Strings names{"wheel", "sdist", "git", "editable", "archive"};
  return names;
}

void put(std::string& out, std::string_view key, const std::string& value) {
  if (!value.empty()) out += fmt::format("{} = {}\n", key, toml_string(value));
}

void put(std::string& out, std::string_view key, const Strings& values) {
  if (!values.empty()) out += fmt::format("{} = {}\n", key, toml_array(values));
}

std::string format_package(const LockedPackage& package, std::string_view table) {
  std::string out = fmt::format("\n[[{}]]\n", table);
  put(out, "name", package.name);
  put(out, "version", package.version);
  put(out, "kind", package.kind_name());
  put(out, "index", package.origin.index().str());
  put(out, "url", package.origin.url());
  put(out, "path", package.origin.path());
  put(out, "revision", package.revision);
  put(out, "commit", package.commit);
  put(out, "subdirectory", package.subdirectory);
  put(out, "file", package.file);
  if (!package.sha256.empty()) out += fmt::format("size = {}\n", package.size);
  put(out, "sha256", package.sha256);
  put(out, "record", package.record);
  if (package.key) put(out, "key", package.key->str());
  put(out, "mirrors", package.mirrors);
  put(out, "cubin", to_strings(package.gpu.cuda_part().native));
  put(out, "ptx", to_strings(package.gpu.cuda_part().portable));
  put(out, "gfx", to_strings(package.gpu.hip_targets()));
  put(out, "ptx-cuda", package.ptx_cuda);
  put(out, "glibc", package.glibc);
  if (package.contains)
    out += fmt::format("contains = {{ file = {}, text = {} }}\n",
                       toml_string(package.contains->file), toml_string(package.contains->text));
  put(out, "dependencies", package.dependencies);
  put(out, "needs", package.needs);
  put(out, "groups", package.groups);
  put(out, "new-pth", package.new_pth);
  return out;
}

std::string format_limit(const Limit& limit) {
  std::string out = "\n[[row.limit]]\n";
  put(out, "name", limit.name);
  put(out, "version", limit.version);
  put(out, "sha256", limit.sha256);
  if (limit.requirement) put(out, "requires", limit.requirement->str());
  put(out, "cuda", limit.cuda);
  if (limit.wants_toolkit) out += "nvcc = true\n";
  put(out, "reason", limit.reason);
  put(out, "shown-by", std::string(limit.is_from_import ? "import" : ""));
  return out;
}

std::string format_row(const LockedRow& row) {
  std::string out = "[[row]]\n";
  put(out, "name", row.name);
  put(out, "key", row.key.str());
  put(out, "alternative", row.alternative.str());
  put(out, "torch", row.host_torch ? "host" : "");
  put(out, "glibc", row.glibc);
  put(out, "pyproject", row.own_digest);
  put(out, "digest", row.digest);
  put(out, "exclude-newer", row.cooling_off);
  Strings flavours;
  for (const auto& [name, flavour] : row.flavours)
    flavours.push_back(fmt::format("{} = {}", toml_key(name), toml_string(flavour)));
  if (!flavours.empty()) out += fmt::format("flavours = {{ {} }}\n", join(flavours, ", "));
  for (const Limit& limit : row.limits) out += format_limit(limit);
  for (const LockedPackage& package : row.packages) {
    out += format_package(package, "row.package");
    for (const LockedPackage& tool : package.build)
      out += format_package(tool, "row.package.build");
  }
  return out;
}

/// A lock's values become paths and program arguments, so each is checked for its shape.
void validate(const LockedPackage& package, const Toml& table, Fields& fields) {
  const auto need = [&](bool holds, std::string_view what) {
    if (!holds) fields.problem(table, fmt::format("the package `{}` needs {}", package.name, what));
  };
  need(is_valid_name(package.name) && is_word(package.version, ".+!-_"),
       "a valid `name` and `version`");
  const auto is_stated = [&](const char* field) { return !table[field].text.empty(); };
  need(std::ranges::count_if(std::array{"index", "url", "path"}, is_stated) == 1,
       "exactly one of `index`, `url` and `path`");
  need(!package.origin.is_url() || Url::parse(package.origin.url()), "a valid `url`");
  need(std::ranges::all_of(package.mirrors,
                           [](const std::string& url) { return Url::parse(url).has_value(); }),
       "valid `mirrors`");
  if (package.kind == Kind::git)
    need(is_hex(package.commit, 40) || is_hex(package.commit, 64), "a full `commit`");
  if (package.kind == Kind::git) need(package.origin.is_url(), "a `url`");
  if (package.kind == Kind::editable) need(package.origin.is_path(), "a `path`");
  if (package.kind == Kind::archive) need(package.origin.is_index(), "an `index`");
  if (package.kind != Kind::git && package.kind != Kind::editable) {
    need(!package.sha256.empty() && !package.file.empty() && !has(package.file, "/") &&
             !package.file.starts_with('.'),
         "a `sha256` and a plain `file` name");
  }
}

Origin parse_origin(const Toml& table, Fields& fields) {
  const std::string index = fields.text(table["index"]);
  const std::string url = fields.text(table["url"]);
  const std::string path = fields.text(table["path"]);
  if (!url.empty()) return Origin::at_url(url);
  if (!path.empty()) return Origin::at_path(path);
  return Origin::on_index(IndexRef::parse(index));
}

LockedPackage parse_package(const Toml& table, Fields& fields) {
  LockedPackage package{normalize_name(fields.text(table["name"])), fields.text(table["version"])};
  const auto kind = std::ranges::find(kind_names(), table["kind"].text);
  if (kind == kind_names().end()) {
    fields.problem(table, fmt::format("`kind` must be one of {}", join(kind_names(), ", ")));
  } else {
    package.kind = static_cast<Kind>(kind - kind_names().begin());
  }
  for (const auto& [name, value] : {std::pair{"file", &package.file},
                                    {"revision", &package.revision},
                                    {"commit", &package.commit},
                                    {"subdirectory", &package.subdirectory},
                                    {"ptx-cuda", &package.ptx_cuda},
                                    {"glibc", &package.glibc}}) {
    *value = fields.text(table[name]);
  }
  package.origin = parse_origin(table, fields);
  package.size = static_cast<uint64_t>(std::max<int64_t>(table["size"].number, 0));
  package.sha256 = fields.sha256(table["sha256"]);
  package.record = fields.sha256(table["record"]);
  if (table["key"]) package.key = parse_key_field(table["key"], fields);
  package.mirrors = fields.texts(table["mirrors"]);
  package.gpu = {to_archs(fields.texts(table["cubin"])), to_archs(fields.texts(table["ptx"]))};
  package.gpu.merge(GpuCode::of_hip_targets(to_archs(fields.texts(table["gfx"]))));
  package.contains = parse_fingerprint(table["contains"], fields);
  package.dependencies = fields.sha256(table["dependencies"]);
  package.needs = fields.texts(table["needs"]);
  package.groups = fields.texts(table["groups"]);
  package.new_pth = fields.texts(table["new-pth"]);
  validate(package, table, fields);
  return package;
}

Limit parse_limit(const Toml& table, Fields& fields) {
  Limit limit{.name = normalize_name(fields.text(table["name"])),
              .version = fields.text(table["version"]),
              .sha256 = fields.sha256(table["sha256"]),
              .requirement = Requirement::parse(fields.text(table["requires"])),
              .cuda = fields.text(table["cuda"]),
              .reason = fields.text(table["reason"]),
              .is_from_import = fields.text(table["shown-by"]) == "import",
              .wants_toolkit = fields.flag(table["nvcc"], false)};
  const bool is_of_binaries = all_digits(limit.cuda) || limit.wants_toolkit;
  if (limit.sha256.empty() || (!limit.requirement && (limit.is_from_import || !is_of_binaries)))
    fields.problem(table, "a limit needs a `sha256`, and a valid `requires`, `cuda` or `nvcc`");
  return limit;
}

/// Before format 3, no key had a gfx part or left ROCm's version open.
bool needs_format_3(const Key& key) {
  return !key.gpu.hip_targets().empty() || key.backend == Backend::rocm("");
}

int oldest_format_for(const std::vector<LockedRow>& rows) {
  const auto is_archive = [](const LockedPackage& each) { return each.kind == Kind::archive; };
  int format = 1;
  for (const LockedRow& row : rows) {
    if (std::ranges::any_of(row.limits, &Limit::wants_toolkit)) return 3;
    if (row.alternative.backend.is_for_other_gpus() || needs_format_3(row.key)) return 3;
    for (const LockedPackage& package : row.packages) {
      if (needs_format_3(package.key.value_or(Key{}))) return 3;
      if (is_archive(package) || std::ranges::any_of(package.build, is_archive)) return 3;
      if (!package.groups.empty()) format = 2;
    }
  }
  return format;
}

LockedRow parse_row(const Toml& table, Fields& fields) {
  LockedRow row{fields.text(table["name"]), parse_key_field(table["key"], fields),
                fields.text(table["digest"]), table["torch"].text == "host",
                fields.text(table["glibc"])};
  if (row.name.empty() || row.key.python.empty() || row.digest.empty())
    fields.problem(table, "a row needs a `name`, a `digest`, and a `key` with a Python");
  row.key.fill_from({.platform = "x86_64"});
  if (const auto alternative = Alternative::parse(fields.text(table["alternative"]))) {
    row.alternative = *alternative;
  } else {
    fields.problem(table,
                   "`alternative` must be like \"cu12\", \"rocm\", \"cpu\" or \"glibc2.31\"");
  }
  for (const Toml& limit : table["limit"].items) row.limits.push_back(parse_limit(limit, fields));
  for (const Toml& flavour : table["flavours"].items)
    row.flavours[flavour.name] = fields.text(flavour);
  row.own_digest = fields.sha256(table["pyproject"]);
  row.cooling_off = fields.text(table["exclude-newer"]);
  for (const Toml& package : table["package"].items) {
    LockedPackage parsed = parse_package(package, fields);
    for (const Toml& tool : package["build"].items)
      parsed.build.push_back(parse_package(tool, fields));
    row.packages.push_back(std::move(parsed));
  }
  return row;
}

struct LockText {
  bool has_crlf = false;
  bool may_have_twins = false;
};

void note_twins(const Toml& row, Fields& fields) {
  std::set<std::string> names;
  for (const Toml& package : row["package"].items) {
    if (const std::string name = normalize_name(package["name"].text); !names.insert(name).second)
      fields.problem(package, fmt::format("{} is in this row twice", name));
  }
}

Lock parse_lock(const std::string& text, const std::string& name, const LockText& form) {
  const std::string hint =
      fmt::format("restore {} from version control, or delete it and run `provision lock`", name);
  Toml root;
  try {
    root = parse_toml(text, name);
  } catch (const Error& error) {
    throw Error(Code::usage, error.what(), hint);
  }
  Fields fields(name);
  fields.check_format(root["format"], Lock::format);
  if (!root["format"]) fields.problem(root, "this is not a provision lock: it has no `format`");
  Lock lock;
  for (const Toml& table : root["dropped"].items)
    lock.dropped.push_back({fields.text(table["name"]), fields.text(table["digest"])});
  for (const Toml& table : root["base"].items) {
    const std::string digest = fields.sha256(table["digest"]);
    if (!table["name"] || !table["digest"])
      fields.problem(table, "a base needs a `name` and a `digest`");
    lock.bases.push_back(
        {fields.text(table["name"]), "sha256:" + digest, fields.flag(table["option"], false)});
  }
  const std::vector<Toml>& tables = root["row"].items;
  for (size_t i = 0; i < tables.size(); ++i) {
    LockedRow& row = lock.rows.emplace_back(parse_row(tables[i], fields));
    if (!form.may_have_twins) note_twins(tables[i], fields);
    const std::string_view own = std::string_view(text).substr(
        tables[i].begin,
        (i + 1 < tables.size() ? tables[i + 1].begin : text.size()) - tables[i].begin);
    if (own.starts_with("[[row]]") && !has(own, "[[dropped]]") && !has(own, "[[base]]"))
      row.text = replace_all(trim(own) + "\n", "\n", form.has_crlf ? "\r\n" : "\n");
  }
  fields.finish(hint);
  return lock;
}

}  // namespace

std::string LockedPackage::glibc_floor() const {
  return newer_of(glibc, WheelName::parse(file).value_or(WheelName{}).tags.glibc());
}

Backend LockedPackage::cuda() const {
  const Backend named = cuda_of_release(name, lenient_version(version));
  return named.empty() ? stated_cuda : named;
}

bool LockedPackage::needs_driver() const {
  return !cuda().empty() && !needs_no_driver(name);
}

std::string LockedPackage::kind_name() const {
  return kind_names()[static_cast<size_t>(kind)];
}

Lock Lock::parse(std::string_view bytes, const std::string& name) {
  const std::string text = decode_text(bytes, name);
  if (MergeSides::of(text, name))
    throw Error(Code::usage, fmt::format("{} has the conflict marks of a merge", name),
                "run `provision lock`, which mends it and keeps the versions of both sides");
  return parse_lock(text, name, {.has_crlf = has(bytes, "\r\n")});
}

Lock Lock::parse_side(const std::string& text, const std::string& name) {
  try {
    return parse_lock(text, name, {.may_have_twins = true});
  } catch (const Error& error) {
    throw error.within("one side of the conflict is no lock")
        .with_hint(fmt::format("take one with `git checkout --ours {}`, and run `provision lock`",
                               shell_quote(name)));
  }
}

std::string Lock::str() const {
  // A checkout with CRLF stays that way.
  const bool crlf =
      std::ranges::any_of(rows, [](const LockedRow& row) { return has(row.text, "\r\n"); });
  const auto convert = [&](const std::string& text) {
    return crlf ? replace_all(text, "\n", "\r\n") : text;
  };
  std::string out = convert(fmt::format(
      "# Written by provision. Commit it; change it with `provision lock`.\nformat = {}\n",
      oldest_format_for(rows)));
  for (const LockedBase& base : bases)
    out += convert(fmt::format("\n[[base]]\nname = {}\ndigest = {}\n{}", toml_string(base.name),
                               toml_string(base.digest),
                               base.is_from_option ? "option = true\n" : ""));
  for (const DroppedRow& row : dropped)
    out += convert(fmt::format("\n[[dropped]]\nname = {}\ndigest = {}\n", toml_string(row.name),
                               toml_string(row.digest)));
  for (const LockedRow& row : rows)
    out += convert("\n") + (row.text.empty() ? convert(format_row(row)) : row.text);
  return out;
}

void Lock::put(const LockedBase& base) {
  std::erase_if(bases, [&](const LockedBase& old) {
    return old.name == base.name || (!old.is_from_option && !base.is_from_option);
  });
  bases.insert(std::ranges::upper_bound(bases, base.name, {}, &LockedBase::name), base);
}

Strings Lock::package_names() const {
  Strings names;
  for (const LockedRow& row : rows) {
    append(names, each_of(row.packages, &LockedPackage::name));
    append(names, each_of(std::views::keys(row.flavours), std::identity()));
  }
  sort_unique(names);
  return names;
}

bool Lock::was_dropped(const std::string& digest) const {
  return std::ranges::any_of(dropped, [&](const DroppedRow& row) { return row.digest == digest; });
}

Strings describe_changes(const LockedRow* before, const LockedRow& after) {
  const std::vector<LockedPackage> none;
  const auto& old_packages = before == nullptr ? none : before->packages;
  std::map<std::string, const LockedPackage*> unmatched;
  for (const LockedPackage& old : old_packages) unmatched[old.name] = &old;
  Strings changes;
  for (const LockedPackage& package : after.packages) {
    const auto match = unmatched.extract(package.name);
    const LockedPackage* old = match ? match.mapped() : nullptr;
    if (old == nullptr) {
      changes.push_back(fmt::format("+ {} {}", package.name, package.version));
    } else if (old->version != package.version) {
      changes.push_back(fmt::format("~ {} {} -> {}", package.name, old->version, package.version));
    } else if (old->sha256 != package.sha256 || old->commit != package.commit) {
      changes.push_back(fmt::format("~ {} {} ({} -> {})", package.name, package.version,
                                    old->source_digest().substr(0, 12),
                                    package.source_digest().substr(0, 12)));
    }
  }
  for (const LockedPackage& old : old_packages) {
    if (unmatched.contains(old.name))
      changes.push_back(fmt::format("- {} {}", old.name, old.version));
  }
  return changes;
}

Strings describe_substitutes(const LockedRow& base, const LockedRow& alternative) {
  std::set<std::string> needed{"torch"};
  for (const LockedPackage& package : base.packages)
    needed.insert(package.needs.begin(), package.needs.end());
  Strings lines;
  for (const auto& [name, flavour] : alternative.flavours) {
    if (flavour.empty()) lines.push_back(fmt::format("no {}, which can only use a GPU", name));
  }
  for (const LockedPackage& usual : base.packages) {
    const LockedPackage* own = find_named(alternative.packages, usual.name);
    if (own == nullptr && alternative.alternative.backend.is_cpu() &&
        !needed.contains(usual.name) && includes(usual.needs, "torch"))
      lines.push_back(fmt::format("no {}, which can only use a GPU", usual.name));
    if (own == nullptr || needed.contains(usual.name) ||
        before(own->version, "+") == before(usual.version, "+"))
      continue;
    lines.push_back(fmt::format("{} {}, not {}", usual.name, own->version, usual.version));
  }
  return lines;
}

Strings describe_differences(const Lock& lock) {
  std::map<std::string, std::map<std::string, Strings>> rows_by_version;
  for (const LockedRow& row : lock.rows) {
    if (!row.alternative.empty()) continue;
    for (const LockedPackage& package : row.packages) {
      if (!package.pinned())
        rows_by_version[package.name][before(package.version, "+")].push_back(row.name);
    }
  }
  Strings differences;
  for (const auto& [name, versions] : rows_by_version) {
    Strings parts;
    for (const auto& [version, rows] : versions)
      parts.push_back(fmt::format("{} in {}", version, join_some(rows, 2)));
    if (parts.size() > 1) differences.push_back(fmt::format("{}: {}", name, join(parts, "; ")));
  }
  return differences;
}

bool LockedRow::is_under_torch(const LockedPackage& package) const {
  // They come first in install order, and torch is the last of them.
  const LockedPackage* torch = find_named(packages, "torch");
  return torch != nullptr && position_of(package) <= position_of(*torch);
}

int LockedRow::precedence_of(const LockedPackage& package) const {
  if (is_under_torch(package)) return 200;
  return package.pinned() ? 100 : Edition::of(package.name).rank;
}

bool Limit::operator==(const Limit& other) const {
  return sha256 == other.sha256 && cuda == other.cuda && wants_toolkit == other.wants_toolkit &&
         requirement.value_or(Requirement{}).str() ==
             other.requirement.value_or(Requirement{}).str();
}

bool Limit::is_on(const LockedPackage& package) const {
  if (package.name != name) return false;
  if (is_about_torch() || package.pinned() || package.kind == LockedPackage::Kind::git)
    return package.digest_for_limits() == sha256;
  return lenient_version(package.version).without_local() ==
         lenient_version(version).without_local();
}

std::string LockedPackage::digest_for_limits() const {
  return sha256.empty() ? sha256_of(fmt::format("{} {} {}", name, version, commit)) : sha256;
}

Requirements added_by(const Limits& limits, const LockedPackage& package) {
  Requirements added;
  for (const Limit& limit : limits) {
    if (limit.requirement && limit.requirement->specifier.empty() && limit.is_on(package))
      added.push_back(*limit.requirement);
  }
  return added;
}

Strings LockedRow::editable_names() const {
  Strings names;
  for (const LockedPackage& package : packages) {
    if (package.kind == LockedPackage::Kind::editable) names.push_back(package.name);
  }
  return names;
}

PackageVersions LockedRow::versions() const {
  PackageVersions all;
  for (const LockedPackage& package : packages)
    all[package.name] = lenient_version(package.version);
  return all;
}

bool LockedRow::has_torch_of_pytorch_index() const {
  const LockedPackage* torch = find_named(packages, "torch");
  return torch != nullptr && torch->origin.index().is_pytorch();
}

std::string LockedRow::name_of(const std::string& written) const {
  const auto found = flavours.find(written);
  return found == flavours.end() || found->second.empty() ? written : before(found->second, "[");
}

bool LockedRow::lacks_any_of(const Limits& known) const {
  return std::ranges::any_of(known, [&](const Limit& limit) {
    const LockedPackage* package = find_named(packages, limit.name);
    return package != nullptr && package->sha256 == limit.sha256 && !package->pinned() &&
           !includes(limits, limit);
  });
}

const DeclaredRow* LockedRow::declared_in(const Manifest& manifest) const {
  const DeclaredRow* best = nullptr;
  for (const DeclaredRow& row : manifest.rows) {
    if (row.name == base_name()) return &row;
    Key stated = row.key;
    if (stated.torch_or_higher) stated.torch.clear();
    const bool is_match = row.name.empty() ? row.host_torch == host_torch && refines(key, stated)
                                           : name.starts_with(row.name + "/");
    // A name says more than a key, and a longer one more than a shorter.
    const auto precision = [](const DeclaredRow& each) {
      return std::pair(each.name.size(), each.key.str().size());
    };
    if (is_match && (best == nullptr || precision(row) > precision(*best))) best = &row;
  }
  return best;
}

Variables LockedRow::variables_in(const Manifest& manifest) const {
  const DeclaredRow* declared = declared_in(manifest);
  Variables variables = declared == nullptr ? Variables{} : declared->variables;
  variables.insert(manifest.variables.begin(), manifest.variables.end());
  return variables;
}

Strings LockedRow::with_new_needs(Strings moved,
                                  const std::function<bool(const std::string&)>& is_new) const {
  for (size_t i = 0; i < moved.size(); ++i) {
    for (const std::string& name : find_named(packages, moved[i])->needs) {
      if (find_named(packages, name) != nullptr && is_new(name)) add_unique(moved, name);
    }
  }
  return moved;
}

LockedRow LockedRow::with_groups(const Strings& groups, OwnProjects projects) const {
  LockedRow row = *this;
  row.text.clear();
  std::erase_if(row.packages, [&](const LockedPackage& package) {
    return !package.is_wanted_with(groups) ||
           (package.kind == Kind::editable && projects == OwnProjects::left_out);
  });
  for (LockedPackage& package : row.packages)
    package.is_copied = package.kind == Kind::editable && projects == OwnProjects::copied;
  return row;
}

LockedRow LockedRow::for_gpus(const Archs& gpus) const {
  return with_devices([&](const std::string& name) { return is_needed_on(name, gpus); });
}

LockedRow LockedRow::with_devices(const std::function<bool(const std::string&)>& is_kept) const {
  LockedRow row = *this;
  const auto is_idle = [&](const LockedPackage& package) {
    return is_device_package(package.name) && !package.pinned() && !is_kept(package.name);
  };
  if (std::erase_if(row.packages, is_idle) > 0) row.text.clear();
  return row;
}

LockedRow LockedRow::renamed(const std::string& new_name) const {
  LockedRow row = *this;
  if (name != new_name) row.text.clear();
  row.name = new_name;
  return row;
}

}  // namespace provision
