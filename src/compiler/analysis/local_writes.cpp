#include "compiler/analysis/local_writes.h"

#include <llvm/IR/InstIterator.h>

#include "compiler/frontend/opencl_builtin.h"
#include "compiler/ir/ptx_instruction.h"
#include "compiler/refusal.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr const char* kLanes = "it depends on which work-items share a warp";

[[noreturn]] void refuse(const Instruction& at, const char* reason, StringRef name) {
  throw Refusal(name.empty() ? reason : formatted("{} ({})", reason, name.str()),
                sourcePlaceOf(at).describe());
}

void checkCall(const CallInst& call) {
  if (const auto builtin = builtinOf(call); builtin && isVarying(call))
    refuse(call, kLanes, builtin->name);
  const StringRef opcode = ptxOpcodeOf(call).ltrim();
  const StringRef name = ptxMnemonicOf(call);
  if (ptxTextOf(call).contains("%lane")) refuse(call, kLanes, "a lane's number");
  if (isWarpOperation(call) || opcode == "shfl") refuse(call, kLanes, name);
  if (is_contained({"mma", "wmma", "wgmma", "ldmatrix", "stmatrix", "movmatrix"}, opcode))
    refuse(call, "it uses tensor cores, which need whole warps", name);
  if (opcode == "cp" || opcode == "mbarrier")
    refuse(call, "it copies past the registers, where twins compare", name);
  if (isSpecialBarrier(call)) refuse(call, "its barrier would count each work-item twice", name);
}

unsigned spaceOf(const MemoryAccess& access) {
  const Type* type = access.pointer()->getType();
  if (type->isPointerTy()) return type->getPointerAddressSpace();
  switch (ptxSpaceOf(*access.instruction)) {
    case ptx::Space::Shared: return kLocalSpace;
    case ptx::Space::Generic: return kGenericSpace;
    default: return kGlobalSpace;
  }
}

bool makesLocalAddressGeneric(const Value& value) {
  if (const auto* cast = dyn_cast<AddrSpaceCastOperator>(&value))
    return cast->getSrcAddressSpace() == kLocalSpace;
  if (ptxOpcodeOf(value) == "cvta")
    return hasPtxModifier(value, "shared") && !hasPtxModifier(value, "to");
  const auto* user = dyn_cast<User>(&value);
  return user && any_of(user->operand_values(), [](const Value* operand) {
           return isa<ConstantExpr>(operand) && makesLocalAddressGeneric(*operand);
         });
}

bool isVolatile(const MemoryAccess& access) {
  return !access.atomic() &&
         (access.instruction->isVolatile() || hasPtxModifier(*access.instruction, "volatile"));
}

bool mayBeLocal(const MemoryAccess& access, bool genericMayBeLocal) {
  return spaceOf(access) == kLocalSpace || (spaceOf(access) == kGenericSpace && genericMayBeLocal);
}

}  // namespace

void refuseTrustInLockstep(Function& kernel) {
  constexpr const char* kInStep = "it trusts the lanes of a warp to run in step";
  const bool genericMayBeLocal = any_of(instructions(kernel), makesLocalAddressGeneric);
  for (Instruction& instruction : instructions(kernel)) {
    if (ptxOpcodeOf(instruction) == "activemask") refuse(instruction, kInStep, "activemask");
    const auto access = memoryAccessOf(instruction);
    if (access && mayBeLocal(*access, genericMayBeLocal) && isVolatile(*access))
      refuse(instruction, kInStep, "volatile local memory");
  }
}

std::vector<BufferWrite> findLocalWritesForPairing(Function& kernel) {
  refuseTrustInLockstep(kernel);
  const bool genericMayBeLocal = any_of(instructions(kernel), makesLocalAddressGeneric);
  std::vector<BufferWrite> writes;
  for (Instruction& instruction : instructions(kernel)) {
    if (const auto* call = dyn_cast<CallInst>(&instruction)) checkCall(*call);
    const auto access = memoryAccessOf(instruction);
    if (!access || access->kind == AccessKind::Read || !mayBeLocal(*access, genericMayBeLocal))
      continue;
    // Both twins must write private memory, and only one may write local memory.
    if (spaceOf(*access) == kGenericSpace)
      refuse(instruction, "it writes through a generic pointer that may lead to local memory", "");
    writes.push_back({*access});
  }
  return writes;
}

}  // namespace twofold::compiler
