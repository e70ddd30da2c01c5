#include "ptx/syntax.h"

#include <algorithm>
#include <array>
#include <bit>

#include "support/text.h"

namespace twofold::ptx {
namespace {

using enum Type::Kind;
constexpr auto kTypes = std::to_array<Type>({
    {Float, 32, "f32"},      {Bits, 32, "b32"},      {Unsigned, 32, "u32"},
    {Signed, 32, "s32"},     {Bits, 64, "b64"},      {Unsigned, 64, "u64"},
    {Signed, 64, "s64"},     {Float, 64, "f64"},     {Predicate, 1, "pred"},
    {Bits, 16, "b16"},       {Unsigned, 16, "u16"},  {Signed, 16, "s16"},
    {Bits, 8, "b8"},         {Unsigned, 8, "u8"},    {Signed, 8, "s8"},
    {Bits, 128, "b128"},     {Float, 16, "f16"},     {Float, 32, "f16x2"},
    {Float, 16, "bf16"},     {Float, 32, "bf16x2"},  {Float, 32, "tf32"},
    {Float, 64, "f32x2"},    {Float, 8, "e4m3"},     {Float, 8, "e5m2"},
    {Float, 16, "e4m3x2"},   {Float, 16, "e5m2x2"},  {Unsigned, 32, "u16x2"},
    {Signed, 32, "s16x2"},   {Opaque, 64, "texref"}, {Opaque, 64, "samplerref"},
    {Opaque, 64, "surfref"},
});

std::optional<Binding> findAmong(const std::vector<Variable>& variables, std::string_view name) {
  for (const Variable& variable : variables) {
    if (variable.rangeCount == 0) {
      if (variable.name == name) return Binding{&variable, 0};
    } else if (name.starts_with(variable.name)) {
      const auto index = parseUnsigned(name.substr(variable.name.size()));
      if (index && *index < variable.rangeCount) return Binding{&variable, uint32_t(*index)};
    }
  }
  return std::nullopt;
}

/// The first answer that `find` gives, from `scope` outwards.
template <class Find>
auto searchOutwards(const std::vector<Scope>& scopes, uint32_t scope, Find find) {
  for (; scope < scopes.size(); scope = scopes[scope].parent) {
    if (auto found = find(scopes[scope])) return found;
    if (scope == 0) break;
  }
  return decltype(find(scopes[0])){};
}

}  // namespace

std::optional<Space> spaceNamed(std::string_view modifier) {
  const std::string_view word = modifier.substr(0, modifier.find("::"));
  if (word == "global") return Space::Global;
  if (word == "shared") return Space::Shared;
  if (word == "param") return Space::Parameter;
  if (word == "local") return Space::Local;
  if (word == "const") return Space::Constant;
  if (word == "reg") return Space::Register;
  return std::nullopt;
}

std::optional<Type> typeNamed(std::string_view modifier) {
  const auto* found = std::ranges::find(kTypes, modifier, &Type::name);
  return found == kTypes.end() ? std::nullopt : std::optional(*found);
}

uint64_t Operand::bitsAs(const Type& type) const {
  if (kind == Kind::Float64 && type.bits == 32)
    return std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(value)));
  if (kind == Kind::Float32 && type.name == "f64")
    return std::bit_cast<uint64_t>(double{std::bit_cast<float>(static_cast<uint32_t>(value))});
  return static_cast<uint64_t>(value);
}

bool Instruction::has(std::string_view modifier) const {
  return std::ranges::find(modifiers, modifier) != modifiers.end();
}

Space Instruction::space() const {
  for (const std::string& modifier : modifiers)
    if (const auto named = spaceNamed(modifier)) return *named;
  return Space::Generic;
}

std::vector<Type> Instruction::types() const {
  std::vector<Type> found;
  for (const std::string& modifier : modifiers)
    if (const auto type = typeNamed(modifier)) found.push_back(*type);
  return found;
}

uint32_t Instruction::lanes() const {
  if (has("v2")) return 2;
  if (has("v4")) return 4;
  return has("v8") ? 8 : 1;
}

std::string Instruction::mnemonic() const {
  std::string text = opcode;
  for (const std::string& modifier : modifiers) text.append(".").append(modifier);
  return text;
}

std::optional<Binding> Function::findVariable(std::string_view wanted, uint32_t scope) const {
  if (const auto found = searchOutwards(
          scopes, scope, [&](const Scope& each) { return findAmong(each.variables, wanted); }))
    return found;
  if (const auto found = findAmong(parameters, wanted)) return found;
  return findAmong(results, wanted);
}

std::optional<uint32_t> Function::findLabel(std::string_view wanted, uint32_t scope) const {
  return searchOutwards(scopes, scope, [&](const Scope& each) {
    const auto found = each.labels.find(wanted);
    return found == each.labels.end() ? std::nullopt : std::optional(found->second);
  });
}

const std::vector<std::string>* Function::findBranchTargets(std::string_view wanted,
                                                            uint32_t scope) const {
  return searchOutwards(scopes, scope, [&](const Scope& each) {
    const auto found = each.branchTargets.find(wanted);
    return found == each.branchTargets.end() ? nullptr : &found->second;
  });
}

const Variable* Module::findVariable(std::string_view name) const {
  const auto found = std::ranges::find(variables, name, &Variable::name);
  return found == variables.end() ? nullptr : &*found;
}

const Function* Module::findFunction(std::string_view name) const {
  if (const auto alias = aliases.find(name); alias != aliases.end()) name = alias->second;
  const auto found = std::ranges::find(functions, name, &Function::name);
  return found == functions.end() ? nullptr : &*found;
}

}  // namespace twofold::ptx
