#include "compiler/ir/builder.h"

#include <llvm/IR/Module.h>

#include "manifest/control_block.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// Leaves the builder at the end of the first half, which has no terminator.
BasicBlock* splitHere(Builder& builder) {
  BasicBlock* head = builder.GetInsertBlock();
  BasicBlock* tail = head->splitBasicBlock(builder.GetInsertPoint(), "next");
  head->getTerminator()->eraseFromParent();
  builder.SetInsertPoint(head);
  return tail;
}

BasicBlock* blockBefore(BasicBlock* next, const Twine& name) {
  return BasicBlock::Create(next->getContext(), name, next->getParent(), next);
}

Value* emitNarrow(Builder& builder, Primitive primitive, unsigned dimension) {
  return builder.CreateTrunc(emit(builder, primitive, dimension), builder.getInt32Ty());
}

}  // namespace

void emitIf(Builder& builder, Value* condition, function_ref<void()> body) {
  Instruction* resume = &*builder.GetInsertPoint();
  BasicBlock* tail = splitHere(builder);
  BasicBlock* then = blockBefore(tail, "then");
  builder.CreateCondBr(condition, then, tail);
  builder.SetInsertPoint(BranchInst::Create(tail, then));
  body();
  builder.SetInsertPoint(resume);
}

void emitBranchIf(Builder& builder, Value* condition, BasicBlock* target) {
  Instruction* resume = &*builder.GetInsertPoint();
  BasicBlock* tail = splitHere(builder);
  builder.CreateCondBr(condition, target, tail);
  builder.SetInsertPoint(resume);
}

void emitReturnIf(Builder& builder, Value* condition) {
  BasicBlock* exit =
      BasicBlock::Create(builder.getContext(), "exit", builder.GetInsertBlock()->getParent());
  ReturnInst::Create(builder.getContext(), exit);
  emitBranchIf(builder, condition, exit);
}

void emitFor(Builder& builder, Value* begin, Value* end, Value* step,
             function_ref<void(Value*)> body) {
  Instruction* resume = &*builder.GetInsertPoint();
  BasicBlock* tail = splitHere(builder);
  BasicBlock* head = builder.GetInsertBlock();
  BasicBlock* test = blockBefore(tail, "test");
  BasicBlock* loop = blockBefore(tail, "loop");
  builder.CreateBr(test);
  builder.SetInsertPoint(test);
  PHINode* index = builder.CreatePHI(begin->getType(), 2, "i");
  index->addIncoming(begin, head);
  builder.CreateCondBr(builder.CreateICmpULT(index, end), loop, tail);
  builder.SetInsertPoint(loop);
  auto* next = cast<Instruction>(builder.CreateAdd(index, step, "i"));
  builder.CreateBr(test);
  index->addIncoming(next, loop);
  builder.SetInsertPoint(next);
  body(index);
  builder.SetInsertPoint(resume);
}

void executeOnlyIf(Instruction& instruction, Value* condition) {
  // PTX has no register for a structure, so its parts go along.
  SmallVector<Instruction*> results{&instruction};
  if (instruction.getType()->isStructTy()) {
    results =
        map_to_vector(instruction.users(), [](User* part) { return cast<Instruction>(part); });
  }
  BasicBlock* head = instruction.getParent();
  Builder builder(&instruction);
  Instruction* inside = nullptr;
  emitIf(builder, condition, [&] { inside = &*builder.GetInsertPoint(); });
  BasicBlock* tail = instruction.getParent();
  instruction.moveBefore(inside->getIterator());
  for (Instruction* value : results) {
    value->moveBefore(inside->getIterator());
    if (value->use_empty()) continue;
    PHINode* result = PHINode::Create(value->getType(), 2, "", tail->begin());
    value->replaceAllUsesWith(result);
    result->addIncoming(value, value->getParent());
    result->addIncoming(Constant::getNullValue(value->getType()), head);
  }
}

AllocaInst* createVariable(Function& kernel, Type* type, const Twine& name) {
  return Builder(&kernel.getEntryBlock().front()).CreateAlloca(type, nullptr, name);
}

AllocaInst* createWord(Function& kernel, const Twine& name) {
  return createVariable(kernel, Type::getInt32Ty(kernel.getContext()), name);
}

Value* load(Builder& builder, AllocaInst* variable) {
  return builder.CreateLoad(variable->getAllocatedType(), variable, variable->getName());
}

Instruction* prependBlock(Function& kernel) {
  BasicBlock* body = &kernel.getEntryBlock();
  Instruction* branch = BranchInst::Create(body, blockBefore(body, "start"));
  for (Instruction& instruction : make_early_inc_range(*body)) {
    if (isa<AllocaInst>(instruction)) instruction.moveBefore(branch->getIterator());
  }
  return branch;
}

Function& appendParameters(Function& kernel, ArrayRef<Type*> added) {
  SmallVector<Type*> types(kernel.getFunctionType()->params());
  append_range(types, added);
  Function& longer = *Function::Create(FunctionType::get(kernel.getReturnType(), types, false),
                                       kernel.getLinkage(), "", kernel.getParent());
  longer.copyAttributesFrom(&kernel);
  longer.copyMetadata(&kernel, 0);
  longer.takeName(&kernel);
  longer.splice(longer.begin(), &kernel);
  for (const auto [before, after] : zip(kernel.args(), longer.args())) {
    after.takeName(&before);
    before.replaceAllUsesWith(&after);
  }
  kernel.eraseFromParent();
  return longer;
}

Instruction* unifyReturns(Function& kernel) {
  BasicBlock* done = BasicBlock::Create(kernel.getContext(), "done", &kernel);
  for (BasicBlock& block : kernel) {
    if (!isa_and_nonnull<ReturnInst, UnreachableInst>(block.getTerminator())) continue;
    block.getTerminator()->eraseFromParent();
    BranchInst::Create(done, &block);
  }
  return ReturnInst::Create(kernel.getContext(), done);
}

Value* emitLinear(Builder& builder, Primitive id, Primitive size, const Twine& name) {
  Value* linear = emitNarrow(builder, id, 2);
  for (const unsigned dimension : {1U, 0U}) {
    Value* scaled = builder.CreateMul(linear, emitNarrow(builder, size, dimension));
    linear = builder.CreateAdd(scaled, emitNarrow(builder, id, dimension), name);
  }
  return linear;
}

Value* emitLinearLocalId(Builder& builder) {
  return emitLinear(builder, Primitive::LocalId, Primitive::LocalSize, "item");
}

Value* emitGroupSize(Builder& builder) {
  Value* size = emitNarrow(builder, Primitive::LocalSize, 0);
  for (const unsigned dimension : {1U, 2U}) {
    size = builder.CreateMul(size, emitNarrow(builder, Primitive::LocalSize, dimension), "items");
  }
  return size;
}

GlobalVariable* createLocalWord(Function& kernel, const Twine& name) {
  return createLocalVariable(kernel, Type::getInt32Ty(kernel.getContext()), name);
}

GlobalVariable* createLocalVariable(Function& kernel, Type* type, const Twine& name) {
  auto variable = std::make_unique<GlobalVariable>(type, false, GlobalValue::InternalLinkage,
                                                   PoisonValue::get(type), name,
                                                   GlobalValue::NotThreadLocal, kLocalSpace);
  GlobalVariable* inserted = variable.get();
  kernel.getParent()->insertGlobalVariable(variable.release());
  return inserted;
}

Value* emitLinearGroupId(Builder& builder) {
  return emitLinear(builder, Primitive::OriginalGroupId, Primitive::OriginalGroupCount, "group");
}

Value* emitMatches(Builder& builder, Value* wanted, Value* actual) {
  Value* anywhere = builder.CreateICmpEQ(wanted, builder.getInt32(kAnywhere));
  return builder.CreateOr(anywhere, builder.CreateICmpEQ(wanted, actual));
}

Value* emitWrapped(Builder& builder, Value* index, Value* shift, Value* count) {
  Value* sum = builder.CreateAdd(index, shift, "shifted");
  Value* inside = builder.CreateICmpULT(sum, count);
  return builder.CreateSelect(inside, sum, builder.CreateSub(sum, count, "wrapped"), "shifted");
}

Value* emitWord(Builder& builder, Value* base, Value* index) {
  return builder.CreateInBoundsGEP(builder.getInt32Ty(), base,
                                   builder.CreateZExt(index, builder.getInt64Ty()), "word");
}

Value* emitWord(Builder& builder, Value* base, unsigned index) {
  return emitWord(builder, base, builder.getInt32(index));
}

Value* emitSlotWord(Builder& builder, unsigned index) {
  Value* control = emitParameter(builder, Parameter::Control);
  return emitWord(builder, emitWord(builder, control, emitParameter(builder, Parameter::Slot)),
                  index);
}

Value* emitHalted(Builder& builder) {
  Value* word = emitWord(builder, emitParameter(builder, Parameter::Control), layout::kHalt);
  return builder.CreateIsNotNull(builder.CreateLoad(builder.getInt32Ty(), word), "halted");
}

Value* emitChunkRecord(Builder& builder, Value* replica, Value* chunk) {
  Value* first = builder.CreateMul(replica, emitParameter(builder, Parameter::ChunkCount));
  first = builder.CreateAdd(first, emitParameter(builder, Parameter::FirstRecord));
  Value* index =
      builder.CreateMul(builder.CreateAdd(first, chunk), builder.getInt32(layout::kRecordWords));
  Value* record = emitWord(builder, emitParameter(builder, Parameter::Records), index);
  record->setName("record");
  return record;
}

void emitDispute(Builder& builder) {
  Value* group = builder.CreateNot(emitLinearGroupId(builder));
  emitAtomic(builder, AtomicRMWInst::UMax, emitSlotWord(builder, layout::kFirstDisputedGroup),
             group);
}

void emitOpenRecord(Builder& builder, Value* record, Value* chunk, Value* unit) {
  emitIf(builder, builder.CreateIsNull(builder.CreateAnd(chunk, layout::kTimedChunks - 1)), [&] {
    Value* now = emit(builder, Primitive::Clock);
    builder.CreateStore(now, emitWord(builder, record, layout::kStartClock));
  });
  Value* epoch = emitParameter(builder, Parameter::Epoch);
  builder.CreateStore(epoch, emitWord(builder, record, layout::kRecordEpoch));
  builder.CreateStore(unit, emitWord(builder, record, layout::kFirstUnit));
}

void emitCloseRecord(Builder& builder, Value* record, Value* unit) {
  builder.CreateStore(unit, emitWord(builder, record, layout::kLastUnit));
  emitAtomic(builder, AtomicRMWInst::Add, emitWord(builder, record, layout::kRunCount),
             builder.getInt32(1));
}

void emitDeviceFence(Builder& builder) {
  builder.CreateFence(AtomicOrdering::AcquireRelease,
                      builder.getContext().getOrInsertSyncScopeID("device"));
}

Value* loadFresh(Builder& builder, Value* word) {
  return builder.CreateLoad(builder.getInt32Ty(), word, /*isVolatile=*/true);
}

Value* emitAtomic(Builder& builder, AtomicRMWInst::BinOp operation, Value* pointer,
                  Value* operand) {
  return builder.CreateAtomicRMW(operation, pointer, operand, MaybeAlign(),
                                 AtomicOrdering::Monotonic);
}

Type* storageElement(Type* type, const DataLayout& layout) {
  while (type->isArrayTy()) type = type->getArrayElementType();
  if (!type->isStructTy()) return type;
  const uint64_t bytes = std::min<uint64_t>(layout.getABITypeAlign(type).value(), 8);
  return Type::getIntNTy(type->getContext(), static_cast<unsigned>(8 * bytes));
}

}  // namespace twofold::compiler
