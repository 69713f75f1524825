#include "binary/finding_text.h"
#include "cli/options.h"

namespace provision {
namespace {

Result run_probe(const Arguments& /*arguments*/, Session& session) {
  const Location manifest = Location::of("");
  const Destination destination(session, manifest, Destination::Access::read,
                                preference_at(manifest));
  const std::vector<Python> pythons = session.pythons.all();
  Host host = probe_host(session, destination, {.image_torch = true});
  if (session.settings.host_file.empty()) {
    for (const Python& python : pythons) add_unique(host.pythons, python.version);
  }
  Result result{host.to_json()};
  if (host.gpu.obstacle) {
    const Finding finding = finding_of(*host.gpu.obstacle);
    session.reporter.warn(fmt::format("{}; {}", message_of(finding), fix_of(finding)));
  }
  const auto or_none = [](const std::string& text) { return text.empty() ? "none" : text; };
  std::vector<Strings> rows{{"platform", host.platform},
                            {"glibc", or_none(host.glibc)},
                            {"driver", or_none(host.gpu.driver)},
                            {"CUDA", host.gpu.cuda.empty() ? "none" : "up to " + host.gpu.cuda}};
  for (const GpuModel& gpu : host.gpu.gpus)
    rows.push_back({"GPU", trim(fmt::format("{} ({})", gpu.name, gpu.arch.label()))});
  if (host.gpu.gpus.empty()) rows.push_back({"GPU", "none"});
  for (Json& entry : result.json["pythons"]) {
    const auto python = std::ranges::find_if(pythons, [&](const Python& each) {
      return each.version.str() == text_of(entry, "version");
    });
    if (python != pythons.end() && session.settings.host_file.empty())
      entry.update({{"full_version", python->full_version},
                    {"executable", python->executable.string()},
                    {"tag", python->tag()}});
    rows.push_back({"Python", fmt::format("{:6}{:14}{}", text_of(entry, "version"),
                                          text_of(entry, "tag"), text_of(entry, "executable"))});
  }
  const auto& torch = host.torch ? host.torch : host.image_torch;
  rows.push_back({"torch", torch ? fmt::format("{} ({}) {}", torch->version, torch->key.str(),
                                               torch->site.string())
                                 : "none"});
  result.text = format_columns(rows);
  return result;
}

}  // namespace

CommandSpec probe_command() {
  return {"probe",
          "Print the facts about this host",
          {},
          {"provision probe", "provision probe --json > h100.json"},
          run_probe};
}

}  // namespace provision
