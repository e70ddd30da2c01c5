// How a kernel's barriers lie in its control flow. PoCL turns the code between barriers into loops
// over the work-items, and what it gets wrong depends on this.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

enum class BarrierShape : uint8_t {
  None,
  /// Each is passed once, or once in each round of one loop. That lies in no other and under no
  /// branch, is left only at its start or its end, and may have more than two rounds. Any
  /// other loop has a constant count, and is never skipped if all work-items run it alike.
  Plain,
  /// Any other in which all work-items of a group reach the same barriers.
  Tangled,
  /// Some work-items may skip one.
  Divergent,
};

BarrierShape barrierShapeOf(llvm::Function& kernel);

}  // namespace twofold::compiler
