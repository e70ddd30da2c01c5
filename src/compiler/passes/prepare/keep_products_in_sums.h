// A driver may fuse a product with the sum that it stands in, and which product it picks depends on
// how the expression is written. This pins each such product to its sum, so that `c - a * b` is
// printed as just that, and rounds as it did in the source.
//
// Assumes that variables are still in memory: only then is a direct use the same expression.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

void keepProductsInSums(llvm::Function& function);

/// After inlining: tells equal products apart, so that no two become one with several uses.
void numberProductsInSums(llvm::Function& kernel);

/// A call that stands for the product of its first two operands.
bool isProductInSum(const llvm::Value& value);

}  // namespace twofold::compiler
