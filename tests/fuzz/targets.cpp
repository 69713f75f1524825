#include "fuzz/targets.h"

#include "binary/elf.h"
#include "binary/hip_bundles.h"
#include "binary/python_code.h"
#include "hosting/index_page.h"
#include "project/requirements_file.h"
#include "spec/key_guess.h"
#include "spec/key_scanner.h"
#include "util/error.h"
#include "wheel/metadata.h"
#include "wheel/record.h"

namespace provision {
namespace {

bool accepts(const std::function<void()>& parse) {
  try {
    parse();
    return true;
  } catch (const Error&) {
    return false;
  }
}

void ensure(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

}  // namespace

bool fuzz_elf(std::string_view bytes) {
  return accepts([&] { Elf::parse(bytes).value_or(Elf{}).newest_need("GLIBC_"); });
}

bool fuzz_fatbin(std::string_view bytes) {
  return accepts([&] { Fatbin::parse(bytes).share({90}); });
}

bool fuzz_hip(std::string_view bytes) {
  read_kpack_names(bytes);
  Fatbin fatbin;
  read_hip_bundles(bytes, fatbin);
  const Archs targets = fatbin.all_targets().hip_targets();
  ensure(GpuCode::of_hip_targets(to_archs(to_strings(targets))) == fatbin.all_targets(),
         "targets read back");
  return !fatbin.partly_unread;
}

bool fuzz_zip(std::string_view bytes) {
  return accepts([&] {
    const MemorySource source(bytes);
    const Zip zip(source);
    for (const ZipMember& member : zip.members()) {
      ensure(!member.name.starts_with('/') && !includes(split(member.name, '/'), ".."),
             "names stay inside");
      ensure(zip.read(member).size() == member.size, "sizes are true");
    }
  });
}

bool fuzz_metadata(std::string_view bytes) {
  parse_record(bytes);
  FileTable::parse(bytes);
  accepts([&] { parse_entry_points(bytes); });
  return accepts([&] {
    const Metadata metadata = Metadata::parse(bytes);
    ensure(Metadata::parse(metadata.str()).requirements.size() == metadata.requirements.size(),
           "requirements read back");
  });
}

bool fuzz_key(std::string_view bytes) {
  guess_key(bytes);
  Key key;
  if (!accepts([&] { key = parse_key(bytes); })) return false;
  const std::string canonical = key.str();
  ensure(canonical.size() > 400 ||
             (accepts([&] { key = parse_key(canonical); }) && key.str() == canonical),
         "the canonical form reads back");
  return true;
}

bool fuzz_index(std::string_view bytes) {
  return accepts([&] {
    for (const IndexFile& file : parse_index_page(bytes, Url::of("https://h.invalid/simple/a/"))) {
      ensure(file.url.is_http(), "a page on the network leads to no local file");
      ensure(!has(file.name, "/"), "a name is no path");
      ensure(file.sha256.empty() || is_hex(file.sha256, 64), "a hash is one");
    }
  });
}

bool fuzz_requirements(std::string_view bytes) {
  // Form feeds part the bytes into files: the first, and those that it includes as "1", "2"…
  const Strings files = split(bytes, '\f');
  const auto read = [&](const std::string& name) {
    const uint64_t number = to_number(name).value_or(files.size());
    if (number >= files.size()) throw Error(Code::usage, "there is no such file");
    return files[number];
  };
  return accepts([&] {
    for (const RequirementsFile::Entry& entry : RequirementsFile::load("0", read).entries)
      ensure(Requirement::parse(entry.requirement.str()).has_value(), "requirements read back");
  });
}

bool fuzz_python(std::string_view bytes) {
  return !PythonCode::parse(bytes).imports.empty();
}

}  // namespace provision
