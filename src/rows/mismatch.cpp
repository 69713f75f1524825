#include "rows/mismatch.h"

#include <fmt/format.h>

#include <array>
#include <map>
#include <span>

#include "binary/finding_text.h"

namespace provision {
namespace {

using Of = Mismatch::Of;
using Topic = Mismatch::Topic;

/// The texts name a mismatch's fields in braces. {all} and {any} are its causes.
struct Wording {
  Part part;
  const char* predicate;
  const char* fix = "";
  Topic topic = Topic::none;
};

// clang-format off
constexpr Wording of_builds[] = {
    {Part::platform, "is for {wanted}"},
    {Part::python, "is for Python {wanted}"},
    {Part::python_tags, "is tagged {wanted}, which Python {had} cannot use"},
    {Part::requires_python, "requires Python {wanted}"},
    {Part::upload_time, "was uploaded after {had}, which `exclude-newer` forbids"},
    {Part::glibc, "needs glibc {wanted}, not {had}"},
    {Part::yanked, "is yanked"},
    {Part::version, "is outside {had}"},
    {Part::torch, "is for torch {wanted}"},
    {Part::torch_version, "is version {wanted}"},
    {Part::requires_torch, "requires torch{wanted}"},
    {Part::backend, "is for {wanted}"},
    {Part::abi, "is built {wanted}, and this torch {had}"},
    {Part::vendor, "is for {wanted} GPUs"},
    {Part::gpu, "has kernels for {wanted} only"},
    {Part::gpu_dropped, "is for {wanted}, which does not serve {had}"},
    {Part::kernels, "{finding}"},
    {Part::binaries, "cannot work: {finding}"},
    {Part::fault, "is refused: {wanted}"},
    {Part::lock, "cannot be locked here: {wanted}"},
    {Part::dependency, "requires {wanted}, of which no source has a build to go with it"}};

constexpr Wording of_files[] = {
    {Part::system, "is for another system than Linux on {had}",
     "change `platforms`, or leave it out with without = [\"{package}\"]"},
    {Part::python, "is for Python {wanted}, and this row has {had}",
     "{for_python}"},
    {Part::label, "is a special build, labelled `{wanted}`", "pin that file with `provision add URL`"},
    {Part::upload_time, "was uploaded after {had}", 
     "give --exclude-newer a later date, or set exclude-newer-package = {{ {package} = false }}"},
    {Part::glibc, "needs glibc {wanted}, and this row allows {had}",
     "set glibc = \"{wanted}\", and use a base image that has it"},
    {Part::placeholder, "only reserves the name", "allow other versions of what requires {package}"},
    {Part::sdist, "would have to be built from source",
     "require {package}=={version}, and leave out any --no-build"},
    {Part::yanked, "is yanked", "require {package}=={version} to take it regardless"},
    {Part::torch, "is for torch{wanted}, and this row can have torch {had}",
     "require a version of {package} for torch {had}, or move the row to torch{wanted}"},
    {Part::backend, "is for {wanted}, and this row is for {had}",
     "allow another version of {package}, or use a row, driver and GPU for {wanted}"},
    {Part::gpu, "is for {wanted}, with no kernels for this row's GPU",
     "allow another version of {package}, or use a row, driver and GPU for {wanted}"},
    {Part::fixed, "is not this row's {package}, which is {had}",
     "change the key or pin that sets {package}, or set overrides = [\"{package}=={had}\"]"},
    {Part::binaries, "was tried, and {wanted}",
     "allow another version of {package}, or pin a build with `provision add --prebuilt {package}`"}};

constexpr const char* get_a_build =
    "pin a build for {had} with `provision add --prebuilt {subject}`, make one with "
    "`provision build {subject}`, or mark it `optional`";
constexpr const char* get_another_torch =
    "pin builds for a torch that supports this GPU{how}, or do without it by --gpu none";

constexpr Wording of_rows[] = {
    {Part::build, "{any}", get_a_build, Topic::build},
    {Part::unbuilt, "has not been built yet", get_a_build, Topic::build},
    {Part::platform, "it is for {wanted}",
     "pin builds for {had}{how}, or add \"{had}\" to `platforms`", Topic::platform},
    {Part::python, "it is for Python {wanted}",
     "install into a new environment with --env DIR, or pin builds for Python {had}{how}",
     Topic::python},
    {Part::glibc, "needs glibc {wanted} (GLIBC_{wanted}), and this host has {had}",
     "use a newer base image, or set glibc = \"{had}\" in the manifest", Topic::glibc},
    {Part::pins_glibc, "needs glibc {wanted} (GLIBC_{wanted}), and this host has {had}",
     "use a newer base image, or pin a build made on an older one", Topic::glibc},
    {Part::no_host_torch, "it keeps the host's torch, and no Python here has one",
     "install torch in the image, name its Python with --python, or add a row without "
     "torch = \"host\"", Topic::torch},
    {Part::torch, "it {all}, and the host has torch {had}",
     "pin builds for {wanted}, and state that in the row's key", Topic::torch},
    {Part::ngc, "torch {wanted} is an NGC snapshot, which no index has",
     "in that container, declare a row with torch = \"host\"", Topic::torch},
    {Part::driver, "needs {wanted}, and driver {had} supports up to CUDA {version}",
     "update the NVIDIA driver, or pin builds for CUDA {major}{how}", Topic::driver},
    {Part::kernels, "{finding}", "{its_fix}", Topic::gpu},
    {Part::torch_kernels, "{finding}", get_another_torch, Topic::gpu},
    {Part::gpu_dropped, "does not support {had}", get_another_torch, Topic::gpu},
    {Part::gpu, "it is declared for {wanted}", "declare a row for this GPU", Topic::gpu},
    {Part::cpu, "it is a CPU row, and this host has a GPU",
     "pin builds for it, or ask for it with --row {wanted}", Topic::gpu},
    {Part::vendor, "it is for {wanted}", "pin builds or declare a row for this hardware{how}, or name the GPU that it is meant for with --gpu", Topic::gpu},
    {Part::no_alternative, "it is for {wanted}",
     "if the lock has no row for this GPU, add one with `provision lock --gpu {had}`",
     Topic::gpu},
    {Part::binaries, "{finding}", "{its_fix}", Topic::binaries}};

constexpr Wording of_searches[] = {
    {Part::unlisted, "no source that was read lists it"},
    {Part::nearest_pin, "its pin on line {wanted} {all}"},
    {Part::nearest_build, "the nearest build, {wanted} from {had}, {all}"},
    {Part::backend, "its builds are for {wanted}, which `provision upgrade --torch {had}` moves to"},
    {Part::requires_torch, "the requirements ask for {wanted}, which rules out {had}"},
    {Part::unpublished, "no torch that runs there is published for {wanted}"},
    {Part::torch, "every package has a build for torch {wanted}, but {all}"},
    {Part::not_on_index, "no index has that torch"},
    {Part::held_back, "the other requirements go with torch {wanted} at most"},
    {Part::lock, "the other requirements cannot be met: {wanted}"},
    {Part::public_builds,
     "it would take public builds in the place of those from the manifest's sources"}};
// clang-format on

const Wording& wording_of(const Mismatch& mismatch) {
  const std::map<Of, std::span<const Wording>> tables{
      {Of::build, of_builds}, {Of::file, of_files}, {Of::row, of_rows}, {Of::search, of_searches}};
  for (const Wording& wording : tables.at(mismatch.of)) {
    if (wording.part == mismatch.part) return wording;
  }
  throw std::logic_error("a mismatch has no wording");
}

/// What follows the advice to pin other builds.
std::string how_to_pin(const Mismatch& mismatch) {
  if (mismatch.pins.empty()) return "";
  if (mismatch.is_declared) return " (declare a row for them, and run `provision upgrade`)";
  return fmt::format(" (`provision add --prebuilt {}` looks for them)", join(mismatch.pins, " "));
}

/// For a file that is for another Python.
std::string advice_on_python(const Mismatch& file) {
  const PythonVersion python = PythonVersion::of(file.wanted);
  if (file.part != Part::python || python.empty())
    return fmt::format("set `python` to a version that {} {} has files for", file.package,
                       file.version.str());
  return fmt::format(
      "set python = [\"{0}\"], or pass --python {0}, which is the newest that {1} {2} has files "
      "for",
      python.str(), file.package, file.version.str());
}

std::string joined(const Mismatches& mismatches, std::string_view separator) {
  return join(each_of(mismatches, &Mismatch::predicate), separator);
}

std::string filled_in(const char* text, const Mismatch& mismatch) {
  const std::optional<Finding>& finding = mismatch.finding;
  return fmt::format(
      fmt::runtime(text), fmt::arg("wanted", mismatch.wanted), fmt::arg("had", mismatch.had),
      fmt::arg("subject", mismatch.subject), fmt::arg("package", mismatch.package),
      fmt::arg("version", mismatch.version.str()), fmt::arg("major", mismatch.version.part(0)),
      fmt::arg("all", describe_all(mismatch.causes)),
      fmt::arg("any", joined(mismatch.causes, ", or ")), fmt::arg("how", how_to_pin(mismatch)),
      fmt::arg("for_python", advice_on_python(mismatch)),
      fmt::arg("finding", finding ? trim(message_of(*finding)) : ""),
      fmt::arg("its_fix", finding ? fix_of(*finding) : ""));
}

}  // namespace

Mismatch Mismatch::of_key(Part part, const Key& build, const Key& row, const Tags& tags) {
  Mismatch mismatch{Of::build, part};
  if (part == Part::platform) mismatch.wanted = build.platform;
  if (part == Part::python) mismatch.wanted = build.python.str();
  if (part == Part::python_tags) mismatch = {Of::build, part, tags.str(), row.python.str()};
  if (part == Part::torch || part == Part::torch_version)
    mismatch.wanted = build.torch + (build.torch_or_higher ? " and higher" : "");
  if (part == Part::backend) mismatch.wanted = build.backend.describe();
  if (part == Part::vendor)
    mismatch.wanted =
        (build.gpu.native.empty() ? build.gpu.portable : build.gpu.native).at(0).vendor_name();
  if (part == Part::gpu) mismatch.wanted = build.gpu.describe();
  if (part == Part::abi) {
    const bool is_new = build.cxx11abi == true;
    mismatch.wanted =
        is_new ? "with the C++11 ABI (cxx11abiTrue)" : "without the C++11 ABI (cxx11abiFalse)";
    mismatch.had = is_new ? "without it (cxx11abiFalse)" : "with it (cxx11abiTrue)";
  }
  return mismatch;
}

std::string Mismatch::predicate() const {
  return filled_in(wording_of(*this).predicate, *this);
}

std::string Mismatch::describe() const {
  return subject.empty() ? predicate() : subject + " " + predicate();
}

std::string Mismatch::fix() const {
  return filled_in(wording_of(*this).fix, *this);
}

Topic Mismatch::topic() const {
  return wording_of(*this).topic;
}

const char* Mismatch::topic_name() const {
  constexpr std::array names{"",      "build",  "platform", "python",  "glibc",
                             "torch", "driver", "gpu",      "binaries"};
  return names.at(static_cast<size_t>(topic()));
}

std::string describe_all(const Mismatches& mismatches) {
  return joined(mismatches, ", and ");
}

const Mismatch* nearest_of(const Mismatches& files) {
  const auto nearest = std::ranges::max_element(files, {}, [](const Mismatch& file) {
    // Of one version's files for other Pythons, that for the newest usual one.
    const PythonVersion python =
        file.part == Part::python ? PythonVersion::of(file.wanted) : PythonVersion();
    return std::tuple(file.part, file.version, !python.free_threaded(), python.minor(),
                      file.subject);
  });
  return nearest == files.end() ? nullptr : &*nearest;
}

}  // namespace provision
