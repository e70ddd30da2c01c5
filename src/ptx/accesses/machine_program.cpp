#include "ptx/accesses/machine_program.h"

#include <deque>

namespace twofold::ptx {
namespace {

using Control = MachineStep::Control;

constexpr size_t kInstructionBytes = sizeof(MachineInstruction);
constexpr std::string_view kFailedAssertion = "__assertfail";

std::vector<Elf64_Shdr> sectionsAbout(const Cubin& cubin, size_t index) {
  std::vector<Elf64_Shdr> found;
  for (size_t number = 0; number < cubin.sectionCount(); ++number) {
    if (cubin.section(number).sh_info == index) found.push_back(cubin.section(number));
  }
  return found;
}

MachineDecoder decoderFor(const Cubin& cubin, size_t kernelSection, Origins& origins) {
  uint32_t begin = 0;
  uint32_t bytes = 0;
  for (const Elf64_Shdr& info : sectionsAbout(cubin, kernelSection)) {
    if (!cubin.nameOf(info).starts_with(Cubin::kInfoPrefix)) continue;
    for (const std::string_view value : cubin.valuesOf(Cubin::Attribute::Parameters, info)) {
      begin = readAt<uint16_t>(value, 4);
      bytes = readAt<uint16_t>(value, 6);
    }
  }
  return {origins, cubin.architecture(), begin, begin + bytes};
}

// Each switch has its own offset, a word that is not needed, and a counted list of offsets.
void readSwitches(std::string_view table, std::map<size_t, std::vector<size_t>>& switches) {
  size_t at = 0;
  const auto next = [&] { return readAt<uint32_t>(table, at++ * sizeof(uint32_t)); };
  while (at * sizeof(uint32_t) < table.size()) {
    std::vector<size_t>& targets = switches[next() / kInstructionBytes];
    next();
    for (uint32_t count = next(); count != 0; --count)
      targets.push_back(next() / kInstructionBytes);
  }
}

}  // namespace

// What the cubin's tables say of one section of code. Its instructions count from 0.
struct MachineProgram::Section {
  size_t index = 0;
  std::string_view code;
  std::string_view literals;
  std::set<size_t> functions;
  /// The driver puts the address of that symbol into the instruction.
  std::map<size_t, Elf64_Sym> relocations;
  std::map<size_t, std::vector<size_t>> switches;
  std::vector<std::string_view> externals;

  size_t size() const { return code.size() / kInstructionBytes; }
};

MachineProgram::MachineProgram(const Cubin& cubin, size_t kernelSection, Origins& origins)
    : cubin_(cubin), decoder_(decoderFor(cubin, kernelSection, origins)) {
  std::deque<Section> sections{read(kernelSection)};
  append(sections.front());
  for (size_t done = 0; done < sections.size(); ++done) {
    const Section& section = sections[done];
    for (const auto& [instruction, symbol] : section.relocations) {
      if (instruction >= section.size() || symbol.st_shndx == SHN_UNDEF ||
          starts_.contains(symbol.st_shndx) ||
          steps_[starts_.at(section.index) + instruction].control != Control::CallOut) {
        continue;
      }
      append(sections.emplace_back(read(symbol.st_shndx)));
    }
    for (size_t instruction = 0; instruction < section.size(); ++instruction)
      resolve(section, instruction);
  }
}

MachineProgram::Section MachineProgram::read(size_t index) const {
  Section section{index, cubin_.contentsOf(cubin_.section(index))};
  for (size_t number = 0; number < cubin_.symbolCount(); ++number) {
    const Elf64_Sym symbol = cubin_.symbol(number);
    if (symbol.st_shndx == index && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
      section.functions.insert(symbol.st_value / kInstructionBytes);
  }
  for (const Elf64_Shdr& table : sectionsAbout(cubin_, index)) {
    if (cubin_.nameOf(table).starts_with(Cubin::kInfoPrefix)) {
      section.externals = cubin_.externalsOf(table);
      for (const std::string_view value : cubin_.valuesOf(Cubin::Attribute::BranchTargets, table))
        readSwitches(value, section.switches);
    }
    if (cubin_.nameOf(table).starts_with(".nv.constant2."))
      section.literals = cubin_.contentsOf(table);
    if (table.sh_type != SHT_REL && table.sh_type != SHT_RELA) continue;
    const size_t rowBytes = table.sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
    for (size_t at = 0; at < table.sh_size; at += rowBytes) {
      const auto row = readAt<Elf64_Rel>(cubin_.contentsOf(table), at);
      section.relocations[row.r_offset / kInstructionBytes] =
          cubin_.symbol(ELF64_R_SYM(row.r_info));
    }
  }
  return section;
}

void MachineProgram::append(const Section& section) {
  starts_[section.index] = steps_.size();
  decoder_.setLiterals(section.literals);
  for (size_t index = 0; index < section.size(); ++index) {
    if (section.functions.contains(index)) decoder_.beginFunction();
    steps_.push_back(
        decoder_.decode(readAt<MachineInstruction>(section.code, index * kInstructionBytes),
                        section.relocations.contains(index)));
  }
}

void MachineProgram::resolve(const Section& section, size_t instruction) {
  const size_t start = starts_.at(section.index);
  MachineStep& step = steps_[start + instruction];
  const size_t target = instruction + 1 + step.distance;
  if (step.control == Control::Call && !section.functions.contains(target))
    step.control = Control::Jump;
  if (step.control == Control::Call || step.control == Control::Jump)
    step.targets = {start + target};
  if (step.control == Control::Switch) {
    if (!section.switches.contains(instruction)) step.control = Control::Unknown;
    if (step.control == Control::Unknown) return;
    for (const size_t one : section.switches.at(instruction)) step.targets.push_back(start + one);
  }
  if (step.control != Control::CallOut) return;
  const auto callee = section.relocations.find(instruction);
  if (callee == section.relocations.end()) {
    // It finds the driver's functions in a table.
    if (section.externals.empty()) step.control = Control::Unknown;
    if (section.externals == std::vector{kFailedAssertion}) step.returns = false;
  } else if (step.callee) {
    // It picks one of the module's functions.
    step.control = Control::Unknown;
  } else if (callee->second.st_shndx != SHN_UNDEF) {
    step.control = Control::Call;
    step.targets = {starts_.at(callee->second.st_shndx) +
                    callee->second.st_value / kInstructionBytes};
  } else {
    step.returns = cubin_.nameOf(callee->second) != kFailedAssertion;
  }
}

}  // namespace twofold::ptx
