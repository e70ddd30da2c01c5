#include "compiler/targets/ptx/lower_primitives.h"

#include "compiler/ir/builder.h"
#include "compiler/ir/ptx_instruction.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

Value* emitSpecialRegister(Builder& builder, const std::string& name,
                           PtxEffect effect = PtxEffect::None) {
  return emitPtx(builder, "mov.u32 #0, %" + name, builder.getInt32Ty(), {}, effect);
}

// One atomic for each set of lanes that arrive together.
void emitAddAcrossWarp(Builder& builder, Value* sum, Value* value) {
  Value* lanes = emitPtx(builder, "activemask.b32 #0", builder.getInt32Ty(), {});
  Value* total =
      emitPtx(builder, "redux.sync.add.u32 #0, $0, $1", builder.getInt32Ty(), {value, lanes});
  Value* lower = builder.CreateAnd(lanes, emitSpecialRegister(builder, "lanemask_lt"));
  // To an address that all lanes share, ptxas would add a sum across the warp of its own.
  Value* address = builder.CreatePtrToInt(emitWord(builder, sum, lower), builder.getInt64Ty());
  emitPtx(builder, "@$2 red.global.add.u32 [$0], $1", {},
          {address, total, builder.CreateIsNull(lower)});
}

}  // namespace

void lowerPrimitives(Function& kernel, uint32_t smVersion) {
  const auto lowerId = [&](Primitive id, const char* name) {
    replaceCalls(kernel, id, [&](Builder& builder, CallInst& call) {
      return builder.CreateZExt(
          emitSpecialRegister(builder, formatted("{}.{}", name, "xyz"[dimensionOf(call)])),
          call.getType());
    });
  };
  lowerId(Primitive::LocalId, "tid");
  lowerId(Primitive::LocalSize, "ntid");
  lowerId(Primitive::GroupId, "ctaid");
  lowerId(Primitive::GroupCount, "nctaid");
  replaceCalls(kernel, Primitive::Unit, [](Builder& builder, CallInst&) {
    return emitSpecialRegister(builder, "smid", PtxEffect::Ordered);
  });
  replaceCalls(kernel, Primitive::Clock, [](Builder& builder, CallInst& call) {
    return builder.CreateTrunc(
        emitPtx(builder, "mov.u64 #0, %globaltimer", builder.getInt64Ty(), {}), call.getType());
  });
  replaceCalls(kernel, Primitive::DynamicLocalBytes, [](Builder& builder, CallInst&) {
    return emitSpecialRegister(builder, "dynamic_smem_size");
  });
  replaceCalls(kernel, Primitive::Barrier, [](Builder& builder, CallInst& call) {
    const bool apart =
        (cast<ConstantInt>(call.getArgOperand(0))->getZExtValue() & kLanesMayArriveApart) != 0;
    return emitPtx(builder, apart ? "barrier.sync 0" : "bar.sync 0", {}, {});
  });
  // Unlike bar.red, barrier.red lets the lanes of a warp arrive from different places.
  replaceCalls(kernel, Primitive::VotingBarrier, [](Builder& builder, CallInst& call) {
    Value* vote = builder.CreateIsNotNull(call.getArgOperand(0));
    return builder.CreateZExt(
        emitPtx(builder, "barrier.red.or.pred #0, 0, $0", builder.getInt1Ty(), vote),
        call.getType());
  });
  replaceCalls(kernel, Primitive::Prefetch, [](Builder& builder, CallInst& call) {
    return emitPtx(builder, "@$1 prefetch.global.L2 [$0]", {},
                   {call.getArgOperand(0), builder.CreateIsNotNull(call.getArgOperand(1))});
  });
  const auto lowerTo = [&](Primitive primitive, const char* text) {
    replaceCalls(kernel, primitive, [&](Builder& builder, CallInst& call) {
      Type* type = call.getType();
      return emitPtx(builder, text, type->isVoidTy() ? ArrayRef<Type*>() : ArrayRef(type),
                     SmallVector<Value*>(call.args()));
    });
  };
  lowerTo(Primitive::Pause, smVersion >= 70 ? "nanosleep.u32 20" : "membar.cta");
  lowerTo(Primitive::Lanes, "activemask.b32 #0");
  lowerTo(Primitive::SwapWithNeighbour, "shfl.sync.bfly.b32 #0, $0, 1, 31, $1");
  lowerTo(Primitive::Rejoin, "bar.warp.sync $0");
  replaceCalls(kernel, Primitive::AddAcrossGroup, [&](Builder& builder, CallInst& call) {
    if (smVersion >= 80) {
      emitAddAcrossWarp(builder, call.getArgOperand(0), call.getArgOperand(1));
    } else {
      emitAtomic(builder, AtomicRMWInst::Add, call.getArgOperand(0), call.getArgOperand(1));
    }
    return nullptr;
  });
}

}  // namespace twofold::compiler
