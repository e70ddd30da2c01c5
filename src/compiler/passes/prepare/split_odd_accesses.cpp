#include "compiler/passes/prepare/split_odd_accesses.h"

#include <llvm/IR/InstIterator.h>

#include "compiler/ir/primitives.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

void split(Instruction& access, IntegerType* type) {
  Builder builder(&access);
  auto* store = dyn_cast<StoreInst>(&access);
  Value* loaded = ConstantInt::get(type, 0);
  for (uint64_t bit = 0; bit < type->getBitWidth(); bit += 8) {
    Value* place =
        builder.CreatePtrAdd(getLoadStorePointerOperand(&access), builder.getInt64(bit / 8));
    if (store) {
      Value* byte = builder.CreateTrunc(builder.CreateLShr(store->getValueOperand(), bit),
                                        builder.getInt8Ty());
      builder.CreateStore(byte, place, access.isVolatile());
    } else {
      Value* byte = builder.CreateLoad(builder.getInt8Ty(), place, access.isVolatile());
      loaded = builder.CreateOr(loaded, builder.CreateShl(builder.CreateZExt(byte, type), bit));
    }
  }
  if (!store) access.replaceAllUsesWith(loaded);
  access.eraseFromParent();
}

}  // namespace

void splitOddAccesses(Function& kernel) {
  for (Instruction& instruction : make_early_inc_range(instructions(kernel))) {
    if (!isa<LoadInst, StoreInst>(instruction)) continue;
    auto* type = dyn_cast<IntegerType>(getLoadStoreType(&instruction));
    if (type && type->getBitWidth() % 8 == 0 && !isPowerOf2_32(type->getBitWidth())) {
      split(instruction, type);
    }
  }
}

}  // namespace twofold::compiler
