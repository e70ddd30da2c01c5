#include "ptx/module_state.h"

#include <algorithm>
#include <array>
#include <functional>

#include <elf.h>

#include "twofold/error.h"

namespace twofold::ptx {
namespace {

// NVIDIA does not document these. The tests hold them against nvcc's output.
constexpr std::string_view kKernelInfoPrefix = ".nv.info.";
constexpr std::string_view kCodePrefix = ".text.";
constexpr uint8_t kSizedAttribute = 4;
constexpr uint8_t kExternalFunctions = 15;
constexpr uint8_t kIsKernel = 0x10;

struct Attribute {
  uint8_t form;
  uint8_t kind;
  uint16_t bytes;
};

std::string_view partOf(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset)
    throw UsageError("damaged cubin: a table points outside it");
  return bytes.substr(offset, size);
}

template <class Value>
Value readAt(std::string_view bytes, uint64_t offset) {
  Value value{};
  partOf(bytes, offset, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

// The compiler's strings and tables, and the constants of CUDA's C++ libraries.
bool isKnownConstant(std::string_view name) {
  return std::ranges::any_of(
      std::array{"$", "__unnamed_", "4cuda3std", "_ZN3cub", "6thrust", "__cccl", "__cudart_"},
      [&](const char* part) { return name.find(part) != std::string_view::npos; });
}

bool callsOut(const std::function<bool(std::string_view)>& calls) {
  return calls("malloc") || calls("free") || calls("cudaLaunchDeviceV2") || calls("vprintf");
}

class Cubin {
 public:
  explicit Cubin(std::string_view bytes) : bytes_(bytes), header_(readAt<Elf64_Ehdr>(bytes, 0)) {
    for (size_t index = 0; index < sectionCount(); ++index) {
      if (section(index).sh_type == SHT_SYMTAB) symbols_ = section(index);
    }
  }

  uint32_t architecture() const {
    constexpr uint8_t kFirstWithWiderFlags = 8;
    return header_.e_flags >> (header_.e_ident[EI_ABIVERSION] >= kFirstWithWiderFlags ? 8 : 0) &
           0xff;
  }
  size_t sectionCount() const { return header_.e_shnum; }
  Elf64_Shdr section(size_t index) const {
    return readAt<Elf64_Shdr>(bytes_, header_.e_shoff + index * sizeof(Elf64_Shdr));
  }
  std::string_view contentsOf(const Elf64_Shdr& section) const {
    return partOf(bytes_, section.sh_offset, section.sh_size);
  }
  size_t symbolCount() const { return contentsOf(symbols_).size() / sizeof(Elf64_Sym); }
  Elf64_Sym symbol(size_t index) const {
    return readAt<Elf64_Sym>(contentsOf(symbols_), index * sizeof(Elf64_Sym));
  }
  std::string_view nameOf(const Elf64_Shdr& part) const {
    return textIn(header_.e_shstrndx, part.sh_name);
  }
  std::string_view nameOf(const Elf64_Sym& entry) const {
    return textIn(symbols_.sh_link, entry.st_name);
  }

 private:
  std::string_view textIn(size_t table, size_t offset) const {
    const std::string_view texts = contentsOf(section(table));
    const std::string_view rest = texts.substr(std::min(offset, texts.size()));
    return rest.substr(0, rest.find('\0'));
  }

  std::string_view bytes_;
  Elf64_Ehdr header_;
  Elf64_Shdr symbols_{};
};

std::set<std::string_view> externalFunctionsIn(const Cubin& cubin, std::string_view attributes) {
  std::set<std::string_view> names;
  for (size_t offset = 0; offset + sizeof(Attribute) <= attributes.size();) {
    const auto attribute = readAt<Attribute>(attributes, offset);
    offset += sizeof attribute;
    if (attribute.form != kSizedAttribute) continue;
    const std::string_view value = partOf(attributes, offset, attribute.bytes);
    offset += value.size();
    if (attribute.kind != kExternalFunctions) continue;
    for (size_t at = 0; at < value.size(); at += sizeof(uint32_t))
      names.insert(cubin.nameOf(cubin.symbol(readAt<uint32_t>(value, at))));
  }
  return names;
}

}  // namespace

KernelTraits ModuleState::traitsOf(const std::string& kernel) const {
  KernelTraits all;
  for (const std::string& name : {kernel, std::string()}) {
    if (const auto row = traits_.find(name); row != traits_.end()) all |= row->second;
  }
  return all;
}

void ModuleState::addTraits(std::string_view kernel, KernelTraits traits) {
  if (traits != KernelTraits{}) traits_[std::string(kernel)] |= traits;
}

ModuleState stateOfCubin(std::string_view cubin) {
  const Cubin file(cubin);
  ModuleState state;
  std::set<std::string_view> kernels;
  for (size_t index = 0; index < file.symbolCount(); ++index) {
    const Elf64_Sym symbol = file.symbol(index);
    if (symbol.st_size == 0 || symbol.st_shndx >= file.sectionCount()) continue;
    if ((symbol.st_other & kIsKernel) != 0) kernels.insert(file.nameOf(symbol));
    const std::string_view place = file.nameOf(file.section(symbol.st_shndx));
    if (place.starts_with(".nv.global") && !isKnownConstant(file.nameOf(symbol)))
      state.variables.push_back({std::string(file.nameOf(symbol)), place == ".nv.global"});
  }
  for (size_t index = 0; index < file.sectionCount(); ++index) {
    const Elf64_Shdr section = file.section(index);
    const std::string_view name = file.nameOf(section);
    if (name.starts_with(kCodePrefix)) {
      const std::string_view function = name.substr(kCodePrefix.size());
      state.addTraits(kernels.contains(function) ? function : "",
                      traitsOfMachineCode(file.contentsOf(section), file.architecture()));
    }
    if (!name.starts_with(kKernelInfoPrefix)) continue;
    const std::set<std::string_view> called = externalFunctionsIn(file, file.contentsOf(section));
    if (callsOut([&](std::string_view function) { return called.contains(function); }))
      state.kernelsThatCallOut.emplace(name.substr(kKernelInfoPrefix.size()));
    // The module's other kernels use what it has allocated, whose addresses nobody can tell.
    state.anyKernelMayCallOut |= called.contains("malloc");
  }
  return state;
}

// Compilers put each declaration of a module on a line of its own, at its start.
ModuleState stateOfPtx(std::string_view ptx) {
  ModuleState state;
  std::set<std::string_view> called;
  std::string_view kernel;
  std::string_view fromFunction = ptx;
  const auto beginFunction = [&](std::string_view nextKernel) {
    state.addTraits(kernel, traitsOfPtx(fromFunction.substr(0, fromFunction.size() - ptx.size())));
    kernel = nextKernel;
    fromFunction = ptx;
  };
  while (!ptx.empty()) {
    std::string_view line = ptx.substr(0, ptx.find('\n'));
    ptx.remove_prefix(std::min(line.size() + 1, ptx.size()));
    if (line.starts_with(".extern .func")) {
      line = line.substr(0, line.find_last_not_of("(\r ") + 1);
      called.insert(line.substr(line.rfind(' ') + 1));
    }
    for (const std::string_view linkage : {".visible ", ".weak ", ".common "}) {
      if (line.starts_with(linkage)) line.remove_prefix(linkage.size());
    }
    if (constexpr std::string_view kEntry = ".entry "; line.starts_with(kEntry))
      beginFunction(line.substr(kEntry.size(), line.find('(') - kEntry.size()));
    if (line.starts_with(".func ")) beginFunction({});
    if (!line.starts_with(".global ")) continue;
    std::string_view name = line.substr(0, line.find_first_of("[=;"));
    name = name.substr(0, name.find_last_not_of(' ') + 1);
    name.remove_prefix(name.rfind(' ') + 1);
    if (!isKnownConstant(name))
      state.variables.push_back({std::string(name), line.find('=') == std::string_view::npos});
  }
  beginFunction({});
  state.anyKernelMayCallOut =
      callsOut([&](std::string_view function) { return called.contains(function); });
  return state;
}

}  // namespace twofold::ptx
