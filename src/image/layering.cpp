#include "image/layering.h"

#include "image/image_checks.h"
#include "net/secrets.h"
#include "util/hash.h"
#include "wheel/inflate.h"

namespace provision {
namespace {

constexpr uint64_t large_wheel = 10'000'000;
constexpr size_t usual_buckets = 16;
/// Docker refuses more than 125, and people build on an image.
constexpr size_t wanted_layers = 100;
constexpr size_t most_layers = 125;
/// Python's, the venv's and the project's.
constexpr size_t fixed_layers = 3;

uint64_t checksum_of_file(const fs::path& path) {
  uint64_t checksum = 0;
  File::open_read(path).stream(
      [&](std::string_view chunk) { checksum = update_crc64(checksum, chunk); });
  return checksum;
}

Layer layer_of_python(const fs::path& folder, const Root& root, const OddFolders& folders) {
  Layer layer("Python", folders);
  for (const std::string& name : list_files(folder)) {
    const fs::path path = folder / name;
    if (is_link(path)) {
      const fs::path target = real_path(path).lexically_relative(path.parent_path());
      layer.add_link(root.inside(path), target);
    } else {
      layer.add_file(root.inside(path), path, stamp_of(path).value());
    }
  }
  return layer;
}

/// A backend packs whatever lies among the project's modules.
void withhold_logins(Layout& layout, Reporter& reporter) {
  for (size_t i = layout.files.size(); i-- > 0;) {
    const fs::path path = layout.entries[i].path;
    const std::string& source = layout.files[i].source;
    if (source.empty() ||
        (!holds_logins(source) && std::ranges::none_of(path.parent_path(), is_named_for_logins)))
      continue;
    reporter.warn(describe_withheld(path));
    layout.files.erase(layout.files.begin() + static_cast<ptrdiff_t>(i));
    layout.entries.erase(layout.entries.begin() + static_cast<ptrdiff_t>(i));
  }
}

/// Puts an environment's files into layers.
class Packer {
 public:
  explicit Packer(const Layering& terms)
      : services_(terms.services),
        environment_(terms.plan.environment),
        prefix_inside_(environment_.root.inside(environment_.prefix)) {}

  std::string place_of(const std::string& target) const {
    const std::string rest = target.substr(environment_.prefix.native().size());
    // A venv's `lib64` is a link.
    return prefix_inside_ + (rest.starts_with("/lib64/") ? "/lib/" + rest.substr(7) : rest);
  }

  void add(NewFile file, Layer& layer) const {
    const std::string place = place_of(file.target);
    if (file.method == NewFile::Method::symlink) {
      layer.add_link(place, file.source);
    } else if (file.method == NewFile::Method::write) {
      layer.add_text(place, std::move(file.contents), file.stamp.executable);
    } else {
      layer.add_file(place, file.source, file.stamp);
    }
  }

  /// The wheel's files go into `own`, and what installing adds into `rest`.
  void add_package(const Plan::Item& item, const CachedWheel& wheel, Layout layout, Layer& own,
                   Layer& rest) const {
    const LockedPackage& package = *item.package;
    // How a wheel that was built here is compressed depends on this machine.
    std::shared_ptr<const FetchRequest> archive;
    if (package.kind == LockedPackage::Kind::wheel)
      archive = std::make_shared<FetchRequest>(services_.index_client.request_for(package));
    const std::string tree = wheel.tree.native() + "/";
    own.packages.push_back(package.name);
    if (package.is_copied) withhold_logins(layout, services_.session.reporter);
    layout.add_record();

    for (size_t i = 0; i < layout.files.size(); ++i) {
      NewFile& file = layout.files[i];
      FileEntry& entry = layout.entries[i];
      const bool is_of_wheel = file.method == NewFile::Method::install;
      // Whether the cache has one depends on how the wheel got there.
      if (is_of_wheel && entry.stamp.size > largest_hashed && !entry.checksum)
        entry.checksum = checksum_of_file(file.source);
      if (entry.shadowed) continue;
      // Where two wheels have the same file, the layout names only one of them.
      const std::string member =
          file.source.starts_with(tree) ? file.source.substr(tree.size()) : entry.path;
      if (is_of_wheel && archive &&
          std::ranges::binary_search(wheel.contents.files, member, {}, &FileEntry::path)) {
        own.add_member(place_of(file.target), archive, member, file.stamp);
      } else {
        add(std::move(file), is_of_wheel ? own : rest);
      }
    }

    std::ranges::sort(layout.bytecode, {},
                      [](const Layout::Compiled& each) { return each.entry.path; });
    for (Layout::Compiled& compiled : layout.bytecode) {
      add(std::move(compiled.file), rest);
      layout.entries.push_back(std::move(compiled.entry));
    }
    for (FileEntry& entry : layout.entries) entry.stamp.mtime_ns = image_time * 1'000'000'000;
    // A project's usual identity has its folder on this machine in it.
    const std::string identity =
        package.is_copied ? digest_of_record(layout.entries) : item.identity;
    const Receipt receipt{layout.name, layout.dist_info, identity, false,
                          std::move(layout.entries)};
    add(text_file(Receipt::path(environment_, layout.name), receipt.str()), rest);
  }

 private:
  const SyncServices& services_;
  const Environment& environment_;
  std::string prefix_inside_;
};

Layer layer_of_venv(const Layering& terms, const std::vector<Layout>& layouts,
                    const Packer& packer) {
  const SyncPlan& plan = terms.plan;
  const Environment& environment = plan.environment;
  Changes changes{.additions = skeleton_of(environment)};
  plan.change_toolkit(layouts, changes);
  if (plan.inherits_torch())
    changes.additions.push_back(
        text_file(environment.inheritance_file(),
                  environment.inheritance_text(plan.options.image.value().sites)));
  changes.additions.push_back(text_file(State::path(environment), plan.new_state().str()));
  append(changes.additions, terms.own_files);

  Layer layer("the environment", terms.folders);
  layer.add_folder(packer.place_of(environment.purelib));
  for (const std::string& folder : terms.own_folders) layer.add_folder(folder);
  for (NewFile& file : changes.additions) packer.add(std::move(file), layer);
  return layer;
}

/// The names of the wheels that get a layer each, in the order of those layers.
Strings large_wheels_of(const LockedRow& row, const Arrivals& arrivals, size_t room) {
  std::vector<const LockedPackage*> large;
  const auto size_of = [&](const LockedPackage* package) {
    return arrivals.wheels.at(package->name).size;
  };
  for (const LockedPackage& package : row.packages) {
    if (!package.is_copied && arrivals.wheels.contains(package.name) &&
        size_of(&package) >= large_wheel)
      large.push_back(&package);
  }
  std::ranges::stable_sort(large, std::greater(), size_of);
  large.resize(std::min(large.size(), room));
  std::ranges::stable_partition(
      large, [&](const LockedPackage* each) { return row.is_under_torch(*each); });
  return each_of(large, &LockedPackage::name);
}

}  // namespace

std::vector<Layer> Layering::layers_of(Arrivals arrivals) const {
  const size_t taken = other_layers + fixed_layers;
  if (taken >= most_layers)
    throw Conflict(fmt::format("the base and `copy` have {} layers, and an image can have only {}",
                               other_layers, most_layers),
                   "use a base with fewer layers");
  const size_t room = wanted_layers - std::min(taken, wanted_layers - 1);
  const size_t bucket_count = std::clamp<size_t>(room / 2, 1, usual_buckets);
  const Strings large = large_wheels_of(plan.row, arrivals, room - bucket_count);

  std::vector<Layer> layers;
  for (const std::string& name : large)
    layers.emplace_back(fmt::format("{} {}", name, find_named(plan.row.packages, name)->version),
                        folders);
  layers.insert(layers.end(), bucket_count, Layer("small packages and bytecode", folders));
  const Packer packer(*this);
  layers.push_back(layer_of_venv(*this, arrivals.layouts, packer));
  layers.emplace_back("the project", folders);

  for (const Plan::Item& item : plan.packages.items) {
    if (!item.arrives()) continue;
    const std::string& name = item.package->name;
    const size_t bucket = to_number(sha256_of(name).substr(0, 8), 16).value() % bucket_count;
    Layer& rest = item.package->is_copied ? layers.back() : layers[large.size() + bucket];
    const auto own = std::ranges::find(large, name);
    packer.add_package(item, arrivals.wheels.extract(name).mapped(),
                       std::move(*find_named(arrivals.layouts, name)),
                       own == large.end() ? rest : layers[own - large.begin()], rest);
  }
  if (!added_python.empty())
    layers.insert(layers.begin(), layer_of_python(added_python, plan.environment.root, folders));
  std::erase_if(layers, [](const Layer& layer) { return layer.empty(); });
  return layers;
}

}  // namespace provision
