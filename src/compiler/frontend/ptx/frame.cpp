#include "compiler/frontend/ptx/frame.h"

#include "compiler/ir/builder.h"
#include "compiler/refusal.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

/// The function's variables that the operands from `first` on name, also inside vectors.
std::set<ptx::Binding> namedBy(const ptx::Function& function, const ptx::Instruction& instruction,
                               size_t first) {
  std::set<ptx::Binding> named;
  for (size_t index = first; index < instruction.operands.size(); ++index) {
    const ptx::Operand& operand = instruction.operands[index];
    for (const ptx::Operand& part :
         operand.elements.empty() ? ArrayRef(operand) : ArrayRef(operand.elements)) {
      if (const auto binding = function.findVariable(part.name, instruction.scope))
        named.insert(*binding);
    }
  }
  return named;
}

}  // namespace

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
  std::set<ptx::Binding> summed;
  for (const ptx::Instruction& instruction : lifted.instructions) {
    const StringRef opcode = instruction.opcode;
    if (opcode == "wgmma") {
      asynchronous.merge(namedBy(lifted, instruction, 0));
    } else if (opcode == "st" && instruction.space() == ptx::Space::Parameter) {
      onlyPassedOn.merge(namedBy(lifted, instruction, 1));
    } else if (is_contained({"add", "sub", "mov", "cvta"}, opcode)) {
      for (const ptx::Binding& source : namedBy(lifted, instruction, 1)) {
        summed.insert(source);
        if (caller && source.variable->space == ptx::Space::Parameter)
          addressed.insert(source.variable);
      }
    }
  }
  std::erase_if(onlyPassedOn, [&](const ptx::Binding& each) { return summed.contains(each); });
}

}  // namespace twofold::compiler
