// Names the PTX registers of a kernel whose instructions have been selected.
//
// PTX has as many registers as one likes, so this only undoes what SSA form did: values that meet
// in a phi, or that an instruction updates in place, share a register wherever they can. That is
// more than tidiness, since a copy of the accumulator of a running wgmma would be wrong.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Instructions.h>

namespace twofold::compiler {

/// False for constants, symbols and parameters, which are put in a fresh register at each use.
bool livesInRegister(const llvm::Value* value);

class Registers {
 public:
  /// The `guarded` blocks are printed under their predecessor's condition, which must outlive them.
  Registers(const llvm::Function& kernel, const llvm::DenseSet<const llvm::BasicBlock*>& guarded);

  std::string of(const llvm::Value* value);
  std::string ofResult(const llvm::CallInst& call, unsigned index);
  /// The register that each predecessor sets, and that the phi is copied from.
  std::string carrierOf(const llvm::PHINode& phi);
  std::string fresh(unsigned bits);
  std::string declarations() const;

 private:
  /// A time in which a register holds the value of node `content`. It ends before `end`.
  struct Segment {
    unsigned begin;
    unsigned end;
    unsigned content;
  };
  struct Node {
    unsigned bits;
    unsigned parent;
    std::vector<Segment> segments;
    bool traced = false;
    std::string name;
  };

  unsigned addNode(const llvm::Type* type);
  unsigned nodeOf(const llvm::Value* value) const;
  unsigned contentOf(const llvm::Value* value);
  unsigned find(unsigned node);
  std::string nameOf(unsigned node);
  void trace(const llvm::Value* value);
  void addCarrier(const llvm::PHINode& phi);
  void addInPlace(const llvm::CallInst& call);
  void merge(unsigned one, unsigned other);

  const llvm::DenseSet<const llvm::BasicBlock*>* guarded_;
  std::vector<Node> nodes_;
  /// For a call, that of its first result; the others follow.
  llvm::DenseMap<const llvm::Value*, unsigned> firstNode_;
  llvm::DenseMap<const llvm::PHINode*, unsigned> carriers_;
  /// An instruction reads at its time, and writes one later. A block's time is that of its phis.
  llvm::DenseMap<const llvm::Value*, unsigned> times_;
  std::vector<std::pair<unsigned, unsigned>> wishes_;
  std::map<unsigned, unsigned> counts_;
};

}  // namespace twofold::compiler
