// Reads the tables of a cubin, which is an ELF file. NVIDIA does not document what it has added to
// that format, so the tests hold this against nvcc's output. Damage throws a UsageError.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <elf.h>

namespace twofold::ptx {

std::string_view partOf(std::string_view bytes, uint64_t offset, uint64_t size);

template <class Value>
Value readAt(std::string_view bytes, uint64_t offset) {
  Value value{};
  partOf(bytes, offset, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

class Cubin {
 public:
  /// A function's sections have its name behind these.
  static constexpr std::string_view kCodePrefix = ".text.";
  static constexpr std::string_view kInfoPrefix = ".nv.info.";

  enum class Attribute : uint8_t { Parameters = 0x0a, Externals = 0x0f, BranchTargets = 0x34 };

  explicit Cubin(std::string_view bytes);

  uint32_t architecture() const;
  size_t sectionCount() const { return header_.e_shnum; }
  Elf64_Shdr section(size_t index) const;
  std::string_view contentsOf(const Elf64_Shdr& section) const;
  size_t symbolCount() const { return contentsOf(symbols_).size() / sizeof(Elf64_Sym); }
  Elf64_Sym symbol(size_t index) const;
  static bool isKernel(const Elf64_Sym& entry);
  std::string_view nameOf(const Elf64_Shdr& part) const;
  std::string_view nameOf(const Elf64_Sym& entry) const;

  // For a function's section of information.
  std::vector<std::string_view> valuesOf(Attribute kind, const Elf64_Shdr& info) const;
  /// The functions that it calls and that the driver provides.
  std::vector<std::string_view> externalsOf(const Elf64_Shdr& info) const;

 private:
  std::string_view textIn(size_t table, size_t offset) const;

  std::string_view bytes_;
  Elf64_Ehdr header_;
  Elf64_Shdr symbols_{};
};

}  // namespace twofold::ptx
