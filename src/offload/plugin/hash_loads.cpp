#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "offload/plugin/cpu_passes.h"

namespace twofold::plugin {
using namespace llvm;
namespace {

/// The item's variables and group memory are a twin's own. The runtime checks the launch's data.
bool mayBeInput(const Value* pointer) {
  SmallVector<const Value*> objects;
  getUnderlyingObjects(pointer, objects, nullptr, 0);
  return !all_of(objects, [](const Value* object) { return isa<AllocaInst, Argument>(object); });
}

/// A sum, so that loops over loads can still be vectorised.
class LoadSum {
 public:
  explicit LoadSum(Function& function)
      : builder_(&function.getEntryBlock(), function.getEntryBlock().begin()),
        sum_(builder_.CreateAlloca(builder_.getInt64Ty())) {
    builder_.CreateStore(builder_.getInt64(0), sum_);
  }

  void add(LoadInst& load) {
    builder_.SetInsertPoint(load.getNextNode());
    addValue(&load);
  }

  void add(MemTransferInst& copy) {
    constexpr uint64_t kMostInlineBytes = 64;
    builder_.SetInsertPoint(&copy);
    const auto* length = dyn_cast<ConstantInt>(copy.getLength());
    if (length && !length->isZero() && length->getZExtValue() <= kMostInlineBytes) {
      return addValue(builder_.CreateAlignedLoad(builder_.getIntNTy(8 * length->getZExtValue()),
                                                 copy.getRawSource(), Align(1)));
    }
    callLog(builder_, "twofoldLoadedBytes",
            {copy.getRawSource(), builder_.CreateZExt(copy.getLength(), builder_.getInt64Ty())});
  }

  void reportAt(ReturnInst& end) {
    builder_.SetInsertPoint(&end);
    callLog(builder_, "twofoldLoaded", {builder_.CreateLoad(builder_.getInt64Ty(), sum_)});
  }

 private:
  /// One 64-bit word, or a vector of them.
  Value* wordsOf(Value* value) {
    const DataLayout& layout = builder_.GetInsertBlock()->getDataLayout();
    if (value->getType()->isPtrOrPtrVectorTy())
      value = builder_.CreatePtrToInt(value, layout.getIntPtrType(value->getType()));
    const unsigned bits = layout.getTypeSizeInBits(value->getType());
    const unsigned words = divideCeil(bits, 64);
    value = builder_.CreateZExt(builder_.CreateBitCast(value, builder_.getIntNTy(bits)),
                                builder_.getIntNTy(64 * words));
    if (words == 1) return value;
    return builder_.CreateBitCast(value, FixedVectorType::get(builder_.getInt64Ty(), words));
  }

  void addValue(Value* value) {
    if (Type* type = value->getType(); type->isAggregateType()) {
      const uint64_t parts =
          type->isStructTy() ? type->getStructNumElements() : type->getArrayNumElements();
      for (unsigned part = 0; part < parts; ++part)
        addValue(builder_.CreateExtractValue(value, part));
      return;
    }
    // Both steps can be inverted, so any change to a word changes its term. The second keeps a
    // flip of a high bit from cancelling itself when the word is loaded twice.
    constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
    Value* term = wordsOf(builder_.CreateFreeze(value));
    term = builder_.CreateMul(term, ConstantInt::get(term->getType(), kOdd));
    term = builder_.CreateXor(term, builder_.CreateLShr(term, 32));
    if (term->getType()->isVectorTy()) term = builder_.CreateAddReduce(term);
    builder_.CreateStore(builder_.CreateAdd(builder_.CreateLoad(builder_.getInt64Ty(), sum_), term),
                         sum_);
  }

  IRBuilder<> builder_;
  AllocaInst* sum_;
};

}  // namespace

void hashLoads(Function& function) {
  std::vector<LoadInst*> loads;
  std::vector<MemTransferInst*> copies;
  std::vector<ReturnInst*> ends;
  for (Instruction& instruction : instructions(function)) {
    if (auto* load = dyn_cast<LoadInst>(&instruction);
        load && mayBeInput(load->getPointerOperand()))
      loads.push_back(load);
    if (auto* copy = dyn_cast<MemTransferInst>(&instruction);
        copy && mayBeInput(copy->getRawSource()))
      copies.push_back(copy);
    if (auto* end = dyn_cast<ReturnInst>(&instruction)) ends.push_back(end);
  }
  if (loads.empty() && copies.empty()) return;
  LoadSum sum(function);
  for (LoadInst* load : loads) sum.add(*load);
  for (MemTransferInst* copy : copies) sum.add(*copy);
  for (ReturnInst* end : ends) sum.reportAt(*end);
}

}  // namespace twofold::plugin
