#include "compiler/passes/place/make_repeatable.h"

#include <llvm/IR/InstIterator.h>

#include "compiler/ir/builder.h"
#include "compiler/ir/ptx_instruction.h"
#include "compiler/passes/prepare/define_undefined.h"

namespace twofold::compiler {
using namespace llvm;

void makeRepeatable(Function& kernel, Wrapping wrapping) {
  bool copies = false;
  bool usesAsyncProxy = false;
  bool lanesCooperate = !localMemoryOf(kernel).empty();
  for (const Instruction& instruction : instructions(kernel)) {
    const StringRef opcode = ptxOpcodeOf(instruction);
    const bool bulk = opcode == "cp" && hasPtxModifier(instruction, "bulk");
    copies |= opcode == "cp" && !bulk;
    lanesCooperate |= primitiveOf(instruction) == Primitive::Barrier ||
                      isWarpOperation(instruction) || isSpecialBarrier(instruction) ||
                      is_contained({"activemask", "mma", "wmma", "wgmma", "movmatrix"}, opcode);
    usesAsyncProxy |= bulk || opcode == "wgmma";
  }
  Builder builder(&*kernel.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  // Orders the zeroing of shared memory before what the copy and tensor engines do to it.
  if (usesAsyncProxy) emitPtx(builder, "fence.proxy.async", {}, {});
  if (wrapping != Wrapping::SelfPlaced) return;
  // Where it is not needed, it would keep the assembler from unrolling the loop over blocks.
  if (lanesCooperate) emitPtx(builder, "bar.warp.sync -1", {}, {});
  if (!copies) return;
  builder.SetInsertPoint(unifyReturns(kernel));
  emitPtx(builder, "cp.async.wait_all", {}, {});
}

}  // namespace twofold::compiler
