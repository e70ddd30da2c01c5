#include "compiler/targets/ptx/module_printer.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include "compiler/ir/ptx_instruction.h"
#include "compiler/refusal.h"
#include "compiler/targets/ptx/body_printer.h"
#include "compiler/targets/ptx/select_instructions.h"
#include "ptx/parser.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// The first PTX versions with redux.sync, with masks in initialisers, with griddepcontrol, and
// with more than 4 KiB of parameters.
constexpr uint32_t kOldestVersion = 70;
constexpr uint32_t kMasksVersion = 71;
constexpr uint32_t kEarlyStartVersion = 78;
constexpr uint32_t kLargeParametersVersion = 81;
constexpr uint64_t kSmallParameterBytes = 4096;
constexpr uint64_t kMaxParameterBytes = 32764;
constexpr uint64_t kMaxStaticSharedBytes = 48 << 10;

constexpr std::array<std::pair<const char*, const char*>, 2> kOutputFunctions{{
    {"vprintf",
     ".extern .func (.param .b32 result) vprintf(.param .b64 format, .param .b64 values);\n"},
    {"__assertfail",
     ".extern .func __assertfail(.param .b64 text, .param .b64 file, .param .b32 line,\n"
     "                           .param .b64 function, .param .b64 width);\n"},
}};

/// Unique within a kernel by its number, and apart from the source's names by its prefix.
std::string madeUpName(size_t number, StringRef hint) {
  constexpr size_t kLongestHint = 32;
  std::string name = formatted("twofold{}_", number);
  for (const char c : hint.rtrim('.').take_back(kLongestHint)) name += isAlnum(c) ? c : '_';
  return name;
}

std::string printDirectives(const ptx::Function& kernel, const Variant& variant,
                            StringRef registers) {
  // The source's are about blocks of half the size.
  if (variant.pairsLanes()) return formatted("{}\n", kPtxGroupSizeMarker);
  std::string text;
  for (const auto& [name, values] : kernel.directives) {
    std::vector<std::string> numbers;
    numbers.reserve(values.size());
    for (const uint32_t value : values) numbers.push_back(std::to_string(value));
    text += formatted(".{} {}\n", name, join(numbers, ", "));
  }
  if (text.empty() && !registers.empty()) text = formatted(".maxnreg {}\n", registers.str());
  if (!kernel.directives.contains("maxntid") && !kernel.directives.contains("reqntid"))
    text += formatted("{}\n", kPtxGroupSizeMarker);
  return text;
}

}  // namespace

PtxPrinter::PtxPrinter(const ptx::Module& source, const CompileRequest& request)
    : source_(&source),
      roundTrip_(request.variant.wrapping == Wrapping::None),
      target_(source.target),
      smVersion_(source.smVersion),
      version_(source.version) {
  // The assembler then rejects whatever a later version has added to an instruction, and a driver
  // that is older than the program's compiler accepts the rest.
  version_ = std::min(version_, ptx::kNewestVersion);
  if (roundTrip_) return;
  version_ = std::max(version_, kOldestVersion);
  if (request.variant.startsEarly) version_ = std::max(version_, kEarlyStartVersion);
  const uint32_t wanted =
      10 * std::min(request.target.generation, request.variant.startsEarly ? 9U : 8U);
  if (wanted >= 60 && smVersion_ < wanted) {
    smVersion_ = wanted;
    target_ = formatted("sm_{}", wanted);
  }
}

std::string PtxPrinter::printParameters(const Function& kernel, const ptx::Function& original,
                                        Names& names) {
  std::vector<std::string> lines;
  uint64_t bytes = 0;
  for (const Argument& argument : kernel.args()) {
    const unsigned index = argument.getArgNo();
    const bool added = index >= original.parameters.size();
    const std::string name = madeUpName(index, added ? argument.getName() : "original");
    names[&argument] = name;
    if (added) {
      const unsigned bits = registerBits(argument.getType());
      lines.push_back(formatted("  .param .u{} {}", bits, name));
      bytes = alignTo(bytes, bits / 8) + bits / 8;
      continue;
    }
    const ptx::Variable& parameter = original.parameters[index];
    const bool isScalar =
        !parameter.isArray && parameter.lanes == 1 && parameter.alignment == parameter.bytes();
    const char* pointer = parameter.pointee == ptx::Space::Global ? " .ptr .global .align 1" : "";
    lines.push_back(isScalar ? formatted("  .param .{}{} {}", parameter.type.name, pointer, name)
                             : formatted("  .param .align {} .b8 {}[{}]", parameter.alignment, name,
                                         parameter.bytes()));
    bytes = alignTo(bytes, parameter.alignment) + parameter.bytes();
  }
  if (bytes > kMaxParameterBytes)
    throw Refusal("its parameters leave no room for those of Twofold");
  if (bytes > kSmallParameterBytes) version_ = std::max(version_, kLargeParametersVersion);
  return join(lines, ",\n");
}

// Byte by byte, with an address as masks of it.
std::string PtxPrinter::printInitialiser(const ptx::Variable& variable) {
  std::vector<std::string> bytes;
  bytes.reserve(variable.initialBytes.size());
  for (const uint8_t byte : variable.initialBytes) bytes.push_back(std::to_string(byte));
  for (const ptx::Relocation& relocation : variable.relocations) {
    const ptx::Variable* target = source_->findVariable(relocation.symbol);
    if (!target)
      throw Refusal(formatted("its variable {} holds the address of a function", variable.name));
    declare(*target);
    version_ = std::max(version_, kMasksVersion);
    const std::string address =
        formatted("{}+{}", relocation.generic ? "generic(" + target->name + ")" : target->name,
                  relocation.addend);
    for (uint32_t byte = 0; byte < std::min(relocation.bytes, 8U); ++byte) {
      bytes[relocation.offset + byte] =
          formatted("{:#x}({})", uint64_t{0xFF} << (8 * (relocation.firstByte + byte)), address);
    }
  }
  return bytes.empty() ? "" : " = {" + join(bytes, ", ") + "}";
}

void PtxPrinter::declare(const ptx::Variable& variable) {
  if (!declared_.insert(variable.name).second) return;
  const std::string initialiser = printInitialiser(variable);
  const bool inBank = roundTrip_ && variable.space == ptx::Space::Constant;
  declarations_ += formatted("{}.{} .align {} .u8 {}[{}]{};\n", roundTrip_ ? ".visible " : "",
                             inBank ? "const" : "global", variable.alignment, variable.name,
                             std::max<uint64_t>(variable.bytes(), 1), initialiser);
}

std::string PtxPrinter::printVariables(Function& kernel, Names& names) {
  const DataLayout& layout = kernel.getDataLayout();
  std::string text;
  uint64_t sharedBytes = 0;
  for (GlobalVariable& variable : kernel.getParent()->globals()) {
    variable.removeDeadConstantUsers();
    if (variable.use_empty()) continue;
    StringRef name = variable.getName();
    if (variable.getAddressSpace() != kLocalSpace) {
      name.consume_front(kModuleVariablePrefix);
      names[&variable] = name;
      declare(*source_->findVariable(name));
      continue;
    }
    const uint64_t bytes = layout.getTypeAllocSize(variable.getValueType());
    const uint64_t alignment =
        variable.getAlign().value_or(layout.getABITypeAlign(variable.getValueType())).value();
    const std::string made =
        bytes == 0 ? formatted("twofold_dynamic{}", alignment) : madeUpName(names.size(), name);
    names[&variable] = made;
    if (bytes != 0) {
      text += formatted("  .shared .align {} .b8 {}[{}];\n", alignment, made, bytes);
      sharedBytes = alignTo(sharedBytes, alignment) + bytes;
    } else if (declared_.insert(made).second) {
      declarations_ += formatted(".extern .shared .align {} .b8 {}[];\n", alignment, made);
    }
  }
  if (sharedBytes > kMaxStaticSharedBytes) {
    throw Refusal(
        "its static shared memory leaves no room for Twofold's few words; make some of it dynamic");
  }
  for (const Instruction& instruction : instructions(kernel)) {
    if (const auto* memory = dyn_cast<AllocaInst>(&instruction)) {
      const std::string made = madeUpName(names.size(), memory->getName());
      names[memory] = made;
      text += formatted("  .local .align {} .b8 {}[{}];\n", memory->getAlign().value(), made,
                        memory->getAllocationSize(layout)->getFixedValue());
    }
    for (const auto& [function, declaration] : kOutputFunctions) {
      if (ptxTextOf(instruction).contains(function) && declared_.insert(function).second)
        declarations_ += declaration;
    }
  }
  return text;
}

void PtxPrinter::add(Function& kernel, const ptx::Function& original, const Variant& variant) {
  selectInstructions(kernel, smVersion_);
  Names names;
  const std::string parameters = printParameters(kernel, original, names);
  const std::string variables = printVariables(kernel, names);
  kernels_ +=
      formatted("\n.visible .entry {}(\n{}\n)\n{}{{\n{}{}}}\n", original.name, parameters,
                printDirectives(original, variant,
                                kernel.getFnAttribute(kRegistersAttribute).getValueAsString()),
                variables, printPtxBody(kernel, names, files_));
}

std::string PtxPrinter::text() const {
  std::string text =
      formatted("// Generated by Twofold.\n\n.version {}.{}\n.target {}\n.address_size 64\n\n",
                version_ / 10, version_ % 10, target_);
  for (const auto& [number, path] : files_) text += formatted(".file {} \"{}\"\n", number, path);
  return text + declarations_ + kernels_;
}

}  // namespace twofold::compiler
