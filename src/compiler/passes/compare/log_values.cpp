#include "compiler/passes/compare/log_values.h"

#include "compiler/ir/builder.h"
#include "compiler/ir/words.h"
#include "compiler/refusal.h"
#include "manifest/control_block.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr size_t kMostWordsAtOnce = 4;

Value* emitLogWord(Builder& builder, Value* index) {
  return emitWord(builder, emitParameter(builder, Parameter::Log), index);
}

void emitSpinUntil(Builder& builder, function_ref<Value*()> isOver) {
  emitIf(builder, builder.CreateNot(isOver()), [&] {
    BasicBlock* done = builder.GetInsertBlock()->getSingleSuccessor();
    emitFor(builder, builder.getInt32(0), builder.getInt32(1), builder.getInt32(0), [&](Value*) {
      emit(builder, Primitive::Pause);
      emitBranchIf(builder, isOver(), done);
    });
  });
}

unsigned bitsOfLane(const Type* type) {
  const unsigned bits = type->getScalarSizeInBits();
  if (bits == 0 || bits > 64)
    throw Refusal("it loads a varying value of a type that Twofold cannot log");
  return bits;
}

unsigned lanesOf(const Type* type) {
  const auto* vector = dyn_cast<FixedVectorType>(type);
  return vector ? vector->getNumElements() : 1;
}

void appendWords(Builder& builder, Value* value, SmallVectorImpl<Value*>& words) {
  const unsigned bits = bitsOfLane(value->getType());
  for (uint64_t lane = 0; lane < lanesOf(value->getType()); ++lane) {
    Value* part =
        value->getType()->isVectorTy() ? builder.CreateExtractElement(value, lane) : value;
    part = builder.CreateBitCast(part, builder.getIntNTy(bits));
    words.push_back(builder.CreateZExtOrTrunc(part, builder.getInt32Ty()));
    if (bits > 32) words.push_back(high(builder, part));
  }
}

// The inverse, which takes its words off the front.
Value* takeValue(Builder& builder, Type* type, ArrayRef<AllocaInst*>& words) {
  const unsigned bits = bitsOfLane(type);
  const auto next = [&] {
    return builder.CreateZExtOrTrunc(load(builder, words.consume_front()), builder.getIntNTy(bits));
  };
  Value* value = Constant::getNullValue(type);
  for (uint64_t lane = 0; lane < lanesOf(type); ++lane) {
    Value* part = next();
    if (bits > 32) part = builder.CreateOr(part, builder.CreateShl(next(), 32));
    part = builder.CreateBitCast(part, type->getScalarType());
    value = type->isVectorTy() ? builder.CreateInsertElement(value, part, lane) : part;
  }
  return value;
}

// On a CPU each thread has the group's memory somewhere else, so only an offset is the same in both
// replicas. In PTX the low bits of a generic address are one.
Value* emitPlaceInGroup(Builder& builder, const GroupAccess& each) {
  constexpr uint64_t kWindowMask = (1 << 24) - 1;
  Value* address = each.access.pointer();
  Type* wide = builder.getInt64Ty();
  if (!address->getType()->isPointerTy())
    return builder.CreateAnd(builder.CreateZExt(address, wide), kWindowMask);
  if (!each.variable || each.variable->getType() != address->getType()) return builder.getInt64(0);
  return builder.CreateSub(builder.CreatePtrToInt(address, wide),
                           builder.CreatePtrToInt(each.variable, wide), "offset");
}

}  // namespace

std::vector<BufferWrite> accessesAroundLog(const KernelFacts& facts) {
  std::vector<BufferWrite> accesses = facts.loggedReads;
  for (const GroupAccess& each : facts.groupAccesses) {
    Builder builder(each.access.instruction);
    accesses.push_back({.access = each.access, .untranslated = emitPlaceInGroup(builder, each)});
  }
  return accesses;
}

ValueLog::ValueLog(Function& kernel, const KernelFacts& facts, const CompileRequest& request)
    : kernel_(&kernel),
      isVolatile_(request.source.language != Language::Ptx),
      cursor_(createWord(kernel, "log_cursor")),
      left_(createWord(kernel, "log_left")),
      step_(createWord(kernel, "log_step")) {
  if (!traitsOf(request.target).deviceFence)
    throw Refusal("this device has no fence by which one group could follow another's log");
  for (Instruction* instruction : facts.logged) exchange(*instruction);
}

void ValueLog::exchange(Instruction& instruction) const {
  SmallVector<Instruction*> parts{&instruction};
  if (instruction.getType()->isStructTy()) {
    parts = map_to_vector(instruction.users(), [](User* part) { return cast<Instruction>(part); });
  }
  Builder builder(&*(*instruction.getInsertionPointAfterDef()));
  while (is_contained(parts, &*builder.GetInsertPoint()))
    builder.SetInsertPoint(builder.GetInsertPoint()->getNextNode());
  std::vector<SmallVector<Use*>> uses;
  SmallVector<Value*> values;
  for (Instruction* part : parts) {
    if (part != &instruction) part->moveBefore(builder.GetInsertPoint());
    if (uses.emplace_back(make_pointer_range(part->uses())).empty()) continue;
    appendWords(builder, part, values);
  }
  SmallVector<AllocaInst*> words;
  for (Value* value : values)
    builder.CreateStore(value, words.emplace_back(createWord(*kernel_, "logged")));
  for (size_t first = 0; first < words.size(); first += kMostWordsAtOnce)
    emitExchange(builder, ArrayRef(words).drop_front(first).take_front(kMostWordsAtOnce));
  ArrayRef<AllocaInst*> rest = words;
  for (const auto [part, ofPart] : zip(parts, uses)) {
    if (ofPart.empty()) continue;
    Value* logged = takeValue(builder, part->getType(), rest);
    for (Use* use : ofPart) use->set(logged);
  }
}

void ValueLog::emitExchange(Builder& builder, ArrayRef<AllocaInst*> words) const {
  Value* count = builder.getInt32(static_cast<uint32_t>(words.size()));
  Value* isPrimary = builder.CreateIsNull(emit(builder, Primitive::Replica), "primary");
  emitIf(builder, builder.CreateICmpULT(load(builder, left_), count),
         [&] { emitTurnPage(builder, isPrimary); });
  Value* cursor = load(builder, cursor_);
  Value* first = emitLogWord(builder, cursor);
  emitIf(builder, isPrimary, [&] {
    for (unsigned index = 0; index < words.size(); ++index)
      builder.CreateStore(load(builder, words[index]), emitWord(builder, first, index),
                          isVolatile_);
  });
  emitIf(builder, builder.CreateNot(isPrimary), [&] {
    for (unsigned index = 0; index < words.size(); ++index) {
      builder.CreateStore(
          builder.CreateLoad(builder.getInt32Ty(), emitWord(builder, first, index), isVolatile_),
          words[index]);
    }
  });
  Value* used = builder.CreateMul(count, load(builder, step_), "used");
  builder.CreateStore(builder.CreateAdd(cursor, used), cursor_);
  builder.CreateStore(builder.CreateSub(load(builder, left_), used), left_);
}

// A thread that finds the log full stays on one spare page, which no shadow is reading.
void ValueLog::emitTurnPage(Builder& builder, Value* isPrimary) const {
  constexpr uint32_t kSparePages = 1024;
  Value* link =
      emitLogWord(builder, builder.CreateAdd(load(builder, cursor_), load(builder, left_)));
  emitIf(builder, isPrimary, [&] {
    Value* taken = emitAtomic(builder, AtomicRMWInst::Add,
                              emitSlotWord(builder, layout::kLogPagesTaken), builder.getInt32(1));
    Value* page = builder.CreateAdd(taken, builder.getInt32(kSparePages), "page");
    builder.CreateStore(page, link, isVolatile_);
    builder.CreateStore(page, cursor_);
  });
  emitIf(builder, builder.CreateNot(isPrimary), [&] {
    builder.CreateStore(builder.CreateLoad(builder.getInt32Ty(), link, isVolatile_), cursor_);
  });
  Value* page = load(builder, cursor_);
  Value* exists =
      builder.CreateICmpULT(page, emitParameter(builder, Parameter::LogPages), "exists");
  emitIf(builder, builder.CreateAnd(isPrimary, builder.CreateNot(exists)), [&] {
    builder.CreateStore(builder.getInt32(1), emitSlotWord(builder, layout::kLogOverflowed), true);
  });
  page = builder.CreateSelect(exists, page, builder.CreateAnd(page, kSparePages - 1), "page");
  builder.CreateStore(builder.CreateMul(page, builder.getInt32(layout::kLogPageWords)), cursor_);
  builder.CreateStore(builder.getInt32(layout::kLogPageWords - 1), left_);
  builder.CreateStore(builder.CreateZExt(exists, builder.getInt32Ty()), step_);
}

Value* ValueLog::emitAwaitLead(Builder& builder, Value* side) const {
  Value* lead = emitParameter(builder, Parameter::Lead);
  Value* isShadow = builder.CreateICmpEQ(side, builder.getInt32(1));
  Value* allLead = builder.CreateICmpEQ(lead, builder.getInt32(kAnywhere));
  AllocaInst* chosen = createWord(*kernel_, "side");
  builder.CreateStore(
      builder.CreateSelect(builder.CreateAnd(isShadow, allLead), builder.getInt32(0), side),
      chosen);
  emitIf(builder, builder.CreateAnd(isShadow, builder.CreateNot(allLead)), [&] {
    Value* missed = emitSlotWord(builder, layout::kLeadWasMissed);
    Value* start = emit(builder, Primitive::Clock);
    const auto hasLead = [&] {
      return builder.CreateICmpUGE(loadFresh(builder, emitSlotWord(builder, layout::kTickets)),
                                   lead);
    };
    emitSpinUntil(builder, [&] {
      Value* waited = builder.CreateSub(emit(builder, Primitive::Clock), start, "waited");
      Value* isLate = builder.CreateICmpUGT(waited, emitParameter(builder, Parameter::Patience));
      isLate = builder.CreateOr(isLate, builder.CreateIsNotNull(loadFresh(builder, missed)));
      return builder.CreateOr(hasLead(), isLate);
    });
    emitIf(builder, builder.CreateNot(hasLead()), [&] {
      builder.CreateStore(builder.getInt32(1), missed, true);
      builder.CreateStore(builder.getInt32(layout::kSideExcluded), chosen);
    });
  });
  return load(builder, chosen);
}

Value* ValueLog::emitAwaitChunk(Builder& builder, Value* chunk) {
  emitIf(builder, builder.CreateIsNotNull(emitParameter(builder, Parameter::Lead)), [&] {
    Value* runs =
        emitWord(builder, emitChunkRecord(builder, builder.getInt32(0), chunk), layout::kRunCount);
    emitSpinUntil(builder, [&] { return builder.CreateIsNotNull(loadFresh(builder, runs)); });
  });
  emitDeviceFence(builder);
  return builder.CreateIsNull(loadFresh(builder, emitSlotWord(builder, layout::kLogOverflowed)));
}

void ValueLog::emitBeginChunk(Builder& builder, Value* chunk) const {
  Value* heads = builder.CreateMul(emitParameter(builder, Parameter::LogPages),
                                   builder.getInt32(layout::kLogPageWords));
  Value* thread = builder.CreateAdd(builder.CreateMul(chunk, emitGroupSize(builder)),
                                    emitLinearLocalId(builder));
  builder.CreateStore(builder.CreateAdd(heads, thread), cursor_);
  builder.CreateStore(builder.getInt32(0), left_);
  builder.CreateStore(builder.getInt32(1), step_);
}

}  // namespace twofold::compiler
