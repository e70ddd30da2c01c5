#include "compiler/passes/compare/pair_groups.h"

#include "compiler/ir/builder.h"
#include "compiler/ir/words.h"
#include "compiler/passes/compare/await.h"
#include "manifest/control_block.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// An address and 16 bytes. Wider values take several messages.
constexpr size_t kMostMessageCells = 5;
constexpr uint32_t kNoMailbox = ~uint32_t{0};

uint32_t fullProgress(const Variant& variant) {
  return std::min(variant.storesPerHash, 1U << 30) * layout::kMailboxDepth;
}

Value* emitCell(Builder& builder, Value* index) {
  return builder.CreateInBoundsGEP(builder.getInt64Ty(), emitParameter(builder, Parameter::Mail),
                                   widen(builder, index), "cell");
}

Value* emitRead(Builder& builder, Value* cell) {
  return builder.CreateAlignedLoad(builder.getInt64Ty(), cell, Align(8), true, "seen");
}

void emitWrite(Builder& builder, Value* cell, Value* tag, Value* word) {
  Value* contents =
      builder.CreateOr(builder.CreateShl(widen(builder, tag), 32), widen(builder, word));
  builder.CreateAlignedStore(contents, cell, Align(8), true);
}

Value* emitIsPrimary(Builder& builder) {
  return builder.CreateIsNull(emit(builder, Primitive::Replica), "primary");
}

void emitNoteMissed(Builder& builder) {
  builder.CreateStore(builder.getInt32(1), emitSlotWord(builder, layout::kTwinsMissed));
}

}  // namespace

GroupPairing::GroupPairing(Function& kernel, KernelFacts& facts, const Fingerprint& fingerprint,
                           const Variant& variant)
    : variant_(variant),
      mailbox_(createLocalWord(kernel, "mailbox")),
      firstCell_(createWord(kernel, "first_cell")),
      tag_(createWord(kernel, "tag")),
      progress_(createWord(kernel, "progress")),
      difference_(createWord(kernel, "difference")) {
  std::vector<SmallVector<Value*>> words;
  for (const BufferWrite& write : facts.writes) {
    Builder builder(write.access.instruction);
    if (variant.storesPerHash != 0) {
      words.push_back({fingerprint.emitWordSoFar(builder)});
      continue;
    }
    words.push_back({emitAddressWord(builder, write)});
    append_range(words.back(), emitWrittenWords(builder, write.access));
    messageCells_ = std::max(
        messageCells_, static_cast<uint32_t>(std::min(words.back().size(), kMostMessageCells)));
  }
  facts.manifest.messageCells = messageCells_;
  // Last first: each splits its block, which costs as much as the code that follows.
  for (size_t index = words.size(); index-- > 0;) {
    BufferWrite& write = facts.writes[index];
    Builder builder(write.access.instruction);
    emitCheck(builder, words[index]);
    Value* agreed = builder.CreateIsNull(load(builder, difference_), "agreed");
    write.permitted = write.permitted ? builder.CreateAnd(write.permitted, agreed) : agreed;
  }
}

void GroupPairing::emitCheck(Builder& builder, ArrayRef<Value*> words) const {
  builder.CreateStore(builder.getInt32(0), difference_);
  const auto exchange = [&] {
    for (size_t first = 0; first < words.size(); first += messageCells_) {
      emitIf(builder, builder.CreateIsNotNull(load(builder, tag_)),
             [&] { emitExchange(builder, words.drop_front(first).take_front(messageCells_)); });
    }
  };
  if (variant_.storesPerHash <= 1) return exchange();
  Value* depth = builder.getInt32(layout::kMailboxDepth);
  Value* progress = builder.CreateSub(load(builder, progress_), depth, "progress");
  builder.CreateStore(progress, progress_);
  emitIf(builder, builder.CreateICmpULT(progress, depth, "due"), [&] {
    builder.CreateStore(builder.CreateAdd(progress, builder.getInt32(fullProgress(variant_))),
                        progress_);
    exchange();
  });
}

// The shadow waits for empty cells and fills them; the primary waits for full ones and empties
// them.
void GroupPairing::emitExchange(Builder& builder, ArrayRef<Value*> message) const {
  Value* zero = builder.getInt32(0);
  Value* primary = emitIsPrimary(builder);
  Value* tag = load(builder, tag_);
  Value* progress = load(builder, progress_);
  static_assert(layout::kMailboxDepth == 2);
  Value* turn = builder.CreateAnd(progress, 1, "turn");
  builder.CreateStore(builder.CreateXor(progress, 1), progress_);
  Value* items = emitGroupSize(builder);
  Value* row = builder.CreateMul(turn, builder.getInt32(messageCells_));
  Value* index = builder.CreateAdd(load(builder, firstCell_), builder.CreateMul(row, items));
  SmallVector<Value*> cells;
  SmallVector<Value*> seen;
  // All at once, so that their latencies overlap.
  while (cells.size() < message.size()) {
    seen.push_back(emitRead(builder, cells.emplace_back(emitCell(builder, index))));
    index = builder.CreateAdd(index, items);
  }
  Value* awaited = builder.CreateSelect(primary, tag, zero, "awaited");
  Value* met = builder.getTrue();
  Value* difference = zero;
  for (size_t place = 0; place < message.size(); ++place) {
    Value* contents = emitAwait(builder, cells[place], seen[place], awaited);
    met = builder.CreateAnd(builder.CreateICmpEQ(high(builder, contents), awaited), met, "met");
    difference =
        builder.CreateOr(builder.CreateXor(low(builder, contents), message[place]), difference);
  }
  emitIf(builder, met, [&] {
    for (const auto [cell, word] : zip(cells, message))
      emitWrite(builder, cell, builder.CreateXor(awaited, tag), word);
    emitIf(builder, builder.CreateAnd(primary, builder.CreateIsNotNull(difference)), [&] {
      builder.CreateStore(difference, difference_);
      emitDispute(builder);
    });
  });
  // For the rest of the chunk: after a gap, the messages would no longer line up.
  emitIf(builder, builder.CreateNot(met), [&] {
    builder.CreateStore(zero, tag_);
    emitNoteMissed(builder);
  });
}

Value* GroupPairing::emitArrival(Builder& builder) const {
  Value* counter = emitWord(builder, emitParameter(builder, Parameter::Mail), layout::kArrivals);
  Value* arrival = emitAtomic(builder, AtomicRMWInst::Add, counter, builder.getInt32(1));
  Value* pair = builder.CreateLShr(arrival, 1, "pair");
  builder.CreateStore(pair, mailbox_);
  // The shadow comes first, because it can begin alone.
  Value* side = builder.CreateXor(builder.CreateAnd(arrival, 1), 1);
  Value* hasRoom = builder.CreateICmpULT(pair, emitParameter(builder, Parameter::Mailboxes));
  return builder.CreateSelect(hasRoom, side, builder.getInt32(layout::kSideExcluded), "side");
}

void GroupPairing::emitMeeting(Builder& builder, Value* chunk) const {
  Value* cell =
      emitCell(builder, builder.CreateAdd(chunk, builder.getInt32(layout::kFirstChunkCell)));
  Value* tag = builder.getInt32(1);
  Value* primary = emitIsPrimary(builder);
  emitIf(builder, builder.CreateNot(primary), [&] {
    emitWrite(builder, cell, tag, builder.CreateLoad(builder.getInt32Ty(), mailbox_, "mailbox"));
  });
  emitIf(builder, primary, [&] {
    Value* contents = emitAwait(builder, cell, emitRead(builder, cell), tag);
    builder.CreateStore(low(builder, contents), mailbox_);
    emitIf(builder, builder.CreateICmpNE(high(builder, contents), tag), [&] {
      builder.CreateStore(builder.getInt32(kNoMailbox), mailbox_);
      emitNoteMissed(builder);
    });
  });
}

void GroupPairing::emitBeginChunk(Builder& builder, Value* chunk) const {
  Value* mailbox = builder.CreateLoad(builder.getInt32Ty(), mailbox_, "mailbox");
  Value* exists = builder.CreateICmpULT(mailbox, emitParameter(builder, Parameter::Mailboxes));
  Value* zero = builder.getInt32(0);
  builder.CreateStore(
      builder.CreateSelect(exists, builder.CreateAdd(chunk, builder.getInt32(1)), zero), tag_);
  Value* cells = builder.CreateMul(emitGroupSize(builder),
                                   builder.getInt32(layout::kMailboxDepth * messageCells_));
  Value* first = builder.CreateAdd(emitParameter(builder, Parameter::FirstMailbox),
                                   builder.CreateMul(mailbox, cells));
  builder.CreateStore(builder.CreateAdd(first, emitLinearLocalId(builder)), firstCell_);
  builder.CreateStore(builder.getInt32(fullProgress(variant_)), progress_);
}

}  // namespace twofold::compiler
