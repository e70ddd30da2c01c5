// Finds the kernel arguments that each value's bits may derive their address from.
//
// Assumes a flattened kernel. Addresses are followed through integers, and through private and
// local memory, which count as one place.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallBitVector.h>
#include <llvm/IR/Function.h>

namespace twofold::compiler {

struct Origins {
  /// By argument number: those that point to global or constant memory.
  llvm::SmallBitVector buffers;
  /// Private or local memory.
  bool scratch = false;
  /// Constants of the program, and arguments passed by value.
  bool constant = false;
  /// Of those, an argument.
  bool byValue = false;
  /// A pointer that was loaded from memory that the host fills.
  bool unknown = false;

  Origins& operator|=(const Origins& other);
  bool operator==(const Origins&) const = default;
};

class PointerOrigins {
 public:
  /// Refuses a kernel that uses a mutable program-scope variable.
  explicit PointerOrigins(llvm::Function& kernel);

  Origins of(const llvm::Value* value) const;
  /// Narrowed to what the pointer's address space can hold.
  Origins pointee(const llvm::Value* pointer) const;
  bool inspectsAlignment() const { return inspectsAlignment_; }

 private:
  Origins none() const;
  Origins derive(llvm::Instruction& instruction);
  bool isDistance(const llvm::User& value) const;
  bool mayHoldAddress(const llvm::Value* pointer) const;
  bool mayReadPartOfAddress(const llvm::Value* pointer, llvm::Type* type) const;
  Origins loadedFrom(const llvm::Value* pointer, llvm::Type* type) const;

  llvm::Function* kernel_;
  llvm::DenseMap<const llvm::Value*, Origins> known_;
  Origins inScratch_;
  /// The variables that an address was stored to; null stands for any. An integer from another
  /// variable is just a number.
  llvm::DenseSet<const llvm::Value*> addressHolders_;
  /// The pointer and the type of each such store to private or local memory.
  llvm::SetVector<std::pair<const llvm::Value*, llvm::Type*>> addressStores_;
  bool inspectsAlignment_ = false;
};

bool isBuffer(const llvm::Argument& argument);

}  // namespace twofold::compiler
