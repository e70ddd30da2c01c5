#include "compiler/frontend/ptx/pass_through.h"

#include "compiler/ir/builder.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

using Kind = ptx::Operand::Kind;

constexpr ptx::Type kWord{ptx::Type::Kind::Bits, 32, "b32"};

std::string renderLiteral(const ptx::Operand& literal) {
  const auto bits = static_cast<uint64_t>(literal.value);
  if (literal.kind == Kind::Float32) return formatted("0f{:08X}", bits);
  if (literal.kind == Kind::Float64) return formatted("0d{:016X}", bits);
  return std::to_string(literal.value);
}

std::string renderGroup(const ptx::Operand& group,
                        function_ref<std::string(const ptx::Operand&)> render) {
  std::vector<std::string> parts;
  parts.reserve(group.elements.size());
  for (const ptx::Operand& element : group.elements) parts.push_back(render(element));
  return group.kind == Kind::Pair ? join(parts, "|") : "{" + join(parts, ", ") + "}";
}

bool isGroup(const ptx::Operand& operand) {
  return operand.kind == Kind::Vector || operand.kind == Kind::Pair;
}

std::string suffixOf(const ptx::Operand& operand) {
  return operand.component.empty() ? "" : "." + operand.component;
}

}  // namespace

PassThrough::PassThrough(Builder& builder, const Operands& operands,
                         const ptx::Instruction& instruction)
    : builder_(&builder),
      operands_(&operands),
      instruction_(&instruction),
      rule_(ruleFor(instruction)) {
  const std::vector<ptx::Operand>& all = instruction.operands;
  std::vector<std::string> parts(all.size());
  if (rule_.writesFirstOperand) {
    if (all.empty()) operands.fail(formatted("{} needs operands", instruction.mnemonic()));
    parts[0] = renderDestination(all[0]);
  }
  if (const auto& access = rule_.access) {
    if (all.size() <= access->addressOperand + access->valueOperands.size() ||
        all[access->addressOperand].kind != Kind::Address) {
      operands.fail(formatted("these are not the operands of {}", instruction.mnemonic()));
    }
    access_ = {.kind = access->kind,
               .bytes = access->bytes,
               .displacement = all[access->addressOperand].elements[0].value};
    parts[access->addressOperand] = renderAddress(all[access->addressOperand]);
    access_.firstValueOperand = static_cast<unsigned>(values_.size());
    for (const unsigned index : access->valueOperands)
      parts[index] = renderValue(all[index], access->valueBits != 0);
    access_.endValueOperand = static_cast<unsigned>(values_.size());
  }
  if (all.size() < rule_.visibleOperands + (rule_.writesFirstOperand ? 1 : 0)) {
    operands.fail(formatted("{} needs more operands", instruction.mnemonic()));
  }
  for (size_t index = 0; index < all.size(); ++index) {
    if (!parts[index].empty()) continue;
    const bool visible = index + rule_.visibleOperands >= all.size();
    parts[index] = renderSource(all[index], visible ? std::optional(kWord) : std::nullopt);
  }
  if (rule_.effect == PtxEffect::InPlace) {
    for (AllocaInst* destination : destinations_) add(load(builder, destination));
  }
  text_ = instruction.mnemonic() + (parts.empty() ? "" : " ") + join(parts, ", ");
}

std::string PassThrough::add(Value* value) {
  values_.push_back(value);
  return "$" + std::to_string(values_.size() - 1);
}

// Passes can hash and flip no more than 64 bits.
std::string PassThrough::renderHalves(Value* value) {
  Type* half = builder_->getInt64Ty();
  CallInst* halves =
      emitPtx(*builder_, "mov.b128 {#0, #1}, $0", {half, half}, value, PtxEffect::None);
  const std::string low = add(emitResult(*builder_, *halves, 0));
  return formatted("<{}, {}>", low, add(emitResult(*builder_, *halves, 1)));
}

std::string PassThrough::renderDestination(const ptx::Operand& operand) {
  if (operand.kind == Kind::Sink) return "_";
  if (isGroup(operand)) {
    return renderGroup(operand, [&](const ptx::Operand& each) { return renderDestination(each); });
  }
  destinations_.push_back(operands_->registerOf(operand));
  return "#" + std::to_string(destinations_.size() - 1) + suffixOf(operand);
}

std::string PassThrough::renderSource(const ptx::Operand& operand,
                                      const std::optional<ptx::Type>& visibleAs) {
  if (operand.kind == Kind::Sink) return "_";
  if (isGroup(operand) && (!visibleAs || rule_.access)) {
    return renderGroup(operand,
                       [&](const ptx::Operand& each) { return renderSource(each, visibleAs); });
  }
  if (visibleAs) {
    Value* value = operands_->read(operand, *visibleAs);
    return visibleAs->bits > 64 ? renderHalves(value) : add(value);
  }
  if (operand.kind == Kind::Address) return renderAddress(operand);
  if (operand.isLiteral()) return renderLiteral(operand);
  if (operands_->isRegister(operand) && operand.value == 0) {
    const char* prefix = operand.minus ? "-" : "";
    return (operand.negated ? "!" : prefix) + add(operands_->readName(operand, 0)) +
           suffixOf(operand);
  }
  // A special register, or the address of a variable.
  const std::vector<ptx::Type> types = instruction_->types();
  return add(operands_->read(operand, types.empty() ? kWord : types.back()));
}

std::string PassThrough::renderAddress(const ptx::Operand& address) {
  if (usesTextureOrSurface(instruction_->opcode)) {
    std::vector<std::string> parts{add(operands_->readName(address.elements.at(0), 64))};
    for (const ptx::Operand& other : drop_begin(address.elements))
      parts.push_back(renderSource(other, std::nullopt));
    return "[" + join(parts, ", ") + "]";
  }
  if (address.elements.size() != 1) operands_->fail("expected one address");
  const ptx::Operand& place = address.elements[0];
  const auto variable = operands_->find(place);
  const bool narrow = variable ? variable->variable->space == ptx::Space::Shared
                               : instruction_->space() == ptx::Space::Shared;
  const unsigned bits = narrow ? 32 : 64;
  Value* base =
      place.kind == Kind::Integer ? builder_->getIntN(bits, 0) : operands_->readName(place, bits);
  if (variable && variable->variable->space != ptx::Space::Register &&
      instruction_->space() == ptx::Space::Generic) {
    // A variable's name in a generic access stands for its generic address.
    const char* space = narrow ? "shared" : "global";
    if (variable->variable->space == ptx::Space::Local) space = "local";
    base = emitPtx(*builder_, formatted("cvta.{}.u64 #0, $0", space), builder_->getInt64Ty(),
                   operands_->readName(place, 64), PtxEffect::None);
  }
  return "[" + add(base) + (place.value == 0 ? "" : "+" + std::to_string(place.value)) + "]" +
         suffixOf(address);
}

// What reaches global memory is hashed, so it must be a value, and no wider than what is stored.
std::string PassThrough::renderValue(const ptx::Operand& operand, bool isData) {
  const ptx::Space space = instruction_->space();
  const bool hashed = space == ptx::Space::Global || space == ptx::Space::Generic;
  const bool needsType = isData && (hashed || rule_.access->kind != AccessKind::Write);
  return renderSource(operand,
                      needsType ? std::optional(instruction_->types().back()) : std::nullopt);
}

CallInst* PassThrough::emit() {
  const auto types =
      map_to_vector(destinations_, [](AllocaInst* each) { return each->getAllocatedType(); });
  CallInst* call = emitPtx(*builder_, text_, types, values_, rule_.effect);
  if (rule_.varying) markVarying(*call);
  if (rule_.uniform) markUniform(*call);
  if (rule_.access) {
    access_.instruction = call;
    annotate(access_);
  }
  for (const auto [index, destination] : enumerate(destinations_)) {
    builder_->CreateStore(emitResult(*builder_, *call, static_cast<unsigned>(index)), destination);
  }
  return call;
}

}  // namespace twofold::compiler
