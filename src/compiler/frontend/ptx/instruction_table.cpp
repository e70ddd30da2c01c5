#include "compiler/frontend/ptx/instruction_table.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/Demangle/Demangle.h>

#include "compiler/refusal.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr const char* kUsesClusters = "it uses thread block clusters, which placement would split";

bool isArithmetic(StringRef opcode) {
  static const StringSet<> opcodes{
      "abs", "add", "and", "bfe", "bfi", "bfind", "bmsk", "brev", "clz", "cnot", "copysign", "cos",
      "createpolicy", "cvt", "cvta", "div", "dp2a", "dp4a", "ex2", "fma", "fns", "isspacep", "lg2",
      "lop3", "mad", "mad24", "max", "min", "mov", "mul", "mul24", "neg", "not", "or", "popc",
      "prmt", "rcp", "rem", "rsqrt", "sad", "selp", "set", "setp", "shf", "shl", "shr", "sin",
      "slct", "sqrt", "sub", "szext", "tanh", "testp", "xor",
      // The video instructions.
      "vabsdiff", "vabsdiff2", "vabsdiff4", "vadd", "vadd2", "vadd4", "vavrg2", "vavrg4", "vmad",
      "vmax", "vmax2", "vmax4", "vmin", "vmin2", "vmin4", "vset", "vset2", "vset4", "vshl", "vshr",
      "vsub", "vsub2", "vsub4"};
  return opcodes.contains(opcode);
}

[[noreturn]] void refuse(const ptx::Instruction& instruction, std::string_view reason) {
  throw Refusal(formatted("{} ({})", reason, instruction.mnemonic()));
}

[[noreturn]] void refuseUnknown(const ptx::Instruction& instruction) {
  throw Refusal(formatted("Twofold does not know the instruction {}", instruction.mnemonic()));
}

const char* knownObstacle(StringRef opcode) {
  return StringSwitch<const char*>(opcode)
      .Case("sured", "it updates a surface with atomics; update memory through a pointer")
      .Cases({"mapa", "getctarank", "clusterlaunchcontrol"}, kUsesClusters)
      .Case("setmaxnreg", "it moves registers between warps, which cannot be repeated in a loop")
      .Case("multimem", "it accesses the memory of several GPUs")
      .Case("brkpt", "it holds a breakpoint")
      .Default(nullptr);
}

unsigned elementBits(const ptx::Instruction& instruction) {
  const std::vector<ptx::Type> types = instruction.types();
  if (types.empty()) refuseUnknown(instruction);
  return types.back().bits;
}

uint64_t bytesMoved(const ptx::Instruction& instruction) {
  return uint64_t{instruction.lanes()} * elementBits(instruction) / 8;
}

InstructionRule reading(unsigned addressOperand, uint64_t bytes, bool writesFirstOperand) {
  return {.writesFirstOperand = writesFirstOperand,
          .access = AccessRule{.addressOperand = addressOperand, .bytes = bytes}};
}

InstructionRule loadRule(const ptx::Instruction& instruction) {
  InstructionRule rule = reading(1, bytesMoved(instruction), true);
  const ptx::Space space = instruction.space();
  rule.varying = space == ptx::Space::Local || space == ptx::Space::Generic ||
                 any_of(std::array{"volatile", "relaxed", "acquire"},
                        [&](const char* modifier) { return instruction.has(modifier); });
  return rule;
}

InstructionRule storeRule(const ptx::Instruction& instruction) {
  if (instruction.has("async") || instruction.has("bulk")) refuseUnknown(instruction);
  return {.writesFirstOperand = false,
          .access = AccessRule{
              AccessKind::Write, 0, {1}, elementBits(instruction), bytesMoved(instruction)}};
}

AccessKind atomicKind(const ptx::Instruction& instruction) {
  const bool floating = instruction.types().back().kind == ptx::Type::Kind::Float;
  if (instruction.has("add") && !floating) return AccessKind::AtomicAdd;
  if (instruction.has("min") && !floating) return AccessKind::AtomicMin;
  if (instruction.has("max") && !floating) return AccessKind::AtomicMax;
  if (instruction.has("and")) return AccessKind::AtomicAnd;
  if (instruction.has("or")) return AccessKind::AtomicOr;
  return instruction.has("xor") ? AccessKind::AtomicXor : AccessKind::AtomicOrderDependent;
}

InstructionRule atomicRule(const ptx::Instruction& instruction) {
  if (instruction.has("async")) refuse(instruction, kUsesClusters);
  const unsigned bits = elementBits(instruction);
  const unsigned address = instruction.opcode == "atom" ? 1 : 0;
  AccessRule access{atomicKind(instruction), address, {address + 1}, bits, bytesMoved(instruction)};
  if (instruction.has("cas")) access.valueOperands.push_back(address + 2);
  return {.writesFirstOperand = address == 1, .varying = true, .access = access};
}

InstructionRule copyRule(const ptx::Instruction& instruction) {
  constexpr uint64_t kLargestCopy = 16;
  if (instruction.has("tensor")) {
    refuse(instruction, "it copies through a tensor map, whose addresses Twofold cannot see");
  }
  if (!instruction.has("async")) refuseUnknown(instruction);
  if (!instruction.has("global")) {
    if (instruction.has("bulk") && instruction.space() == ptx::Space::Shared)
      refuse(instruction, kUsesClusters);
    return {.writesFirstOperand = false};
  }
  if (instruction.has("prefetch")) return reading(0, 0, false);
  if (instruction.has("multicast::cluster")) refuse(instruction, kUsesClusters);
  if (instruction.space() != ptx::Space::Shared) {
    refuse(instruction,
           "it copies to global memory past the registers, where Twofold hashes writes");
  }
  return reading(1, kLargestCopy, false);
}

InstructionRule warpMatrixRule(const ptx::Instruction& instruction) {
  // The first row of the narrowest shape. The rest is out of reach of a search for a byte's writer.
  constexpr uint64_t kRowBytes = 16;
  InstructionRule rule;
  if (instruction.has("load")) {
    rule = reading(1, kRowBytes, true);
  } else if (instruction.has("store")) {
    rule = {.writesFirstOperand = false,
            .access = AccessRule{AccessKind::Write, 0, {1}, 0, kRowBytes}};
    // The stride.
    if (instruction.operands.size() > 2) rule.access->valueOperands = {2, 1};
  } else if (!instruction.has("mma")) {
    refuseUnknown(instruction);
  }
  rule.varying = true;
  return rule;
}

InstructionRule barrierRule(const ptx::Instruction& instruction) {
  if (instruction.has("cluster")) refuse(instruction, kUsesClusters);
  if (instruction.has("warp")) return {.writesFirstOperand = false, .visibleOperands = 1};
  if (instruction.has("arrive")) {
    refuse(instruction,
           "it arrives at a barrier without waiting, which may reach into the next block");
  }
  const bool reduces = instruction.has("red");
  const bool allThreads = instruction.operands.size() == 3;
  return {.writesFirstOperand = reduces,
          .varying = reduces && !allThreads,
          .uniform = reduces && allThreads};
}

InstructionRule warpRule(const ptx::Instruction& instruction) {
  if (!instruction.has("sync")) {
    refuse(instruction, "it uses a warp operation without a mask; compile it for sm_70 or later");
  }
  return {.varying = true, .visibleOperands = instruction.opcode == "shfl" ? 3U : 1U};
}

}  // namespace

InstructionRule ruleFor(const ptx::Instruction& instruction) {
  const StringRef opcode = instruction.opcode;
  const auto isOneOf = [&](std::initializer_list<StringRef> opcodes) {
    return is_contained(opcodes, opcode);
  };
  if (instruction.has("shared::cluster") && opcode != "cp") refuse(instruction, kUsesClusters);
  // The carry flag is state that no operand shows.
  if (instruction.has("cc") || isOneOf({"addc", "subc", "madc"})) return {.varying = true};
  if (isArithmetic(opcode)) return {.effect = PtxEffect::None};
  if (isOneOf({"ld", "ldu"})) return loadRule(instruction);
  if (opcode == "st") return storeRule(instruction);
  if (isOneOf({"atom", "red"})) return atomicRule(instruction);
  if (isOneOf({"prefetch", "prefetchu", "applypriority"})) return reading(0, 0, false);
  if (isOneOf({"tex", "tld4", "txq", "suld", "suq"})) return {};
  if (opcode == "sust") return {.writesFirstOperand = false};
  if (opcode == "cp") return copyRule(instruction);
  if (opcode == "wmma") return warpMatrixRule(instruction);
  if (isOneOf({"bar", "barrier"})) return barrierRule(instruction);
  if (isOneOf({"shfl", "vote", "match", "redux", "elect"})) return warpRule(instruction);
  if (isOneOf({"mma", "ldmatrix", "movmatrix", "activemask", "alloca", "stacksave"}))
    return {.varying = true};
  if (opcode == "wgmma" && instruction.has("mma_async"))
    return {.effect = PtxEffect::InPlace, .varying = true};
  if (opcode == "mbarrier") {
    const bool startsWithAddress = !instruction.operands.empty() &&
                                   instruction.operands[0].kind == ptx::Operand::Kind::Address;
    return {.writesFirstOperand = !startsWithAddress, .varying = true};
  }
  if (isOneOf({"wgmma", "stmatrix", "membar", "fence", "nanosleep", "griddepcontrol", "pmevent",
               "stackrestore"})) {
    return {.writesFirstOperand = false};
  }
  if (const char* obstacle = knownObstacle(opcode)) refuse(instruction, obstacle);
  refuseUnknown(instruction);
}

std::optional<bool> specialRegisterVaries(std::string_view name) {
  const StringRef word = name;
  if (word == "%laneid" || word.starts_with("%lanemask_")) return true;
  if (is_contained({"%dynamic_smem_size", "%nsmid", "%nwarpid"}, word)) return false;
  const char* difference =
      StringSwitch<const char*>(word)
          .StartsWith("%pm", "it reads a performance counter, which differs between replicas")
          .Cases({"%smid", "%warpid", "%gridid"},
                 "it asks where it runs, which differs between replicas")
          .Default(nullptr);
  if (difference) refuseAsUnrepeatable(formatted("{} ({})", difference, name));
  const char* reason =
      StringSwitch<const char*>(word)
          .StartsWith("%envreg",
                      "it synchronises the whole grid, which replicas that run apart cannot do")
          .StartsWith("%cluster", kUsesClusters)
          .Cases({"%nclusterid", "%is_explicit_cluster"}, kUsesClusters)
          .Cases({"%total_smem_size", "%aggr_smem_size", "%current_graph_exec"},
                 "it asks about its launch, which protection changes")
          .StartsWith("%reserved_smem",
                      "it uses reserved shared memory, which Twofold cannot reset")
          .Default(nullptr);
  if (reason) throw Refusal(formatted("{} ({})", reason, name));
  return std::nullopt;
}

std::string whyNotCallable(const std::string& function) {
  const StringRef name = function;
  if (name == "malloc" || name == "free") {
    return formatted("it calls {}, whose addresses differ between replicas; allocate on the host",
                     function);
  }
  if (name.contains("cudaCDP") || name.starts_with("cudaLaunchDevice") ||
      name.starts_with("cudaGetParameterBuffer")) {
    return formatted("it launches kernels itself ({}), and they would run twice", function);
  }
  return formatted(
      "it calls {}, which is not in its module; define it there, or compile without -rdc",
      demangle(function));
}

}  // namespace twofold::compiler
