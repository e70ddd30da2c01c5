#include "compiler/passes/prepare/translate_addresses.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "compiler/ir/builder.h"
#include "compiler/ir/ptx_instruction.h"
#include "compiler/refusal.h"
#include "manifest/control_block.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

Value* emitDisplaced(Builder& builder, const MemoryAccess& access) {
  if (access.displacement == 0) return access.pointer();
  return builder.CreateAdd(access.pointer(), builder.getInt64(access.displacement));
}

// Leaves the write for global addresses, and gives shared and local ones a copy that no pass sees.
// Returns what stands for its result.
Instruction* splitOffScratch(const MemoryAccess& write) {
  Builder builder(write.instruction);
  Value* isGlobal = emitPtx(builder, "isspacep.global #0, $0", builder.getInt1Ty(), write.pointer(),
                            PtxEffect::None);
  Instruction* global = nullptr;
  Instruction* scratch = nullptr;
  SplitBlockAndInsertIfThenElse(isGlobal, write.instruction->getIterator(), &global, &scratch);
  builder.SetInsertPoint(scratch);
  auto* copy = cast<CallInst>(builder.Insert(write.instruction->clone()));
  removeAnnotation(*copy);
  write.instruction->moveBefore(global->getIterator());
  if (write.instruction->use_empty()) return write.instruction;
  if (copy->getType()->isStructTy())
    throw Refusal("it takes several results from an atomic on a generic address");
  PHINode* result = PHINode::Create(copy->getType(), 2, "", global->getSuccessor(0)->begin());
  write.instruction->replaceAllUsesWith(result);
  result->addIncoming(write.instruction, global->getParent());
  result->addIncoming(copy, scratch->getParent());
  return result;
}

class Translator {
 public:
  Translator(Function& kernel, const AddressOrigins& origins, const PtxFacts& found,
             KernelFacts& facts)
      : kernel_(&kernel), origins_(&origins), found_(&found), facts_(&facts) {}

  void run(Instrument instrument) {
    std::vector<Instruction*> comparisons;
    std::vector<std::pair<Instruction*, unsigned>> variables;
    for (Instruction& instruction : instructions(*kernel_)) {
      if (ptxOpcodeOf(instruction) == "setp") comparisons.push_back(&instruction);
      const auto source = origins_->sourceAt(&instruction);
      if (source && isa<PtrToIntInst>(instruction))
        variables.emplace_back(&instruction, found_->argumentOf.at(*source));
    }
    // Last first: some split their block, which costs as much as the code that follows.
    for (const GlobalAccess& each : reverse(found_->accesses)) translate(each, instrument);
    std::ranges::reverse(facts_->writes);
    for (Instruction* comparison : comparisons) compareCopies(*comparison);
    for (const auto& [address, argument] : variables) {
      Builder builder(address);
      Value* original = emit(builder, Primitive::OriginalAddress, argument);
      address->replaceAllUsesWith(original);
      address->eraseFromParent();
    }
  }

 private:
  void translate(const GlobalAccess& each, Instrument instrument) {
    const auto& [access, origin, isLogged] = each;
    const bool writes = access.kind != AccessKind::Read;
    Instruction* result = access.instruction;
    if (writes && origin.inWindow()) result = splitOffScratch(access);
    if (isLogged) facts_->logged.push_back(result);
    Builder builder(access.instruction);
    BufferWrite write{access};
    const bool needsOriginal = origin.sources.count() > 1 || instrument == Instrument::Locate;
    if (origin.unknown || ((writes || isLogged) && needsOriginal) ||
        (isLogged && !writes && origin.inWindow()))
      write.untranslated = emitDisplaced(builder, access);
    Value* translated = nullptr;
    if (origin.unknown) {
      translated = follow(builder, write);
    } else {
      translated = copyOf(access.pointer());
      for (const unsigned source : origin.sources.set_bits())
        write.candidates.push_back(argumentFor(source));
    }
    access.instruction->setOperand(access.pointerOperand, translated);
    if (writes) facts_->writes.push_back(write);
    if (!writes && isLogged) facts_->loggedReads.push_back(write);
  }

  // Shared and local addresses lie outside the heap, so they need no test of their own.
  static Value* follow(Builder& builder, BufferWrite& write) {
    Value* bytes = emitParameter(builder, Parameter::HeapBytes);
    Value* offset =
        builder.CreateSub(write.untranslated, emitParameter(builder, Parameter::HeapBase));
    Value* inHeap = builder.CreateICmpULT(offset, bytes, "in_heap");
    Value* primary = builder.CreateIsNull(emit(builder, Primitive::Replica));
    if (write.access.kind != AccessKind::Read) {
      emitIf(builder, builder.CreateNot(inHeap), [&] {
        builder.CreateStore(builder.getInt32(1), emitSlotWord(builder, layout::kEscaped));
      });
      write.permitted = builder.CreateOr(inHeap, primary);
    }
    Value* distance = builder.CreateSelect(primary, builder.getInt64(0), bytes);
    return builder.CreateAdd(write.access.pointer(),
                             builder.CreateSelect(inHeap, distance, builder.getInt64(0)));
  }

  Argument* argumentFor(unsigned source) const {
    return kernel_->getArg(found_->argumentOf.at(source));
  }

  // Without recursion: a chain of additions can be as long as the kernel.
  Value* copyOf(Value* address) {
    SmallVector<std::pair<Instruction*, Instruction*>> unfinished;
    const auto start = [&](Value* value) -> Value* {
      if (origins_->of(value).sources.none()) return value;
      Value*& copy = copies_[value];
      if (copy) return copy;
      auto* original = cast<Instruction>(value);
      Builder builder(original);
      if (const auto source = origins_->sourceAt(value))
        return copy = builder.CreatePtrToInt(argumentFor(*source), value->getType());
      facts_->manifest.inspectsAlignment |= original->isBitwiseLogicOp();
      return copy = unfinished.emplace_back(original, builder.Insert(original->clone())).second;
    };
    Value* result = start(address);
    while (!unfinished.empty()) {
      const auto [original, copy] = unfinished.pop_back_val();
      for (const unsigned index : origins_->addressOperands(*original))
        copy->setOperand(index, start(original->getOperand(index)));
    }
    return result;
  }

  // Two pointers from one root compare like their copies. This lets the original of a pointer that
  // a loop advances and tests die.
  void compareCopies(Instruction& comparison) {
    if (cast<CallInst>(comparison).arg_size() != 2) return;
    Value* left = comparison.getOperand(0);
    Value* right = comparison.getOperand(1);
    const AddressOrigin origin = origins_->of(left);
    if (!origins_->surelyAddress(left) || !origins_->surelyAddress(right) ||
        origin != origins_->of(right) || origin.sources.count() != 1 || origin.unknown ||
        origin.inWindow() || origin.table ||
        (!copies_.contains(left) && !copies_.contains(right))) {
      return;
    }
    comparison.setOperand(0, copyOf(left));
    comparison.setOperand(1, copyOf(right));
  }

  Function* kernel_;
  const AddressOrigins* origins_;
  const PtxFacts* found_;
  KernelFacts* facts_;
  DenseMap<Value*, Value*> copies_;
};

}  // namespace

Function& translateAddresses(Function& kernel, const AddressOrigins& origins, const PtxFacts& found,
                             Instrument instrument, KernelFacts& facts) {
  facts.manifest = found.manifest;
  facts.outputs = found.outputs;
  facts.imageWrites = found.imageWrites;
  facts.logged = found.timings;
  facts.logGroupAccesses(found.groupAccesses);
  const SmallVector<Type*> roots(found.argumentOf.size(),
                                 PointerType::get(kernel.getContext(), kGlobalSpace));
  Function& rooted = appendParameters(kernel, roots);
  for (const auto [argument, info] : zip(rooted.args(), facts.manifest.arguments)) {
    if (info.kind == ArgumentKind::Buffer) argument.setName(info.name);
  }
  Translator(rooted, origins, found, facts).run(instrument);
  return rooted;
}

}  // namespace twofold::compiler
