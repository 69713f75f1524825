#include "binary/driver_stub.h"

#include <elf.h>

#include <array>
#include <bit>
#include <set>

#include "util/text.h"

namespace provision {
namespace {

/// Macros turn some names into those for a stream of each thread's own.
std::set<std::string> driver_functions_in(std::string_view header) {
  std::set<std::string> names;
  for (const std::string& line : lines(header)) {
    const bool is_per_thread = has(line, "__CUDA_API_PT");
    if (!has(line, "CUDAAPI") && !has(line, "#define")) continue;
    for (const std::string& word : words(line, " \t()*,")) {
      if (word.size() < 3 || !word.starts_with("cu") || word[2] < 'A' || word[2] > 'Z') continue;
      names.insert(word);
      if (is_per_thread) names.insert({word + "_ptds", word + "_ptsz"});
    }
  }
  return names;
}

template <class Record>
std::string bytes_of_record(const Record& record) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(Record)>>(record);
  return {bytes.begin(), bytes.end()};
}

}  // namespace

std::string driver_stub(std::string_view cuda_header, std::string_view machine) {
  enum Section : uint16_t { none, text, symbols, strings, dynamic, count };
  // One table serves for the names of symbols and of sections.
  std::string names(1, '\0');
  const auto name = [&](const std::string& added) {
    names += added + '\0';
    return static_cast<uint32_t>(names.size() - added.size() - 1);
  };
  std::array<Elf64_Shdr, count> sections{};
  sections[text] = {name(".text"), SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR};
  sections[symbols] = {.sh_name = name(".dynsym"),
                       .sh_type = SHT_DYNSYM,
                       .sh_flags = SHF_ALLOC,
                       .sh_link = strings,
                       .sh_info = 1,
                       .sh_entsize = sizeof(Elf64_Sym)};
  sections[strings] = {name(".dynstr"), SHT_STRTAB, SHF_ALLOC};
  sections[dynamic] = {.sh_name = name(".dynamic"),
                       .sh_type = SHT_DYNAMIC,
                       .sh_flags = SHF_ALLOC | SHF_WRITE,
                       .sh_link = strings,
                       .sh_entsize = sizeof(Elf64_Dyn)};

  constexpr size_t alignment = 8;
  std::array<std::string, count> contents;
  contents[text].assign(alignment, '\0');
  contents[symbols] = bytes_of_record(Elf64_Sym{});
  for (const std::string& function : driver_functions_in(cuda_header)) {
    contents[symbols] +=
        bytes_of_record(Elf64_Sym{name(function), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), STV_DEFAULT,
                                  text, sizeof(Elf64_Ehdr)});
  }
  contents[dynamic] = bytes_of_record(Elf64_Dyn{DT_SONAME, {name("libcuda.so.1")}}) +
                      bytes_of_record(Elf64_Dyn{DT_NULL});
  contents[strings] = names;

  std::string body;
  for (size_t i = text; i < count; ++i) {
    Elf64_Shdr& section = sections.at(i);
    section.sh_addr = section.sh_offset = sizeof(Elf64_Ehdr) + body.size();
    section.sh_size = contents.at(i).size();
    section.sh_addralign = alignment;
    body += contents.at(i);
    body.resize((body.size() + alignment - 1) / alignment * alignment);
  }
  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_DYN,
      .e_machine = static_cast<uint16_t>(machine == "aarch64" ? EM_AARCH64 : EM_X86_64),
      .e_version = EV_CURRENT,
      .e_shoff = sizeof(Elf64_Ehdr) + body.size(),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = count,
      .e_shstrndx = strings};
  return bytes_of_record(header) + body + bytes_of_record(sections);
}

}  // namespace provision
