#include "compiler/injection/source_lines.h"

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>

#include "compiler/ir/ptx_instruction.h"

namespace twofold::compiler {
using namespace llvm;

void keepSourceLines(Function& kernel) {
  for (Instruction& instruction : instructions(kernel)) {
    const DILocation* place = instruction.getDebugLoc().get();
    if (place) setSourcePlace(instruction, {{.line = place->getLine()}, place->getFilename()});
  }
  StripDebugInfo(*kernel.getParent());
}

}  // namespace twofold::compiler
