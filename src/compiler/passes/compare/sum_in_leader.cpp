#include "compiler/passes/compare/sum_in_leader.h"

#include "compiler/ir/builder.h"
#include "manifest/control_block.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr uint32_t kMostItems = 1024;
constexpr std::array<unsigned, 2> kRecordSums{layout::kValueSumLow, layout::kAddressSum};

Value* emitGroupFits(Builder& builder) {
  return builder.CreateICmpULE(emitGroupSize(builder), builder.getInt32(kMostItems), "fits");
}

}  // namespace

bool LeaderSum::fitsBeside(ArrayRef<Value*> localMemory) {
  // OpenCL promises 32 KiB, and a driver may pad each variable.
  constexpr uint64_t kMostOwnBytes = 20 << 10;
  uint64_t bytes = 0;
  for (Value* block : localMemory) {
    const auto* variable = dyn_cast<GlobalVariable>(block);
    if (!variable) return false;
    bytes += variable->getDataLayout().getTypeAllocSize(variable->getValueType());
  }
  return bytes <= kMostOwnBytes;
}

LeaderSum::LeaderSum(Function& kernel) {
  Type* type = ArrayType::get(Type::getInt32Ty(kernel.getContext()), kMostItems);
  hashes_ = {createLocalVariable(kernel, type, "value_hashes"),
             createLocalVariable(kernel, type, "address_hashes")};
}

void LeaderSum::emitDeposit(Builder& builder, const Fingerprint& fingerprint, Value* record,
                            const TargetTraits& traits) const {
  Value* fits = emitGroupFits(builder);
  emitIf(builder, fits, [&] {
    Value* item = emitLinearLocalId(builder);
    for (const auto [hash, all] : zip(fingerprint.emitShortHashes(builder), hashes_))
      builder.CreateStore(hash, emitWord(builder, all, item));
  });
  emitIf(builder, builder.CreateNot(fits),
         [&] { fingerprint.emitPublish(builder, record, traits); });
}

void LeaderSum::emitPublish(Builder& builder, function_ref<Value*()> emitRecord) const {
  Function& kernel = *builder.GetInsertBlock()->getParent();
  Value* leads = builder.CreateIsNull(emitLinearLocalId(builder), "leader");
  emitIf(builder, builder.CreateAnd(leads, emitGroupFits(builder)), [&] {
    Value* record = emitRecord();
    for (const auto [word, all] : zip(kRecordSums, hashes_)) {
      AllocaInst* sum = createVariable(kernel, builder.getInt32Ty(), "sum");
      builder.CreateStore(builder.getInt32(0), sum);
      emitFor(builder, builder.getInt32(0), emitGroupSize(builder), builder.getInt32(1),
              [&](Value* item) {
                Value* hash =
                    builder.CreateLoad(builder.getInt32Ty(), emitWord(builder, all, item));
                builder.CreateStore(builder.CreateAdd(load(builder, sum), hash), sum);
              });
      emitAtomic(builder, AtomicRMWInst::Add, emitWord(builder, record, word), load(builder, sum));
    }
  });
}

}  // namespace twofold::compiler
