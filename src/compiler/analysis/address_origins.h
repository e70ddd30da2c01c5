// Finds where the addresses of a lifted PTX kernel come from. PTX has no pointer type: an address
// is a 64-bit integer, and so are sizes, strides and offsets.
//
// A value that went through cvta.to.global, a .ptr parameter or a variable's name is surely an
// address, and whatever is added to it is a number. Products and shifts are numbers. Where neither
// side of a sum is known, both stay candidates. Anything else that could be an address is unknown.
#pragma once

#include <vector>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SmallBitVector.h>
#include <llvm/IR/Function.h>

#include "manifest/manifest.h"
#include "ptx/syntax.h"

namespace twofold::compiler {

struct AddressOrigin {
  /// By index into AddressOrigins::sources().
  llvm::SmallBitVector sources;
  /// For a difference, the sources of what was taken away.
  llvm::SmallBitVector subtracted;
  bool difference = false;
  /// Loaded from memory, or computed in a way that is not followed.
  bool unknown = false;
  /// A generic address of these spaces.
  bool shared = false;
  bool local = false;
  bool parameter = false;
  /// A constant table of the transformed module.
  bool table = false;

  bool inWindow() const { return shared || local || parameter; }
  bool isNumber() const { return sources.none() && !unknown && !inWindow() && !table; }
  AddressOrigin& operator|=(const AddressOrigin& other);
  bool operator==(const AddressOrigin&) const = default;
};

class AddressOrigins {
 public:
  AddressOrigins(llvm::Function& kernel, const ptx::Function& source);

  /// The 64-bit words of parameters that the kernel loads, and the module variables that it names.
  const std::vector<AddressSource>& sources() const { return sources_; }
  /// The source that this very value is.
  std::optional<unsigned> sourceAt(const llvm::Value* value) const;
  AddressOrigin of(const llvm::Value* value) const;
  /// What an access through this address may reach in that space.
  AddressOrigin pointee(const llvm::Value* address, ptx::Space space) const;
  bool surelyAddress(const llvm::Value* value) const { return sure_.contains(value); }
  /// The operands whose address the result is an offset from, or a choice of.
  llvm::SmallVector<unsigned, 2> addressOperands(const llvm::Instruction& instruction) const;

 private:
  void findSources(const ptx::Function& source);
  void findSureAddresses();
  void propagate();
  bool markComputedAddresses();
  AddressOrigin derive(const llvm::Instruction& instruction) const;
  AddressOrigin deriveSum(const llvm::Instruction& sum) const;

  /// The 64-bit instructions, definitions first.
  std::vector<llvm::Instruction*> order_;
  std::vector<AddressSource> sources_;
  llvm::DenseMap<const llvm::Value*, unsigned> sourceAt_;
  llvm::DenseSet<unsigned> sureSources_;
  llvm::DenseSet<unsigned> numberSources_;
  llvm::DenseSet<const llvm::Value*> sure_;
  llvm::DenseMap<const llvm::Value*, AddressOrigin> known_;
  /// The spaces that the kernel makes generic addresses of, and so may find in memory.
  AddressOrigin windows_;
};

}  // namespace twofold::compiler
