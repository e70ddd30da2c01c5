// Folds every write to a buffer into two hashes in registers, so that replicas can be compared
// without the shadow's output ever reaching memory.
//
// One wrong word always changes a work-item's value hash. The hashes pass through a nonlinear
// finaliser before they are summed: a plain sum would miss the paired and warp-wide flips that
// permanent faults cause. Misses a flip between the hash and the store.
//
// A short fingerprint keeps to 32 bits, which a CPU's vector units can multiply.
#pragma once

#include "compiler/analysis/kernel_facts.h"

namespace twofold::compiler {

/// The logical address in 32 bits.
llvm::Value* emitAddressWord(Builder& builder, const BufferWrite& write);

class Fingerprint {
 public:
  /// Instruments the writes.
  Fingerprint(llvm::Function& kernel, const std::vector<BufferWrite>& writes,
              const Variant& variant);

  void emitReset(Builder& builder) const;
  /// Like emitReset if the store probe found no wrong bit. Otherwise the chunk will differ.
  void emitResetAfterProbe(Builder& builder, llvm::Value* wrongBits) const;
  /// Both hashes in 32 bits.
  llvm::Value* emitWordSoFar(Builder& builder) const;
  /// Adds this work-item's hashes to a chunk record.
  void emitPublish(Builder& builder, llvm::Value* record, const TargetTraits& traits) const;
  /// What a short fingerprint adds to the record's kValueSumLow and kAddressSum.
  std::array<llvm::Value*, 2> emitShortHashes(Builder& builder) const;

 private:
  void instrument(const BufferWrite& write, const Variant& variant) const;
  llvm::Value* emitValues(Builder& builder) const;

  /// The low half, and the high one.
  std::array<llvm::AllocaInst*, 2> values_;
  llvm::AllocaInst* addresses_;
  bool isShort_;
};

}  // namespace twofold::compiler
