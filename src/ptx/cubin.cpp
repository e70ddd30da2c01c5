#include "ptx/cubin.h"

#include <algorithm>

#include "twofold/error.h"

namespace twofold::ptx {

std::string_view partOf(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset)
    throw UsageError("damaged cubin: a table points outside it");
  return bytes.substr(offset, size);
}

Cubin::Cubin(std::string_view bytes) : bytes_(bytes), header_(readAt<Elf64_Ehdr>(bytes, 0)) {
  for (size_t index = 0; index < sectionCount(); ++index) {
    if (section(index).sh_type == SHT_SYMTAB) symbols_ = section(index);
  }
}

uint32_t Cubin::architecture() const {
  constexpr uint8_t kFirstWithWiderFlags = 8;
  return header_.e_flags >> (header_.e_ident[EI_ABIVERSION] >= kFirstWithWiderFlags ? 8 : 0) & 0xff;
}

Elf64_Shdr Cubin::section(size_t index) const {
  return readAt<Elf64_Shdr>(bytes_, header_.e_shoff + index * sizeof(Elf64_Shdr));
}

std::string_view Cubin::contentsOf(const Elf64_Shdr& section) const {
  return partOf(bytes_, section.sh_offset, section.sh_size);
}

Elf64_Sym Cubin::symbol(size_t index) const {
  return readAt<Elf64_Sym>(contentsOf(symbols_), index * sizeof(Elf64_Sym));
}

bool Cubin::isKernel(const Elf64_Sym& entry) {
  constexpr uint8_t kIsKernel = 0x10;
  return (entry.st_other & kIsKernel) != 0;
}

std::string_view Cubin::nameOf(const Elf64_Shdr& part) const {
  return textIn(header_.e_shstrndx, part.sh_name);
}

std::string_view Cubin::nameOf(const Elf64_Sym& entry) const {
  return textIn(symbols_.sh_link, entry.st_name);
}

std::string_view Cubin::textIn(size_t table, size_t offset) const {
  const std::string_view texts = contentsOf(section(table));
  const std::string_view rest = texts.substr(std::min(offset, texts.size()));
  return rest.substr(0, rest.find('\0'));
}

std::vector<std::string_view> Cubin::valuesOf(Attribute kind, const Elf64_Shdr& info) const {
  constexpr uint8_t kSizedForm = 4;
  struct Head {
    uint8_t form;
    uint8_t kind;
    uint16_t bytes;
  };
  const std::string_view attributes = contentsOf(info);
  std::vector<std::string_view> values;
  for (size_t offset = 0; offset + sizeof(Head) <= attributes.size();) {
    const auto head = readAt<Head>(attributes, offset);
    offset += sizeof head;
    if (head.form != kSizedForm) continue;
    if (head.kind == static_cast<uint8_t>(kind))
      values.push_back(partOf(attributes, offset, head.bytes));
    offset += head.bytes;
  }
  return values;
}

std::vector<std::string_view> Cubin::externalsOf(const Elf64_Shdr& info) const {
  std::vector<std::string_view> names;
  for (const std::string_view value : valuesOf(Attribute::Externals, info)) {
    for (size_t at = 0; at < value.size(); at += sizeof(uint32_t))
      names.push_back(nameOf(symbol(readAt<uint32_t>(value, at))));
  }
  return names;
}

}  // namespace twofold::ptx
