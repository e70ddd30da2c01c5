#include "compiler/frontend/ptx/operands.h"

#include <llvm/ADT/StringSwitch.h>

#include "compiler/frontend/ptx/instruction_table.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/memory_access.h"
#include "compiler/refusal.h"
#include "ptx/syntax_error.h"

namespace twofold::compiler {
using namespace llvm;
using Kind = ptx::Operand::Kind;

Value* emitMove(Builder& builder, Value* value) {
  const unsigned bits = value->getType()->getIntegerBitWidth();
  return emitPtx(builder, bits == 1 ? "mov.pred #0, $0" : formatted("mov.b{} #0, $0", bits),
                 value->getType(), value, PtxEffect::None);
}

void Operands::fail(std::string_view message) const {
  throw ptx::SyntaxError(context_->fileName, instruction_->position, message);
}

const ptx::Operand& Operands::operator[](size_t index) const {
  if (index >= instruction_->operands.size()) {
    fail(formatted("{} needs more operands", instruction_->mnemonic()));
  }
  return instruction_->operands[index];
}

ArrayRef<ptx::Operand> Operands::lanesOf(const ptx::Operand& operand) {
  return operand.kind == Kind::Vector ? ArrayRef(operand.elements) : ArrayRef(operand);
}

std::optional<ptx::Binding> Operands::find(const ptx::Operand& operand) const {
  if (operand.kind != Kind::Name) return std::nullopt;
  if (const auto own = frame_->function->findVariable(operand.name, instruction_->scope))
    return own;
  const ptx::Variable* variable = context_->source->findVariable(operand.name);
  return variable ? std::optional(ptx::Binding{variable}) : std::nullopt;
}

bool Operands::isRegister(const ptx::Operand& operand) const {
  const auto binding = find(operand);
  return binding && binding->variable->space == ptx::Space::Register;
}

AllocaInst* Operands::registerOf(const ptx::Operand& operand) const {
  const auto binding = find(operand);
  if (!binding || binding->variable->space != ptx::Space::Register) {
    fail(operand.name.empty() ? "expected a register"
                              : formatted("'{}' is not a declared register", operand.name));
  }
  AllocaInst*& variable = frame_->registers[*binding];
  if (variable) return variable;
  if (binding->variable->isArray)
    throw Refusal(formatted("Twofold does not know arrays of registers, such as {}", operand.name));
  Type* type = context_->builder.getIntNTy(binding->variable->type.bits);
  variable = createVariable(*context_->kernel, type, "");
  if (frame_->asynchronous.contains(*binding)) {
    Builder start(variable->getNextNode());
    start.CreateStore(emitMove(start, Constant::getNullValue(type)), variable);
  }
  return variable;
}

ParameterWords& Operands::wordsOf(const ptx::Variable& parameter) const {
  return frame_->parameters.try_emplace(&parameter, *context_->kernel, parameter).first->second;
}

AllocaInst* Operands::localMemoryOf(const ptx::Variable& variable) const {
  constexpr uint64_t kMaxLocalBytes = 512 << 10;
  AllocaInst*& memory = context_->localMemory[&variable];
  if (memory) return memory;
  if (variable.bytes() > kMaxLocalBytes) fail(formatted("'{}' is too large", variable.name));
  Type* type = zeroableType(context_->kernel->getContext(),
                            alignTo(variable.bytes(), std::min(variable.alignment, 8U)));
  memory = createVariable(*context_->kernel, type, variable.name);
  memory->setAlignment(std::max(memory->getAlign(), Align(variable.alignment)));
  return memory;
}

Value* Operands::addressOf(const ptx::Variable& variable) const {
  if (variable.space == ptx::Space::Local || frame_->addressed.contains(&variable))
    return localMemoryOf(variable);
  if (variable.space == ptx::Space::Parameter) {
    for (const auto [index, parameter] : enumerate(frame_->function->parameters)) {
      if (&parameter == &variable && !frame_->caller)
        return context_->kernel->getArg(static_cast<unsigned>(index));
    }
    fail(formatted("'{}' has no address", variable.name));
  }
  return context_->variables.get(variable);
}

Value* Operands::readSpecialRegister(const ptx::Operand& operand) const {
  Builder& builder = context_->builder;
  const auto id = StringSwitch<std::optional<Primitive>>(operand.name)
                      .Case("%tid", Primitive::LocalId)
                      .Case("%ntid", Primitive::LocalSize)
                      .Case("%ctaid", Primitive::GroupId)
                      .Case("%nctaid", Primitive::GroupCount)
                      .Default(std::nullopt);
  if (id) {
    const size_t dimension = StringRef("xyz").find(operand.component);
    if (operand.component.size() != 1 || dimension == StringRef::npos) {
      throw Refusal(formatted("Twofold knows {} only with .x, .y or .z", operand.name));
    }
    return builder.CreateTrunc(emit(builder, *id, static_cast<unsigned>(dimension)),
                               builder.getInt32Ty());
  }
  if (isClock(operand.name)) {
    const unsigned bits = operand.name == "%clock64" || operand.name == "%globaltimer" ? 64 : 32;
    CallInst* read = emitPtx(builder, formatted("mov.u{} #0, {}", bits, operand.name),
                             builder.getIntNTy(bits), {});
    markVarying(*read);
    return read;
  }
  if (const auto varies = specialRegisterVaries(operand.name)) {
    CallInst* read =
        emitPtx(builder, "mov.u32 #0, " + operand.name, builder.getInt32Ty(), {}, PtxEffect::None);
    if (*varies) markVarying(*read);
    return read;
  }
  if (context_->source->findFunction(operand.name)) {
    throw Refusal("it takes the address of a function, which differs in the protected module");
  }
  fail(formatted("'{}' is not declared", operand.name));
}

Value* Operands::readName(const ptx::Operand& operand, unsigned addressBits) const {
  if (operand.kind == Kind::Element) {
    throw Refusal(formatted("Twofold does not know operands of the form {}[index]", operand.name));
  }
  if (operand.kind != Kind::Name) fail("expected a register or a variable");
  const auto binding = find(operand);
  if (!binding) return readSpecialRegister(operand);
  Builder& builder = context_->builder;
  if (binding->variable->space == ptx::Space::Register) return load(builder, registerOf(operand));
  // Not folded, so that each address is an instruction that a pass can replace.
  return builder.Insert(CastInst::Create(Instruction::PtrToInt, addressOf(*binding->variable),
                                         builder.getIntNTy(addressBits)));
}

Value* Operands::read(const ptx::Operand& operand, const ptx::Type& type) const {
  Builder& builder = context_->builder;
  const auto literal = [&](uint64_t bits) {
    if (type.bits == 1) return builder.getInt1(bits != 0);
    return builder.getInt(APInt(64, bits).sextOrTrunc(type.bits));
  };
  if (operand.isLiteral()) return literal(operand.bitsAs(type));
  Value* value = builder.CreateZExtOrTrunc(readName(operand, std::clamp(type.bits, 32U, 64U)),
                                           builder.getIntNTy(type.bits));
  if (operand.negated) value = builder.CreateNot(value);
  return operand.value == 0 ? value : builder.CreateAdd(value, literal(operand.value));
}

void Operands::write(const ptx::Operand& operand, Value* value, bool extendSign) const {
  if (operand.kind == Kind::Sink) return;
  Builder& builder = context_->builder;
  AllocaInst* variable = registerOf(operand);
  builder.CreateStore(builder.CreateIntCast(value, variable->getAllocatedType(), extendSign),
                      variable);
}

}  // namespace twofold::compiler
