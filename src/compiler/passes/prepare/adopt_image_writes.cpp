#include "compiler/passes/prepare/adopt_image_writes.h"

#include "compiler/ir/words.h"
#include "compiler/refusal.h"

namespace twofold::compiler {
using namespace llvm;

void adoptImageWrites(KernelFacts& facts, const Variant& variant) {
  // Any odd constant with well-spread bits serves.
  constexpr uint64_t kMultiplier = 0x9E3779B97F4A7C15;
  if (facts.imageWrites.empty()) return;
  if (variant.pairing != Pairing::None) throw Refusal("it writes to an image");
  if (variant.injection != Injection::None)
    throw Refusal("it writes to an image, where no stray write is caught");
  for (const ImageWrite& write : facts.imageWrites) {
    Builder builder(write.call);
    const MemoryAccess place{.instruction = write.call,
                             .firstValueOperand = write.firstPlaceOperand,
                             .endValueOperand = write.firstColourOperand};
    Value* address = builder.getInt64(write.argument + 1);
    for (Value* word : emitWrittenWords(builder, place)) {
      address = builder.CreateAdd(builder.CreateMul(address, builder.getInt64(kMultiplier)),
                                  widen(builder, word), "pixel");
    }
    facts.writes.push_back({.access = {write.call, AccessKind::Write, 0, write.firstColourOperand,
                                       write.call->arg_size()},
                            .untranslated = address,
                            .permitted = builder.CreateIsNull(emit(builder, Primitive::Replica))});
  }
}

}  // namespace twofold::compiler
