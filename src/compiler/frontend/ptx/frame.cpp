#include "compiler/frontend/ptx/frame.h"

#include "compiler/ir/builder.h"
#include "compiler/refusal.h"

namespace twofold::compiler {
using namespace llvm;

// No access is wider than the alignment, so none spans two words, and a pointer is one word.
ParameterWords::ParameterWords(Function& kernel, const ptx::Variable& variable)
    : wordBits_(8 * std::clamp(variable.alignment, 4U, 8U)) {
  constexpr uint64_t kMaxBytes = 1 << 16;
  if (variable.bytes() > kMaxBytes) throw Refusal("it passes more than 64 KiB to a function");
  words_.resize(divideCeil(variable.bytes(), wordBits_ / 8));
  for (AllocaInst*& word : words_) {
    word = createVariable(kernel, Type::getIntNTy(kernel.getContext(), wordBits_), "");
    Builder(word->getNextNode())
        .CreateStore(Constant::getNullValue(word->getAllocatedType()), word);
  }
}

bool ParameterWords::holds(int64_t offset, unsigned bits) const {
  return offset >= 0 && static_cast<uint64_t>(offset) < bytes() && bits >= 8 &&
         offset * 8 % wordBits_ + bits <= wordBits_;
}

Value* ParameterWords::read(Builder& builder, uint64_t offset, unsigned bits) const {
  Value* word = load(builder, words_.at(offset * 8 / wordBits_));
  if (const uint64_t shift = offset * 8 % wordBits_) word = builder.CreateLShr(word, shift);
  return builder.CreateTrunc(word, builder.getIntNTy(bits));
}

void ParameterWords::write(Builder& builder, uint64_t offset, Value* value) const {
  AllocaInst* word = words_.at(offset * 8 / wordBits_);
  const unsigned bits = value->getType()->getIntegerBitWidth();
  if (bits < wordBits_) {
    const auto shift = static_cast<unsigned>(offset * 8 % wordBits_);
    Value* others =
        builder.CreateAnd(load(builder, word), ~APInt::getBitsSet(wordBits_, shift, shift + bits));
    value = builder.CreateOr(
        others, builder.CreateShl(builder.CreateZExt(value, others->getType()), shift));
  }
  builder.CreateStore(value, word);
}

Frame::Frame(const ptx::Function& lifted, const Frame* calling)
    : function(&lifted), caller(calling) {
  for (const ptx::Instruction& instruction : lifted.instructions) {
    const auto find = [&](const ptx::Operand& operand) {
      return operand.name.empty() ? std::nullopt
                                  : lifted.findVariable(operand.name, instruction.scope);
    };
    if (instruction.opcode == "wgmma") {
      for (const ptx::Operand& operand : instruction.operands) {
        for (const ptx::Operand& element : operand.elements) {
          if (const auto binding = find(element)) asynchronous.insert(*binding);
        }
      }
    } else if (caller && (instruction.opcode == "mov" || instruction.opcode == "cvta") &&
               instruction.operands.size() == 2) {
      const auto source = find(instruction.operands[1]);
      if (source && source->variable->space == ptx::Space::Parameter)
        addressed.insert(source->variable);
    }
  }
}

}  // namespace twofold::compiler
