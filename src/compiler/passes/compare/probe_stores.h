// Tests the way from a lane to memory, which a fingerprint does not see: it is taken before the
// store, and the shadow stores nothing. The first lanes of a group store a word and its complement,
// at mirrored places of the control block, and read them back.
//
// Finds any stuck bit of the value, and of an address within 2 MiB. Misses a transient fault,
// and one that begins later in the launch.
#pragma once

#include "compiler/ir/builder.h"

namespace twofold::compiler {

/// Returns the bits that came back wrong. Where `wanted` is false, it does nothing and returns 0.
llvm::Value* emitStoreProbe(Builder& builder, llvm::Value* wanted);

}  // namespace twofold::compiler
