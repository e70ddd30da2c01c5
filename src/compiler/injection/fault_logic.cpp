#include "compiler/injection/fault_logic.h"

#include "compiler/ir/builder.h"
#include "compiler/passes/compare/pair_lanes.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

AllocaInst* variableWith(Builder& start, Value* initial, const char* name) {
  AllocaInst* variable =
      createVariable(*start.GetInsertBlock()->getParent(), initial->getType(), name);
  start.CreateStore(initial, variable);
  return variable;
}

Value* emitCorruptionBits(Builder& builder, unsigned width, size_t member) {
  const auto index = static_cast<size_t>(find(kCorruptedWidths, width) - kCorruptedWidths.begin());
  const size_t offset = offsetof(InjectionBlock, corruptions) + index * sizeof(Corruption) + member;
  return builder.CreateLoad(builder.getIntNTy(std::max(width, 32U)),
                            emitBlockWord(builder, offset));
}

// Loaded at the kernel's start, as far as they are used.
class Corruptions {
 public:
  explicit Corruptions(Builder& start) {
    for (const unsigned width : kCorruptedWidths) {
      masks_[width] = {emitCorruptionBits(start, width, offsetof(Corruption, keep)),
                       emitCorruptionBits(start, width, offsetof(Corruption, flip))};
    }
  }

  Value* apply(Builder& builder, Value* hit, Value* bits, unsigned width) const {
    const auto [keep, flip] = masks_.at(width);
    return builder.CreateSelect(hit, builder.CreateXor(builder.CreateAnd(bits, keep), flip), bits);
  }

 private:
  DenseMap<unsigned, std::pair<Value*, Value*>> masks_;
};

Builder atStartOf(ArrayRef<Site> sites) {
  BasicBlock* block = sites.front().instruction->getParent();
  return {block, block->getFirstInsertionPt()};
}

Value* emitIsChosenStrand(Builder& builder, Value* strand) {
  Value* place =
      builder.CreateSub(emitLinearLocalId(builder), TWOFOLD_BLOCK_VALUE(builder, firstItem));
  Value* item = builder.CreateICmpULT(place, TWOFOLD_BLOCK_VALUE(builder, items));
  Value* same = builder.CreateICmpEQ(strand, TWOFOLD_BLOCK_VALUE(builder, strand));
  return builder.CreateAnd(emitHasMode(builder, kArmed), builder.CreateAnd(same, item), "chosen");
}

class TransientLogic : public FaultLogic {
 public:
  explicit TransientLogic(Builder& start)
      : corruptions_(start),
        count_(variableWith(start, start.getInt32(0), "count")),
        target_(variableWith(start, start.getInt32(kAnywhere), "target")),
        fired_(variableWith(start, start.getInt32(0), "fired")) {}

  void instrument(ArrayRef<Site> sites, uint32_t first) override {
    Builder builder = atStartOf(sites);
    Value* size = builder.getInt32(static_cast<uint32_t>(sites.size()));
    // Both twins count a commit, so that a warp's fault still hits them in the same instruction.
    Builder counter(isCommit(*sites.front().instruction)
                        ? builder.GetInsertBlock()->getSinglePredecessor()->getTerminator()
                        : &*builder.GetInsertPoint());
    Value* count = load(counter, count_);
    Value* place = counter.CreateSub(load(counter, target_), count, "place");
    counter.CreateStore(counter.CreateAdd(count, size, "count"), count_);
    builder.CreateStore(builder.CreateSelect(builder.CreateICmpULT(place, size),
                                             builder.CreateAdd(place, builder.getInt32(first + 1)),
                                             load(builder, fired_), "fired"),
                        fired_);
    for (uint32_t index = 0; index < sites.size(); ++index) {
      rewriteSite(sites[index], first + index, [&](Builder& here, Value* bits, unsigned width) {
        return corruptions_.apply(here, here.CreateICmpEQ(place, here.getInt32(index)), bits,
                                  width);
      });
    }
  }

  void beginStrand(Builder& builder, Value* strand) override {
    builder.CreateStore(builder.getInt32(0), count_);
    Value* chosen = emitIsChosenStrand(builder, strand);
    builder.CreateStore(builder.CreateSelect(chosen, TWOFOLD_BLOCK_VALUE(builder, ordinal),
                                             builder.getInt32(kAnywhere)),
                        target_);
  }

  void endStrand(Builder& builder, Value* strand) override {
    emitIf(builder, emitHasMode(builder, kSurveying), [&] {
      Value* stride = TWOFOLD_BLOCK_VALUE(builder, stride);
      Value* row = builder.CreateUDiv(strand, stride, "row");
      Value* sampled = builder.CreateICmpEQ(builder.CreateURem(strand, stride),
                                            TWOFOLD_BLOCK_VALUE(builder, phase));
      Value* fits = builder.CreateICmpULT(row, TWOFOLD_BLOCK_VALUE(builder, rows));
      emitIf(builder, builder.CreateAnd(sampled, fits), [&] {
        Value* start = builder.CreateMul(row, emitGroupSize(builder));
        Value* table = emitParameter(builder, Parameter::InjectionTable);
        Value* cell = builder.CreateAdd(start, emitLinearLocalId(builder));
        builder.CreateStore(load(builder, count_), emitWord(builder, table, cell));
      });
    });
  }

  Value* emitTouched(Builder& builder) override {
    return builder.CreateIsNotNull(emitFired(builder));
  }
  Value* emitFired(Builder& builder) override { return load(builder, fired_); }

 private:
  Corruptions corruptions_;
  AllocaInst* count_;
  AllocaInst* target_;
  AllocaInst* fired_;
};

// It has fired once it has changed a bit.
class StuckLogic : public FaultLogic {
 public:
  explicit StuckLogic(Builder& start)
      : corruptions_(start),
        kindHere_(variableWith(start, start.getInt32(kAnywhere), "kind_here")),
        kindNow_(variableWith(start, start.getInt32(kAnywhere), "kind_now")),
        changed_(variableWith(start, start.getInt32(0), "changed")),
        windowed_(start.CreateIsNotNull(TWOFOLD_BLOCK_VALUE(start, windowLength), "windowed")) {
    Value* timed = start.CreateOr(start.CreateAnd(windowed_, emitHasMode(start, kArmed)),
                                  emitHasMode(start, kSurveying));
    emitIf(start, timed, [&] {
      emitIf(start, start.CreateIsNull(TWOFOLD_BLOCK_VALUE(start, status.firstClock)), [&] {
        Value* now = start.CreateNot(emit(start, Primitive::Clock));
        emitAtomic(start, AtomicRMWInst::UMax, TWOFOLD_BLOCK_WORD(start, status.firstClock), now);
      });
    });
  }

  void instrument(ArrayRef<Site> sites, uint32_t first) override {
    for (const auto [index, site] : enumerate(sites)) {
      const auto kind = static_cast<uint32_t>(site.kind);
      rewriteSite(site, first + index, [&](Builder& here, Value* bits, unsigned width) {
        Value* hit = here.CreateICmpEQ(load(here, kindNow_), here.getInt32(kind));
        Value* stuck = corruptions_.apply(here, hit, bits, width);
        Value* difference = here.CreateXor(stuck, bits);
        if (width > 32) difference = here.CreateOr(difference, here.CreateLShr(difference, 32));
        difference = here.CreateTrunc(difference, here.getInt32Ty());
        here.CreateStore(here.CreateOr(load(here, changed_), difference, "changed"), changed_);
        return stuck;
      });
    }
  }

  void beginStrand(Builder& builder, Value* /*strand*/) override {
    Value* here = emitHasMode(builder, kArmed);
    emitIf(builder, here, [&] {
      Value* unit = emit(builder, Primitive::Unit);
      here = emitMatches(builder, TWOFOLD_BLOCK_VALUE(builder, unit), unit);
      Value* lane = builder.CreateAnd(emitLinearLocalId(builder), kWarpLanes - 1);
      here =
          builder.CreateAnd(here, emitMatches(builder, TWOFOLD_BLOCK_VALUE(builder, lane), lane));
      Value* kind = builder.CreateSelect(here, TWOFOLD_BLOCK_VALUE(builder, siteKind),
                                         builder.getInt32(kAnywhere));
      builder.CreateStore(kind, kindHere_);
      builder.CreateStore(kind, kindNow_);
    });
    beginTurn(builder);
  }

  void beginTurn(Builder& builder) override {
    emitIf(builder, windowed_, [&] {
      Value* began = builder.CreateNot(TWOFOLD_BLOCK_VALUE(builder, status.firstClock));
      Value* age = builder.CreateSub(emit(builder, Primitive::Clock), began, "age");
      age = builder.CreateSub(age, TWOFOLD_BLOCK_VALUE(builder, windowBegin));
      Value* open = builder.CreateICmpULT(age, TWOFOLD_BLOCK_VALUE(builder, windowLength));
      builder.CreateStore(
          builder.CreateSelect(open, load(builder, kindHere_), builder.getInt32(kAnywhere)),
          kindNow_);
    });
  }

  void endStrand(Builder& builder, Value* /*strand*/) override {
    Value* leader = builder.CreateIsNull(emitLinearLocalId(builder));
    emitIf(builder, builder.CreateAnd(leader, emitHasMode(builder, kSurveying)), [&] {
      Value* now = emit(builder, Primitive::Clock);
      emitAtomic(builder, AtomicRMWInst::UMax, TWOFOLD_BLOCK_WORD(builder, status.lastClock), now);
    });
  }

  Value* emitTouched(Builder& builder) override {
    return builder.CreateIsNotNull(load(builder, changed_));
  }
  Value* emitFired(Builder& builder) override {
    return builder.CreateZExt(emitTouched(builder), builder.getInt32Ty());
  }

 private:
  Corruptions corruptions_;
  /// The kind of site that is stuck in this lane of this unit, and that is so at this time.
  AllocaInst* kindHere_;
  AllocaInst* kindNow_;
  AllocaInst* changed_;
  Value* windowed_;
};

class MemoryLogic : public FaultLogic {
 public:
  explicit MemoryLogic(Builder& start) : fired_(variableWith(start, start.getInt32(0), "fired")) {}

  void instrument(ArrayRef<Site> /*sites*/, uint32_t /*first*/) override {}

  void beginStrand(Builder& builder, Value* strand) override {
    emitIf(builder, emitIsChosenStrand(builder, strand), [&] {
      Value* target = emitParameter(builder, Parameter::InjectionTable);
      Value* word = emitWord(builder, target, TWOFOLD_BLOCK_VALUE(builder, word));
      emitAtomic(builder, AtomicRMWInst::Xor, word,
                 emitCorruptionBits(builder, 32, offsetof(Corruption, flip)));
      builder.CreateStore(builder.getInt32(1), fired_);
    });
  }

  Value* emitTouched(Builder& builder) override { return builder.getFalse(); }
  Value* emitFired(Builder& builder) override { return load(builder, fired_); }

 private:
  AllocaInst* fired_;
};

}  // namespace

Value* emitBlockWord(Builder& builder, size_t offset) {
  return emitWord(builder, emitParameter(builder, Parameter::InjectionBlock),
                  static_cast<unsigned>(offset / sizeof(uint32_t)));
}

Value* emitBlockValue(Builder& builder, size_t offset) {
  return builder.CreateLoad(builder.getInt32Ty(), emitBlockWord(builder, offset),
                            /*isVolatile=*/offset < sizeof(InjectionStatus));
}

Value* emitHasMode(Builder& builder, uint32_t bit) {
  return builder.CreateIsNotNull(
      builder.CreateAnd(emitParameter(builder, Parameter::InjectionMode), bit));
}

std::unique_ptr<FaultLogic> FaultLogic::create(Injection injection, Builder& start) {
  if (injection == Injection::Transient) return std::make_unique<TransientLogic>(start);
  if (injection == Injection::Stuck) return std::make_unique<StuckLogic>(start);
  return std::make_unique<MemoryLogic>(start);
}

}  // namespace twofold::compiler
