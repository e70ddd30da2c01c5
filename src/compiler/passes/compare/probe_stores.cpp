#include "compiler/passes/compare/probe_stores.h"

#include "manifest/control_block.h"

namespace twofold::compiler {
using namespace llvm;

namespace {

// Words that mirror each other around an aligned address differ in all of the lower bits.
Value* emitMiddleOfProbes(Builder& builder, Value* control) {
  using namespace layout;
  Value* earliest = builder.getInt32(kProbes + kProbedUnits * kProbedLanes);
  Value* address = builder.CreateTrunc(builder.CreatePtrToInt(control, builder.getInt64Ty()),
                                       builder.getInt32Ty());
  Value* word = builder.CreateAdd(builder.CreateLShr(address, 2), earliest);
  return builder.CreateAdd(
      earliest, builder.CreateAnd(builder.CreateNeg(word), kProbeAlignment - 1), "middle");
}

}  // namespace

Value* emitStoreProbe(Builder& builder, Value* wanted) {
  using namespace layout;
  constexpr uint32_t kSpreading = 0x9E3779B1;
  Type* word = builder.getInt32Ty();
  AllocaInst* wrong = createVariable(*builder.GetInsertBlock()->getParent(), word, "wrong_bits");
  builder.CreateStore(builder.getInt32(0), wrong);
  // Counted from the end, so that the leader of a large group draws its ticket meanwhile.
  Value* lane = builder.CreateAdd(emitGroupSize(builder),
                                  builder.CreateNot(emitLinearLocalId(builder)), "lane");
  Value* probes = builder.CreateICmpULT(lane, builder.getInt32(kProbedLanes), "probes");
  emitIf(builder, builder.CreateAnd(wanted, probes), [&] {
    Value* unit = builder.CreateAnd(emit(builder, Primitive::Unit), kProbedUnits - 1);
    Value* place = builder.CreateAdd(builder.CreateMul(unit, builder.getInt32(kProbedLanes)), lane);
    // Groups that share a place store the same, and an earlier launch has left something else.
    Value* pattern = builder.CreateMul(
        builder.CreateAdd(emitParameter(builder, Parameter::Epoch), builder.CreateShl(place, 16)),
        builder.getInt32(kSpreading), "pattern");
    Value* control = emitParameter(builder, Parameter::Control);
    Value* middle = emitMiddleOfProbes(builder, control);
    const std::array cells{
        std::pair(emitWord(builder, control, builder.CreateAdd(middle, place)), pattern),
        std::pair(emitWord(builder, control, builder.CreateAdd(middle, builder.CreateNot(place))),
                  builder.CreateNot(pattern))};
    for (const auto& [cell, value] : cells) builder.CreateStore(value, cell, true);
    Value* bits = builder.getInt32(0);
    for (const auto& [cell, value] : cells)
      bits = builder.CreateOr(builder.CreateXor(builder.CreateLoad(word, cell, true), value), bits);
    builder.CreateStore(bits, wrong);
  });
  return load(builder, wrong);
}

}  // namespace twofold::compiler
