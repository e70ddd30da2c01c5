#include "compiler/passes/instrument/trace_lines.h"

#include "compiler/analysis/pointer_origins.h"
#include "compiler/frontend/opencl_builtin.h"
#include "compiler/ir/builder.h"
#include "compiler/refusal.h"
#include "manifest/trace_table.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr uint32_t kGoldenRatio = 0x9E3779B1;
constexpr uint32_t kMostProbes = 64;

struct Reach {
  /// i64
  Value* address;
  /// 1 if it is aligned so that it cannot cross a line.
  uint64_t bytes;
};

Reach emitVectorLoadReach(Builder& builder, CallInst& call, Value* base) {
  const OpenClBuiltin builtin = *builtinOf(call);
  const auto* vector = dyn_cast<FixedVectorType>(call.getType());
  const uint64_t lanes = vector ? vector->getNumElements() : 1;
  const uint64_t stride = lanes == 3 && builtin.name.starts_with("vloada") ? 4 : lanes;
  const uint64_t element =
      typeNamed(builtin.parameters[1].type, call.getContext())->getScalarSizeInBits() / 8;
  Value* offset = builder.CreateMul(call.getArgOperand(0), builder.getInt64(stride * element));
  return {builder.CreateAdd(base, offset), lanes * element};
}

Reach emitReach(Builder& builder, const MemoryAccess& access) {
  // PTX demands alignment.
  if (access.pointer()->getType()->isIntegerTy())
    return {builder.CreateAdd(access.pointer(), builder.getInt64(access.displacement)), 1};
  Value* address = builder.CreatePtrToInt(access.pointer(), builder.getInt64Ty());
  if (access.bytes > trace::kLineBytes) throw Refusal("it moves more than a line at once");
  if (auto* call = dyn_cast<CallInst>(access.instruction)) {
    if (access.kind == AccessKind::Read) return emitVectorLoadReach(builder, *call, address);
    return {address, access.atomic() ? 1 : access.bytes};
  }
  return {address, getLoadStoreAlignment(access.instruction) >= access.bytes ? 1 : access.bytes};
}

Value* emitKey(Builder& builder, Value* address, bool writes) {
  Value* line = builder.CreateLShr(address, trace::kLineShift, "line");
  Value* known =
      builder.CreateAnd(builder.CreateIsNotNull(line),
                        builder.CreateICmpULT(line, builder.getInt64(trace::kStrayLine)));
  Value* key = builder.CreateSelect(known, builder.CreateTrunc(line, builder.getInt32Ty()),
                                    builder.getInt32(trace::kStrayLine), "key");
  return writes ? builder.CreateOr(key, trace::kWriteFlag, "key") : key;
}

// An ordered hash table: a slot keeps the larger key, and the smaller moves on. That takes only an
// atomic maximum, and a key that was once seen in a slot is never lost.
void emitInsert(Builder& builder, Value* firstKey) {
  Function& kernel = *builder.GetInsertBlock()->getParent();
  Value* words = emitParameter(builder, Parameter::Trace);
  Value* shift = emitParameter(builder, Parameter::TraceShift);
  Value* lastSlot = builder.CreateLShr(builder.getInt32(~0U), shift, "last_slot");
  Value* group = builder.CreateTrunc(emit(builder, Primitive::GroupId, 0), builder.getInt32Ty());
  Value* start = builder.CreateMul(group, builder.CreateAdd(lastSlot, builder.getInt32(1)));
  Value* table = emitWord(builder, emitWord(builder, words, trace::kFirstTableWord), start);
  Value* overflow = emitWord(builder, words, trace::kOverflowWord);
  Value* hash =
      builder.CreateLShr(builder.CreateMul(firstKey, builder.getInt32(kGoldenRatio)), shift);
  AllocaInst* carried = createVariable(kernel, builder.getInt32Ty(), "carried");
  builder.CreateStore(firstKey, carried);

  Instruction* resume = &*builder.GetInsertPoint();
  BasicBlock* head = builder.GetInsertBlock();
  BasicBlock* done = head->splitBasicBlock(resume, "entered");
  builder.SetInsertPoint(head->getTerminator());
  const auto readWord = [&](Value* word) { return builder.CreateLoad(builder.getInt32Ty(), word); };
  emitFor(builder, builder.getInt32(0), builder.getInt32(kMostProbes), builder.getInt32(1),
          [&](Value* probe) {
            Value* key = load(builder, carried);
            Value* slot = emitWord(builder, table,
                                   builder.CreateAnd(builder.CreateAdd(hash, probe), lastSlot));
            emitBranchIf(builder, builder.CreateICmpEQ(readWord(slot), key), done);
            Value* found = emitAtomic(builder, AtomicRMWInst::UMax, slot, key);
            Value* placed =
                builder.CreateOr(builder.CreateIsNull(found), builder.CreateICmpEQ(found, key));
            emitBranchIf(builder, placed, done);
            emitBranchIf(builder, builder.CreateIsNotNull(readWord(overflow)), done);
            builder.CreateStore(builder.CreateSelect(builder.CreateICmpULT(found, key), found, key),
                                carried);
          });
  builder.CreateStore(builder.getInt32(1), overflow);
  builder.SetInsertPoint(resume);
}

void makeUpAddresses(Function& kernel) {
  Builder builder(prependBlock(kernel));
  for (Argument& argument : kernel.args()) {
    if (!isBuffer(argument)) continue;
    Value* base = emitParameter(builder, Parameter::TraceBase, argument.getArgNo());
    argument.replaceAllUsesWith(builder.CreateIntToPtr(base, argument.getType()));
  }
}

}  // namespace

void traceLines(Function& kernel, const AddressSlice& slice) {
  // Last first: each splits its block, which costs as much as the code that follows.
  for (const MemoryAccess& access : reverse(slice.accesses)) {
    Builder builder(access.instruction);
    const bool writes = access.kind != AccessKind::Read;
    const Reach reach = emitReach(builder, access);
    emitInsert(builder, emitKey(builder, reach.address, writes));
    if (reach.bytes == 1) continue;
    Value* last = builder.CreateAdd(reach.address, builder.getInt64(reach.bytes - 1));
    emitInsert(builder, emitKey(builder, last, writes));
  }
  // A branch on data then goes either way, which makes no difference to the trace.
  for (Instruction* instruction : slice.rest) {
    if (!instruction->use_empty())
      instruction->replaceAllUsesWith(Constant::getNullValue(instruction->getType()));
    instruction->eraseFromParent();
  }
  makeUpAddresses(kernel);
}

}  // namespace twofold::compiler
