// The rules on how a kernel may use a buffer if two correct runs are to agree, for all languages.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include <llvm/ADT/SmallPtrSet.h>

#include "compiler/ir/memory_access.h"
#include "manifest/manifest.h"

namespace twofold::compiler {

/// Collects accesses into the descriptions of the arguments.
class BufferUses {
 public:
  explicit BufferUses(std::vector<ArgumentInfo>& arguments) : arguments_(&arguments) {}

  void noteRead(unsigned argument, const MemoryAccess& access, bool isVolatile);
  /// `ambiguous`: the write may go through another argument instead.
  void noteWrite(unsigned argument, const MemoryAccess& access, bool ambiguous);
  /// Refuses uses that make two correct runs differ.
  void refuseVaryingReads() const;
  /// Finds the arguments that are droppable, that steer stores, and that are scattered.
  void conclude(llvm::Function& kernel);
  /// After that: see KernelManifest::racesOnData.
  bool racesOn(unsigned argument) const;

 private:
  struct Use {
    std::optional<AccessKind> writeKind;
    std::vector<MemoryAccess> loads;
    std::vector<MemoryAccess> stores;
    bool volatileRead = false;
    bool ambiguousWrite = false;
    bool races = false;
  };

  std::vector<ArgumentInfo>* arguments_;
  std::map<unsigned, Use> uses_;
  llvm::SmallPtrSet<llvm::Instruction*, 8> writes_;
};

/// Refuses an atomic through which the order of work-items would show.
/// `groupMemory` is the language's word for a group's own memory, or null if it cannot reach that.
void checkAtomic(const MemoryAccess& access, const std::string& name, const char* groupMemory);

}  // namespace twofold::compiler
