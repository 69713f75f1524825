#include "resolve/passed_over.h"

#include <fmt/format.h>

namespace provision {

std::string PassedOver::describe() const {
  switch (reason) {
    case Reason::system:
      return fmt::format("{} is for another system than Linux on {}", file, had);
    case Reason::python:
      return fmt::format("{} is for Python {}, and this row has {}", file, wanted, had);
    case Reason::label:
      return fmt::format("{} is a special build, labelled `{}`", file, wanted);
    case Reason::upload_time:
      return fmt::format("{} was uploaded after {}", file, had);
    case Reason::glibc:
      return fmt::format("{} needs glibc {}, and this row allows {}", file, wanted, had);
    case Reason::source:
      return fmt::format("{} would have to be built from source", file);
    case Reason::yanked:
      return fmt::format("{} is yanked", file);
    case Reason::torch:
      return fmt::format("{} is for torch{}, and this row can have torch {}", file, wanted, had);
    case Reason::cuda:
      return fmt::format("{} is for {}, and this row is for {}", file, wanted, had);
    case Reason::gpu:
      return fmt::format("{} is for {}, with no kernels for {}", file, wanted, had);
    case Reason::fixed:
      return fmt::format("{} is not this row's {}, which is {}", file, package, had);
    case Reason::binaries:
      break;
  }
  return fmt::format("{} was tried, and {}", file, wanted);
}

std::string PassedOver::fix() const {
  const std::string exact = fmt::format("{}=={}", package, version.str());
  switch (reason) {
    case Reason::system:
      return fmt::format("change `platforms`, or leave it out with without = [\"{}\"]", package);
    case Reason::python:
      return fmt::format("set `python` to a version that {} {} has files for", package,
                         version.str());
    case Reason::label:
      return "pin that file with `provision add URL`";
    case Reason::upload_time:
      return "give --exclude-newer a later date";
    case Reason::glibc:
      return fmt::format("set glibc = \"{}\", and use a base image that has it", wanted);
    case Reason::source:
      return fmt::format("require {}, and leave out any --no-build", exact);
    case Reason::yanked:
      return fmt::format("require {} to take it regardless", exact);
    case Reason::torch:
      return fmt::format("require a version of {} for torch {}, or move the row to torch{}",
                         package, had, wanted);
    case Reason::cuda:
    case Reason::gpu:
      return fmt::format("allow another version of {}, or use a row, driver and GPU for {}",
                         package, wanted);
    case Reason::fixed:
      return fmt::format("change the key or pin that sets {0}, or set overrides = [\"{0}=={1}\"]",
                         package, had);
    case Reason::binaries:
      break;
  }
  return fmt::format(
      "allow another version of {0}, or pin a build with `provision add --prebuilt {0}`", package);
}

const PassedOver* nearest_of(const std::vector<PassedOver>& files) {
  const auto nearest = std::ranges::max_element(files, {}, [](const PassedOver& file) {
    return std::tie(file.reason, file.version, file.file);
  });
  return nearest == files.end() ? nullptr : &*nearest;
}

}  // namespace provision
