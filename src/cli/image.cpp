#include "workflow/image.h"

#include "cli/command.h"
#include "cli/locate.h"
#include "cli/options.h"

namespace provision {
namespace {

ImageName target_from(const Arguments& arguments) {
  ImageName target = ImageName::of(arguments.text("target"));
  if (!target.digest.empty())
    throw Error(Code::usage, "an image's digest follows from its contents, and cannot be chosen",
                "give a tag in its place");
  // A slip must not publish a project on Docker Hub.
  if (target.kind == ImageName::Kind::registry && target.host.empty())
    throw Error(
        Code::usage, fmt::format("`{}` names no registry", target.str()),
        "write it like ghcr.io/team/app:1 or docker.io/team/app:1, or give oci:FOLDER or FILE.tar");
  if (arguments.flag("name") && target.kind != ImageName::Kind::archive)
    throw Error(Code::usage, "--name is only for FILE.tar",
                "put the tag after a colon in the target");
  return target;
}

ImageName archive_name_from(const Arguments& arguments, const ImageName& target) {
  if (!arguments.flag("name")) {
    const std::string stem = lower(fs::path(target.path).stem().native());
    const bool is_plain = is_word(stem, "._-") && is_alnum(stem.front()) && is_alnum(stem.back());
    return {.path = is_plain ? stem : "image"};
  }
  ImageName name = ImageName::of(arguments.text("name"));
  if (name.kind == ImageName::Kind::registry && name.digest.empty()) return name;
  throw Error(Code::usage, fmt::format("--name cannot be `{}`", name.str()), "write it like app:1");
}

Result run_image(const Arguments& arguments, Session& session) {
  arguments.exclusive("locked", "frozen");
  for (const char* fixed : {"locked", "frozen"}) arguments.exclusive(fixed, "pull");
  ImageOptions options{
      .target = target_from(arguments),
      .pull = arguments.flag("pull"),
      .row = arguments.text("row"),
      .locked = arguments.flag("locked"),
      .frozen = arguments.flag("frozen"),
      .groups = group_choice_from(arguments),
      .install = install_options_from(arguments),
      .push = {.insecure = session.settings.insecure_registries,
               .chunk_size = uint64_t{arguments.number("chunk-size", 0, 1, 100'000)} << 20U}};
  options.archive_name = archive_name_from(arguments, options.target);
  if (arguments.flag("base")) options.base = base_named(arguments.text("base"));
  for (const std::string& source : arguments.list("mount-from"))
    options.push.mount_from.push_back(ImageName::of(source).path);
  options.install.bytecode = bytecode_from(arguments);
  if (options.install.projects == OwnProjects::editable)
    options.install.projects = OwnProjects::copied;

  const auto start = Reporter::Clock::now();
  const MadeImage made = make_image(session, manifest_from(arguments, session.reporter), options);
  Json layers = Json::array();
  uint64_t size = 0;
  for (const auto& [blob, packages] : made.image.layers) {
    layers.push_back({{"digest", blob.digest}, {"size", blob.size}, {"packages", packages}});
    size += blob.size;
  }
  const bool is_pushed = options.target.kind == ImageName::Kind::registry;
  return {.json = {{"digest", made.image.digest},
                   {"row", made.row},
                   {"base", {{"name", made.base.name}, {"digest", made.base.digest}}},
                   {"layers", layers},
                   {"uploaded_bytes", made.image.sent_bytes},
                   {"lock_written", made.lock_written},
                   {"findings", made.findings}},
          .text = fmt::format("{} holds {} on {} ({}, {})\n{} {} in {:.1f} s\nIts digest is {}\n",
                              options.target.str(), made.row, made.base.name,
                              counted(layers.size(), "layer"), human_bytes(size),
                              is_pushed ? "Uploaded" : "Wrote", human_bytes(made.image.sent_bytes),
                              std::chrono::duration<double>(Reporter::Clock::now() - start).count(),
                              made.image.digest),
          .is_summary = true};
}

}  // namespace

CommandSpec image_command() {
  return {
      "image",
      "Make a checked container image of a row, with no daemon",
      Options{{"target", Option::Kind::positional, "TARGET",
               "REGISTRY/NAME:TAG, oci:FOLDER or FILE.tar", true},
              manifest_option(),
              value("base", "IMAGE", "The image to build on, or oci:FOLDER"),
              flag("pull", "Lock the digest that the base's name has now"),
              row_option(),
              flag("locked", "Fail if the row or the base is not locked, or is stale"),
              flag("frozen", "Use the lock as it is"),
              no_project_option(),
              without_variable(value("name", "NAME:TAG", "What `docker load` calls FILE.tar")),
              list("mount-from", "REPOSITORY", "Another of the registry's, which may have layers"),
              value("chunk-size", "MIB", "Upload in parts, for a proxy that limits requests"),
              insecure_registry_option()} +
          group_options() + bytecode_options() + check_options(),
      {"provision image ghcr.io/team/app:1 --gpu h100",
       "provision image app.tar --base python:3.12-slim"},
      run_image};
}

}  // namespace provision
