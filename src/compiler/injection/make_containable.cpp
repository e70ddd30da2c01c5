#include "compiler/injection/make_containable.h"

#include <llvm/IR/InstIterator.h>

#include "compiler/frontend/opencl_builtin.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/memory_access.h"
#include "compiler/ir/ptx_instruction.h"
#include "compiler/refusal.h"
#include "manifest/injection_block.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr StringLiteral kStandIn = "twofold.stand_in";

// These wait for other lanes in ways of their own, or reach memory that no operand describes.
std::string uncontainableName(const CallInst& call) {
  if (isSpecialBarrier(call) || is_contained({"cp", "mma", "wmma", "wgmma", "ldmatrix", "stmatrix",
                                              "movmatrix", "mbarrier", "nanosleep"},
                                             ptxOpcodeOf(call))) {
    return ptxMnemonicOf(call).str();
  }
  const auto builtin = builtinOf(call);
  return builtin && isVarying(call) ? builtin->name : "";
}

bool isHint(CallInst& call) {
  const auto access = memoryAccessOf(call);
  const bool onlyReconverges = isWarpOperation(call) && call.arg_empty();
  return onlyReconverges || (call.isInlineAsm() && access && access->bytes == 0);
}

}  // namespace

void makeContainable(Function& kernel, const TargetTraits& traits) {
  replaceCalls(kernel, Primitive::AddAcrossGroup, [&](Builder& builder, CallInst& call) {
    const auto add = [&] {
      return cast<Instruction>(
          emitAtomic(builder, AtomicRMWInst::Add, call.getArgOperand(0), call.getArgOperand(1)));
    };
    if (!traits.addsAcrossWarp) return add();
    Value* first =
        builder.CreateIsNull(builder.CreateAnd(emitLinearLocalId(builder), kWarpLanes - 1));
    emitIf(builder, first, add);
    emitIf(builder, builder.CreateNot(first),
           [&] { add()->setMetadata(kStandIn, MDNode::get(kernel.getContext(), {})); });
    return static_cast<Instruction*>(nullptr);
  });
  for (Instruction& instruction : make_early_inc_range(instructions(kernel))) {
    // Otherwise a compiler may check one address and use another.
    instruction.dropPoisonGeneratingFlags();
    auto* call = dyn_cast<CallInst>(&instruction);
    if (!call) continue;
    if (const std::string name = uncontainableName(*call); !name.empty())
      throw Refusal("a fault near its " + name + " could hang or crash the device");
    if (isHint(*call)) call->eraseFromParent();
  }
}

bool isStandIn(const Instruction& write) { return write.hasMetadata(kStandIn); }

}  // namespace twofold::compiler
