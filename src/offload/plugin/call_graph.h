// Copies a function with all that it calls inlined, so that callees need no annotation.
#pragma once

#include <stdexcept>
#include <vector>

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstrTypes.h>

namespace twofold::plugin {

/// The functions of twofold/offload/abi.h that are still called once a kernel is flattened.
inline constexpr llvm::StringRef kBuiltIns[] = {
    "twofoldBarrier",        "twofoldGroupMemory",  "twofoldLaunchMemory", "twofoldScoped",
    "twofoldGpuNanoseconds", "twofoldGpuPause",     "twofoldGpuPermute",   "twofoldGpuByteToFloat",
    "twofoldGpuPackBytes",   "twofoldGpuReciprocal"};

/// A GPU cannot run the kernel. The text holds the call chain.
struct Unsupported : std::runtime_error {
  Unsupported(const std::string& text, llvm::DebugLoc where)
      : std::runtime_error(text), place(std::move(where)) {}

  llvm::DebugLoc place;
};

enum class Target : uint8_t { Cpu, Gpu };

class CallGraphCopier {
 public:
  explicit CallGraphCopier(Target target) : target_(target) {}
  CallGraphCopier(const CallGraphCopier&) = delete;
  CallGraphCopier& operator=(const CallGraphCopier&) = delete;
  ~CallGraphCopier();

  /// The caller owns the copy. For the GPU this throws Unsupported; for the CPU, calls that cannot
  /// be inlined stay.
  llvm::Function& copy(llvm::Function& root);

 private:
  struct Frame {
    const llvm::Function* function;
    llvm::DebugLoc place;
  };

  llvm::Function& flattened(llvm::Function& original);
  void prepare(llvm::Function& copy) const;
  bool canInline(const llvm::CallBase& call, const llvm::Function& callee) const;
  std::string obstacleIn(llvm::Instruction& instruction) const;
  std::string obstacleInCall(const llvm::CallBase& call) const;
  [[noreturn]] void refuse(const std::string& obstacle) const;

  Target target_;
  llvm::DenseMap<const llvm::Function*, llvm::Function*> finished_;
  std::vector<llvm::Function*> made_;
  std::vector<Frame> chain_;
};

/// The calls in `function` to the function of that name.
std::vector<llvm::CallBase*> callsTo(llvm::StringRef name, llvm::Function& function);
/// Adds the functions and variables that a value names, also through the contents of constants.
void collectGlobals(llvm::Value& value, llvm::SetVector<llvm::GlobalValue*>& globals);
/// Demangled, and cut to a length that people read.
std::string readableName(const llvm::Value& value);

}  // namespace twofold::plugin
