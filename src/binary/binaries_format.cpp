// How the cache keeps what has been read of a package's binaries.

#include "binary/binaries.h"
#include "util/hash.h"
#include "util/json.h"

namespace provision {
namespace {

/// Raise it whenever a parser starts to read something else out of the same bytes.
constexpr std::string_view parser_version = "binaries 4\n";
constexpr size_t checksum_size = 64;

Json code_to_json(const GpuCode& code) {
  return Json::array({to_strings(code.native), to_strings(code.portable)});
}

GpuCode code_from_json(const Json& lists) {
  return {to_archs(lists.at(0).get<Strings>()), to_archs(lists.at(1).get<Strings>())};
}

/// Calls `visit` with each field that JSON can hold as it is.
template <class AnyLibrary, class Visit>
void visit_plain_fields(AnyLibrary& library, Visit visit) {
  auto& elf = library.elf;
  for (auto* text : {&library.path, &library.problem, &elf.machine, &elf.soname,
                     &elf.fatbin.ptx_cuda, &elf.own_runtime})
    visit(*text);
  for (auto* list : {&elf.needed, &elf.rpath, &elf.runpath, &elf.version_definitions,
                     &elf.torch_imports, &elf.other_imports, &elf.opened, &elf.kpack_names})
    visit(*list);
  for (auto* flag : {&elf.python_module, &elf.program, &elf.executable_stack, &elf.misaligned,
                     &elf.numpy1, &elf.names_gpu_compiler, &elf.fatbin.partly_unread})
    visit(*flag);
  visit(elf.version_needs);
  visit(elf.torch_exports);
}

Json to_json(const Library& library) {
  const Elf& elf = library.elf;
  Json fields = Json::array();
  visit_plain_fields(library, [&](const auto& field) { fields.emplace_back(field); });
  fields.emplace_back(elf.exports.size());
  fields.push_back(elf.exports_cxx11abi ? Json(*elf.exports_cxx11abi) : Json());
  fields.push_back(code_to_json(elf.fatbin.without_zstd));
  Json& containers = fields.emplace_back(Json::array());
  for (const auto& [code, count] : elf.fatbin.containers)
    containers.push_back(Json::array({code_to_json(code), count}));
  return fields;
}

/// Takes the library's share of `exports`.
Library from_json(const Json& fields, std::string_view& exports) {
  Library library;
  Elf& elf = library.elf;
  size_t next = 0;
  const auto take = [&]() -> const Json& { return fields.at(next++); };
  visit_plain_fields(library, [&](auto& field) { take().get_to(field); });
  elf.exports.resize(std::min(take().get<size_t>(), exports.size() / sizeof(uint64_t)));
  exports.remove_prefix(exports.copy(reinterpret_cast<char*>(elf.exports.data()),
                                     elf.exports.size() * sizeof(uint64_t)));
  if (const Json& abi = take(); abi.is_boolean()) elf.exports_cxx11abi = abi.get<bool>();
  elf.fatbin.without_zstd = code_from_json(take());
  for (const Json& set : take())
    elf.fatbin.containers[code_from_json(set.at(0))] = set.at(1).get<uint64_t>();
  return library;
}

}  // namespace

// VERSION, the length of the CBOR and a newline, the CBOR, every library's exports as they lie in
// memory, and a checksum, which shows a file that a crash has cut short.
std::string Binaries::serialize() const {
  Json all = Json::array();
  for (const Library& library : libraries) all.push_back(to_json(library));
  std::string fields;
  Json::to_cbor(all, fields);
  std::string bytes = std::string(parser_version) + std::to_string(fields.size()) + "\n" + fields;
  for (const Library& library : libraries) {
    const std::vector<uint64_t>& exports = library.elf.exports;
    bytes += std::string_view(reinterpret_cast<const char*>(exports.data()),
                              exports.size() * sizeof(uint64_t));
  }
  return bytes + sha256_of(bytes);
}

std::optional<Binaries> Binaries::deserialize(std::string_view bytes) {
  std::string_view body = bytes.substr(0, bytes.size() - std::min(bytes.size(), checksum_size));
  if (!body.starts_with(parser_version) || !bytes.ends_with(sha256_of(body))) return std::nullopt;
  body.remove_prefix(parser_version.size());
  const size_t length = to_number(before(body, "\n")).value_or(0);
  body.remove_prefix(body.find('\n') + 1);
  std::string_view exports = body.substr(std::min(length, body.size()));
  try {
    Binaries binaries;
    for (const Json& fields : Json::from_cbor(body.substr(0, length)))
      binaries.libraries.push_back(from_json(fields, exports));
    return binaries;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace provision
