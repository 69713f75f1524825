#include "oci/assembly.h"

#include <fmt/format.h>

#include <numeric>

#include "util/containers.h"
#include "util/hash.h"
#include "util/parallel.h"

namespace provision {
namespace {

std::optional<LayerName> remembered_name(const Cache& cache, const std::string& recipe) {
  const Strings fields = words(cache.recall("layers", recipe).value_or(""));
  if (fields.size() != 3 || !is_digest(fields[0]) || !is_digest(fields[2])) return std::nullopt;
  return LayerName{{gzip_layer_type, fields[0], to_number(fields[1]).value_or(0)}, fields[2]};
}

Json config_of(const Assembly& assembly, const std::vector<LayerName>& names) {
  const Json& base = assembly.contents.config;
  Json config{{"created", image_time_text}, {"rootfs", {{"type", "layers"}}}};
  for (const char* kept : {"architecture", "variant", "os", "history"}) {
    if (!member(base, kept).is_null()) config[kept] = base.at(kept);
  }
  config["config"] = assembly.settings;
  for (const LayerName& name : names) config["rootfs"]["diff_ids"].push_back(name.diff_id);
  // Runtimes refuse a history that does not have an entry for each layer.
  if (!member(config, "history").is_array() || config["history"].empty()) {
    config.erase("history");
    return config;
  }
  for (const Layer& layer : assembly.layers)
    config["history"].push_back(
        {{"created", image_time_text}, {"created_by", "provision: " + layer.title()}});
  return config;
}

}  // namespace

Assembled Assembly::write(ImageSink& sink, Store& store, Cache& cache, unsigned threads) {
  const TempDir scratch = cache.scratch();
  const size_t of_base = contents.layers.size();
  std::vector<LayerName> names = contents.layers;
  names.resize(of_base + layers.size());
  std::atomic<uint64_t> sent{0};
  const auto send = [&](const Descriptor& blob, const BlobBytes& bytes) {
    sink.put(blob, bytes);
    sent += blob.size;
  };

  const auto deliver_own = [&](Layer& layer, LayerName& name, size_t number) {
    const std::string recipe = layer.recipe();
    const auto known = remembered_name(cache, recipe);
    if (known && sink.obtain(known->blob, nullptr)) {
      name = *known;
      return;
    }
    const Layer::Made made = layer.make(store, scratch.path() / std::to_string(number));
    name = made.name;
    cache.remember("layers", recipe,
                   fmt::format("{} {} {}", name.blob.digest, name.blob.size, name.diff_id));
    if (known || !sink.obtain(name.blob, nullptr)) send(name.blob, made.bytes);
  };
  // The largest take the longest, so they start first.
  std::vector<uint64_t> sizes =
      each_of(contents.layers, [](const LayerName& name) { return name.blob.size; });
  append(sizes, each_of(layers, &Layer::unpacked_size));
  std::vector<size_t> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return sizes[i]; });
  parallel_for(order.size(), threads, [&](size_t position) {
    const size_t i = order[position];
    if (i >= of_base) {
      deliver_own(layers[i - of_base], names[i], i);
    } else if (!sink.obtain(names[i].blob, &base.name())) {
      send(names[i].blob, std::make_shared<File>(File::open_read(base.fetch(names[i].blob))));
    }
  });

  const std::string config = dump_json(config_of(*this, names), -1);
  const Descriptor config_blob = Descriptor::of(config_type, config);
  if (!sink.obtain(config_blob, nullptr)) send(config_blob, std::make_shared<MemorySource>(config));
  Assembled assembled{.sent_bytes = sent};
  Json manifest{{"schemaVersion", 2},
                {"mediaType", manifest_type},
                {"config", config_blob.json()},
                {"annotations", {{"org.opencontainers.image.base.digest", contents.digest}}}};
  for (size_t i = 0; i < names.size(); ++i) {
    manifest["layers"].push_back(names[i].blob.json());
    assembled.layers.push_back(
        {names[i].blob, i < of_base ? Strings{} : layers[i - of_base].packages});
  }
  const std::string bytes = dump_json(manifest, -1);
  sink.finish(manifest, bytes);
  assembled.digest = Descriptor::of(manifest_type, bytes).digest;
  return assembled;
}

}  // namespace provision
