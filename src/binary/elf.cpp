#include "binary/elf.h"

#include <elf.h>

#include <set>

#include "binary/hip_bundles.h"
#include "binary/symbols.h"
#include "spec/libraries.h"
#include "spec/version.h"
#include "util/encoding.h"
#include "util/mapped_file.h"

namespace provision {
namespace {

constexpr size_t most_entries = 4096;
constexpr size_t most_name_bytes = 1U << 16U;
constexpr uint64_t smallest_page = 4096;

Error malformed(std::string_view what) {
  return {Code::integrity, fmt::format("it is a truncated or malformed ELF file ({})", what)};
}

/// Only whole names count, such as "libcublas.so.12".
Strings cuda_libraries_named_in(std::string_view texts) {
  constexpr size_t longest = 40;
  constexpr size_t most = 64;
  Strings names;
  for (size_t at = texts.find(".so."); at != std::string::npos && names.size() < most;
       at = texts.find(".so.", at + 1)) {
    const size_t start = at - std::min(at, longest);
    const size_t lib = texts.substr(start, at - start).rfind("lib");
    if (lib == std::string::npos) continue;
    const std::string_view rest = texts.substr(start + lib, 2 * longest);
    const std::string name(rest.substr(0, rest.find('\0')));
    if (is_cuda_library(name) && is_word(name, "._") && is_digit(name.back()))
      add_unique(names, name);
  }
  return names;
}

class Reader {
 public:
  explicit Reader(std::string_view bytes)
      : bytes_(bytes),
        header_(load<Elf64_Ehdr>(bytes, 0)),
        name_budget_(8 * bytes.size() + most_name_bytes) {
    if (header_.e_phentsize != sizeof(Elf64_Phdr) || header_.e_phnum > 256)
      throw malformed("program headers");
    std::string_view dynamic;
    segments_ = table<Elf64_Phdr>(header_.e_phoff, header_.e_phnum, "program headers");
    for (const auto& segment : segments_) {
      if (segment.p_type != PT_LOAD && segment.p_type != PT_DYNAMIC) continue;
      const std::string_view contents =
          part(segment.p_offset, segment.p_filesz, "a segment ends past the file");
      if (segment.p_type == PT_LOAD) loads_.emplace_back(segment.p_vaddr, contents);
      if (segment.p_type == PT_DYNAMIC) dynamic = contents;
    }
    for (size_t at = 0; at + sizeof(Elf64_Dyn) <= dynamic.size(); at += sizeof(Elf64_Dyn)) {
      const auto entry = load<Elf64_Dyn>(dynamic, at);
      if (entry.d_tag == DT_NULL) break;
      if (dynamic_.size() == most_entries) throw malformed("dynamic section");
      dynamic_.emplace_back(entry.d_tag, entry.d_un.d_val);
    }
    strings_ = pointed_to(DT_STRTAB);
  }

  void read_layout(Elf& elf) const {
    elf.program = header_.e_type == ET_EXEC || (value_of(DT_FLAGS_1) & DF_1_PIE) != 0;
    // On x86_64, a file that does not say what stack it needs is taken to need an executable one.
    elf.executable_stack = header_.e_machine == EM_X86_64;
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type == PT_GNU_STACK) elf.executable_stack = (segment.p_flags & PF_X) != 0;
      if (segment.p_type == PT_LOAD && (segment.p_vaddr - segment.p_offset) % smallest_page != 0)
        elf.misaligned = true;
    }
  }

  void read_linking(Elf& elf) {
    for (const auto& [tag, value] : dynamic_) {
      if (tag == DT_NEEDED) elf.needed.emplace_back(name_at(value));
      if (tag == DT_SONAME) elf.soname = name_at(value);
      if (tag == DT_RPATH) elf.rpath = words(name_at(value), ":");
      if (tag == DT_RUNPATH) elf.runpath = words(name_at(value), ":");
    }
    const std::string_view needs = pointed_to(DT_VERNEED);
    chain(needs, 0, &Elf64_Verneed::vn_next, [&](const Elf64_Verneed& need, uint64_t at) {
      Strings& versions = elf.version_needs[std::string(name_at(need.vn_file))];
      chain(needs, at + need.vn_aux, &Elf64_Vernaux::vna_next,
            [&](const Elf64_Vernaux& version, uint64_t /*at*/) {
              const std::string_view name = name_at(version.vna_name);
              if ((version.vna_flags & VER_FLG_WEAK) == 0) versions.emplace_back(name);
              if (is_system_version(name)) system_versions_.insert(version.vna_other);
            });
    });
    const std::string_view definitions = pointed_to(DT_VERDEF);
    chain(definitions, 0, &Elf64_Verdef::vd_next, [&](const Elf64_Verdef& definition, uint64_t at) {
      elf.version_definitions.emplace_back(
          name_at(load<Elf64_Verdaux>(definitions, at + definition.vd_aux).vda_name));
    });
  }

  void read_symbols(Elf& elf) {
    const std::string_view symbols = pointed_to(DT_SYMTAB);
    const uint64_t count = symbols.empty() ? 0 : symbol_count();
    if (count > symbols.size() / sizeof(Elf64_Sym)) throw malformed("symbol table");
    const std::vector<bool> used = relocated_symbols(count);
    const std::string_view versions = pointed_to(DT_VERSYM);
    for (uint64_t i = 1; i < count; ++i) {
      const auto symbol = load<Elf64_Sym>(symbols, i * sizeof(Elf64_Sym));
      const unsigned binding = ELF64_ST_BIND(symbol.st_info);
      if (binding == STB_LOCAL) continue;
      const std::string_view name = name_at(symbol.st_name);
      if (name == "dlopen" && symbol.st_shndx == SHN_UNDEF) opens_libraries_ = true;
      if (symbol.st_shndx != SHN_UNDEF) {
        add_export(name, elf);
      } else if (binding != STB_WEAK && is_torch_symbol(name)) {
        elf.torch_imports.emplace_back(name);
      } else if (binding != STB_WEAK && used[i]) {
        if (versions.empty() || !system_versions_.contains(load<Elf64_Half>(versions, 2 * i)))
          elf.other_imports.emplace_back(name);
      }
    }
    sort_unique(elf.exports);
  }

  void read_gpu_code(Elf& elf) const {
    constexpr std::string_view problem = "its GPU code ends past the file";
    if (const std::string_view code = section(".nv_fatbin", problem); !code.empty()) {
      expect_scattered_reads(code);
      elf.fatbin = Fatbin::parse(code);
    }
    if (const std::string_view marker = section(".rocm_kpack_ref", problem); !marker.empty()) {
      elf.kpack_names = read_kpack_names(marker);
    } else if (const std::string_view code = section(".hip_fatbin", problem); !code.empty()) {
      expect_scattered_reads(code);
      read_hip_bundles(code, elf.fatbin);
    }
  }

  /// Call it last, since the symbols and the GPU code say which texts are worth a search.
  void read_texts(Elf& elf) const {
    using namespace std::string_view_literals;
    const std::string_view texts = section(".rodata", "its constants end past the file");
    // NumPy 2's headers try the new name first.
    if (includes(elf.other_imports, "PyImport_ImportModule"))
      elf.numpy1 = has(texts, "numpy.core._multiarray_umath\0"sv) && has(texts, "_ARRAY_API") &&
                   !has(texts, "numpy._core._multiarray_umath");
    // NVIDIA's libraries and torch's are large, and show their CUDA by their names.
    const bool may_start_cuda =
        opens_libraries_ && !is_cuda_library(elf.soname) && !is_torch_library(elf.soname);
    // A library too large for the usual code model keeps its constants in the second.
    for (const std::string_view some :
         {texts, section(".lrodata", "its constants end past the file")}) {
      const auto is_named = [&](const std::string& name) { return has(some, name); };
      if (!elf.fatbin.empty() && std::ranges::any_of(gpu_compiler_names(), is_named))
        elf.names_gpu_compiler = true;
      if (!may_start_cuda) continue;
      append(elf.opened, cuda_libraries_named_in(some));
      if (elf.own_runtime.empty()) elf.own_runtime = cuda_major_linked_in(some);
    }
  }

 private:
  static void add_export(std::string_view name, Elf& elf) {
    elf.exports.push_back(symbol_hash(name));
    if (name.starts_with("PyInit_") || name.starts_with("PyModExport_")) elf.python_module = true;
    if (!is_torch_symbol(name)) return;
    ++elf.torch_exports;
    if (elf.exports_cxx11abi != true && mentions_cxx11_string(name)) elf.exports_cxx11abi = true;
    if (!elf.exports_cxx11abi && mentions_old_string(std::string(name)))
      elf.exports_cxx11abi = false;
  }

  /// The loader looks up only the symbols that a relocation names.
  std::vector<bool> relocated_symbols(uint64_t count) const {
    std::vector<bool> used(count);
    const auto mark = [&](int64_t table, int64_t size, uint64_t first) {
      const std::string_view entries = pointed_to(table).substr(0, value_of(size));
      for (uint64_t i = first; i < entries.size() / sizeof(Elf64_Rela); ++i) {
        const uint64_t symbol =
            ELF64_R_SYM(load<Elf64_Rela>(entries, i * sizeof(Elf64_Rela)).r_info);
        if (symbol < count) used[symbol] = true;
      }
    };
    // The relative ones come first, are by far the most, and name no symbol.
    mark(DT_RELA, DT_RELASZ, value_of(DT_RELACOUNT));
    mark(DT_JMPREL, DT_PLTRELSZ, 0);
    return used;
  }

  /// Empty if there is none of that name.
  std::string_view section(std::string_view name, std::string_view problem) const {
    const std::vector<Elf64_Shdr> all = sections();
    if (header_.e_shstrndx >= all.size()) return {};
    const std::string_view names =
        part(all[header_.e_shstrndx].sh_offset, all[header_.e_shstrndx].sh_size, "section names");
    const std::string wanted = std::string(name) + '\0';
    for (const Elf64_Shdr& each : all) {
      if (each.sh_type != SHT_NOBITS && each.sh_name < names.size() &&
          names.substr(each.sh_name).starts_with(wanted))
        return part(each.sh_offset, each.sh_size, problem);
    }
    return {};
  }

  /// Zero if the dynamic section has no such entry.
  uint64_t value_of(int64_t tag) const {
    const auto found = std::ranges::find(dynamic_, tag, &std::pair<int64_t, uint64_t>::first);
    return found == dynamic_.end() ? 0 : found->second;
  }

  std::string_view part(uint64_t offset, uint64_t size, std::string_view what) const {
    if (offset > bytes_.size() || size > bytes_.size() - offset) throw malformed(what);
    return bytes_.substr(offset, size);
  }

  template <class T>
  std::vector<T> table(uint64_t offset, size_t count, std::string_view what) const {
    const std::string_view raw = part(offset, count * sizeof(T), what);
    std::vector<T> items(count);
    raw.copy(reinterpret_cast<char*>(items.data()), raw.size());
    return items;
  }

  std::vector<Elf64_Shdr> sections() const {
    return table<Elf64_Shdr>(header_.e_shoff, header_.e_shnum, "section headers");
  }

  /// From the address in a dynamic entry to the end of its segment. Empty if there is no entry.
  std::string_view pointed_to(int64_t wanted) const {
    for (const auto& [tag, address] : dynamic_) {
      if (tag != wanted) continue;
      for (const auto& [start, contents] : loads_) {
        if (address >= start && address - start < contents.size())
          return contents.substr(address - start);
      }
      throw malformed("an address lies in no segment");
    }
    return {};
  }

  /// Names may overlap, so their total length has a budget.
  std::string_view name_at(uint64_t offset) {
    const size_t length = offset < strings_.size()
                              ? strings_.substr(offset, most_name_bytes).find('\0')
                              : std::string::npos;
    if (length > name_budget_) throw malformed("string table");
    name_budget_ -= length;
    return strings_.substr(offset, length);
  }

  template <class T, class Visit>
  void chain(std::string_view bytes, uint64_t at, Elf64_Word T::*next, Visit visit) {
    while (!bytes.empty()) {
      if (++chained_ > most_entries) throw malformed("symbol versions");
      const T item = load<T>(bytes, at);
      visit(item, at);
      if (item.*next == 0) return;
      at += item.*next;
    }
  }

  /// The loader needs no section headers, so without them the hash tables give the count.
  uint64_t symbol_count() const {
    for (const Elf64_Shdr& section : sections()) {
      if (section.sh_type == SHT_DYNSYM) return section.sh_size / sizeof(Elf64_Sym);
    }
    if (const std::string_view hash = pointed_to(DT_HASH); !hash.empty())
      return load<uint32_t>(hash, 4);
    const std::string_view hash = pointed_to(DT_GNU_HASH);
    if (hash.empty()) return 0;
    const uint64_t bucket_count = load<uint32_t>(hash, 0);
    const uint64_t first = load<uint32_t>(hash, 4);
    const uint64_t buckets = 16 + uint64_t{8} * load<uint32_t>(hash, 8);
    uint64_t last = 0;
    for (uint64_t i = 0; i < bucket_count; ++i)
      last = std::max<uint64_t>(last, load<uint32_t>(hash, buckets + 4 * i));
    if (last < first) return first;
    while ((load<uint32_t>(hash, buckets + 4 * (bucket_count + last - first)) & 1U) == 0) ++last;
    return last + 1;
  }

  std::string_view bytes_;
  Elf64_Ehdr header_;
  uint64_t name_budget_;
  size_t chained_ = 0;
  bool opens_libraries_ = false;
  std::vector<Elf64_Phdr> segments_;
  std::set<Elf64_Half> system_versions_;
  std::vector<std::pair<uint64_t, std::string_view>> loads_;
  std::vector<std::pair<int64_t, uint64_t>> dynamic_;
  std::string_view strings_;
};

}  // namespace

std::optional<Elf> Elf::parse(std::string_view bytes, Depth depth) {
  if (!bytes.starts_with(ELFMAG)) return std::nullopt;
  if (bytes.size() < sizeof(Elf64_Ehdr)) throw malformed("header");
  if (bytes[EI_CLASS] != ELFCLASS64 || bytes[EI_DATA] != ELFDATA2LSB)
    return Elf{.machine = "a 32-bit or big-endian machine"};
  const auto header = load<Elf64_Ehdr>(bytes, 0);
  const bool for_gpu = header.e_machine == EM_CUDA || header.e_machine == EM_AMDGPU;
  if (for_gpu || (header.e_type != ET_DYN && header.e_type != ET_EXEC)) return std::nullopt;
  Elf elf{.machine = fmt::format("ELF machine {}", header.e_machine)};
  if (header.e_machine == EM_X86_64) elf.machine = "x86_64";
  if (header.e_machine == EM_AARCH64) elf.machine = "aarch64";
  Reader reader(bytes);
  reader.read_layout(elf);
  reader.read_linking(elf);
  if (depth >= Depth::symbols) reader.read_symbols(elf);
  if (depth < Depth::everything) return elf;
  reader.read_gpu_code(elf);
  reader.read_texts(elf);
  return elf;
}

std::string Elf::newest_need(std::string_view prefix) const {
  std::string newest;
  for (const auto& [library, versions] : version_needs) {
    for (const std::string& version : versions) {
      if (!version.starts_with(prefix)) continue;
      newest =
          newer_of(newest, version == "GLIBC_ABI_DT_RELR" ? "2.36" : version.substr(prefix.size()));
    }
  }
  return newest;
}

std::string Elf::runtime() const {
  std::string newest = own_runtime;
  for (const std::string& name : needed) {
    if (const std::string major = cuda_major_of(name); all_digits(major))
      newest = newer_of(newest, major);
  }
  return newest;
}

bool Elf::links_torch() const {
  return !torch_imports.empty() || std::ranges::any_of(needed, is_torch_library);
}

}  // namespace provision
