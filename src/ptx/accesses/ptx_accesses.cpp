// PTX has a register for nearly every value, so each gets one origin, whatever the path.
#include <algorithm>
#include <utility>

#include "ptx/accesses/origins.h"
#include "ptx/parser.h"
#include "support/arithmetic.h"

namespace twofold::ptx {
namespace {

using Factor = Formula::Factor;
using Kind = Operand::Kind;
using Part = Formula::Part;
using Use = Formula::Use;

bool isOneOf(const Instruction& instruction, std::initializer_list<std::string_view> opcodes) {
  return std::ranges::count(opcodes, instruction.opcode) != 0;
}

bool isWide(const Instruction& instruction) {
  return std::ranges::all_of(instruction.types(), [](const Type& type) { return type.bits >= 64; });
}

bool yieldsWide(const Instruction& instruction) {
  return isWide(instruction) || instruction.has("wide");
}

Factor factorOf(const Instruction& instruction) {
  const std::vector<Operand>& operands = instruction.operands;
  const bool isShift = instruction.opcode == "shl";
  if (operands.size() < 3 || !(isShift || isOneOf(instruction, {"mul", "mad"})))
    return Factor::Small;
  if (operands[2].kind != Kind::Integer) return isShift ? Factor::Unknown : Factor::OfProduct;
  const int64_t limit = isShift ? Formula::kLeastHugeShift : 1 << Formula::kLeastHugeShift;
  return operands[2].value > -limit && operands[2].value < limit ? Factor::Small : Factor::Huge;
}

class Flow {
 public:
  Flow(const Module& module, const Function& function) : module_(module), function_(function) {
    findAddressesOfParameters();
    for (const Instruction& instruction : function.instructions) {
      scope_ = instruction.scope;
      if (instruction.operands.empty()) continue;
      if (instruction.opcode == "call") {
        addCall(instruction);
      } else {
        addAccesses(instruction);
        addResults(instruction);
      }
    }
  }

  const std::vector<const Function*>& callees() const { return callees_; }

  Accesses accesses() {
    std::vector<Origin> values(places_.size(), Origins::kUndefined);
    const std::function<Origin(Place)> valueIn = [&](Place place) { return values[place]; };
    for (bool hasChanged = true; std::exchange(hasChanged, false);) {
      for (const auto& [place, formula] : assignments_) {
        const Origin value = origins_.either(values[place], origins_.evaluate(formula, valueIn));
        hasChanged |= std::exchange(values[place], value) != value;
      }
    }
    for (const Formula& value : comparedWithZero_)
      origins_.noteComparedWithZero(origins_.evaluate(value, valueIn));
    Accesses all = callsUnknown_ ? unknownAccesses() : Accesses();
    std::set<Origin> builtMaps;
    for (const Formula& address : builtMaps_) builtMaps.insert(origins_.evaluate(address, valueIn));
    for (const auto& [address, writes, isOfTensorMap] : uses_) {
      const Origin origin = origins_.evaluate(address, valueIn);
      // A tensor map holds an address. That is moved in a parameter, and seen where it is set.
      const bool isSeen = !isOfTensorMap || origins_.mustBe(origin, kOwnMemory) ||
                          (setsTensorMap_ && builtMaps.contains(origin));
      origins_.addAccesses(isSeen ? origin : Origins::kNumber, writes, all);
    }
    return all;
  }

 private:
  struct MemoryUse {
    Formula address;
    bool writes = false;
    bool isOfTensorMap = false;
  };

  std::optional<Place> placeOf(const Operand& operand) {
    const std::optional<Binding> binding = function_.findVariable(operand.name, scope_);
    if (!binding || binding->variable->space != Space::Register) return std::nullopt;
    return places_.try_emplace(*binding, places_.size()).first->second;
  }

  // Compilers read a structure through a register that holds nothing else.
  void findAddressesOfParameters() {
    for (const Instruction& instruction : function_.instructions) {
      scope_ = instruction.scope;
      const std::vector<Operand>& operands = instruction.operands;
      const std::optional<Place> place = operands.empty() ? std::nullopt : placeOf(operands[0]);
      if (!place) continue;
      const bool isMove = instruction.opcode == "mov" && operands.back().value == 0;
      const auto [row, isFirst] =
          movedNames_.try_emplace(*place, isMove ? operands.back().name : "");
      if (!isFirst) row->second.clear();
    }
  }

  Part partOf(const Operand& operand, Use use = Use::Added) {
    if (operand.kind == Kind::Integer)
      return {use, false, Origins::ofConstant(static_cast<uint64_t>(operand.value) >> 32)};
    if (const std::optional<Place> place = placeOf(operand)) return {use, true, *place};
    const Variable* variable = module_.findVariable(operand.name);
    if (const auto binding = function_.findVariable(operand.name, scope_))
      variable = binding->variable;
    // Cooperative groups find the driver's workspace in these.
    if (!variable && !operand.name.starts_with("%envreg")) return {use, false, Origins::kNumber};
    const bool isGlobal = variable && variable->space == Space::Global;
    return {use, false, origins_.of(isGlobal ? kVariable : kOwnMemory)};
  }

  void addCall(const Instruction& call) {
    const auto name = std::ranges::find(call.operands, Kind::Name, &Operand::kind);
    const Function* callee =
        name == call.operands.end() ? nullptr : module_.findFunction(name->name);
    callsUnknown_ |= callee == nullptr;
    if (callee) callees_.push_back(callee);
    if (name != call.operands.begin())
      assignAll(call.operands[0], fixed(Origins::kLoadedUpperHalf));
  }

  // Its addresses belong to the spaces that it names, in their order. Any further one is a
  // barrier's.
  void addAccesses(const Instruction& instruction) {
    if (isOneOf(instruction, {"prefetch", "prefetchu", "tcgen05", "tex", "tld4", "txq", "suld",
                              "sust", "sured", "suq"})) {
      return;
    }
    if (instruction.opcode == "tensormap" && instruction.has("global_address")) {
      setsTensorMap_ = true;
      uses_.push_back({{{partOf(instruction.operands.back())}}, true});
    }
    std::vector<Space> spaces;
    for (const std::string& modifier : instruction.modifiers) {
      if (const std::optional<Space> space = spaceNamed(modifier)) spaces.push_back(*space);
    }
    if (spaces.empty()) spaces.push_back(Space::Generic);
    size_t count = 0;
    for (const Operand& operand : instruction.operands) {
      if (operand.kind != Kind::Address || operand.elements.empty() || count == spaces.size())
        continue;
      const Space space = spaces[count++];
      const bool writes = &operand == instruction.operands.data() || instruction.opcode == "atom";
      if (space != Space::Global && space != Space::Generic) continue;
      uses_.push_back({{{partOf(operand.elements[0])}}, writes, instruction.has("tensor")});
      if (instruction.opcode == "tensormap") builtMaps_.push_back(uses_.back().address);
    }
  }

  Origin originOfParameter(const Operand& address, uint64_t lane) {
    const std::optional<Place> place = placeOf(address);
    const std::string& name = place ? movedNames_[*place] : address.name;
    uint64_t offset = 0;
    for (const Variable& parameter : function_.parameters) {
      const uint64_t alignment = std::max<uint64_t>(parameter.alignment, 1);
      offset = divideRoundingUp(offset, alignment) * alignment;
      if (parameter.name == name) {
        const uint64_t word = (offset + address.value) / sizeof(uint64_t) + lane;
        return word < kSomeParameter ? origins_.of(word) : Origins::kNumber;
      }
      offset += parameter.bytes();
    }
    return place ? origins_.of(kSomeParameter) : Origins::kLoadedUpperHalf;
  }

  Origin originOfLoaded(const Instruction& load, const Operand& address, uint64_t lane) {
    if (load.space() != Space::Parameter || !function_.isKernel || address.elements.empty())
      return isWide(load) ? Origins::kLoadedUpperHalf : Origins::kLoadedWord;
    return isWide(load) ? originOfParameter(address.elements[0], lane) : Origins::kNumber;
  }

  std::vector<Part> partsOf(const Instruction& instruction) {
    const std::vector<Operand>& operands = instruction.operands;
    const auto part = [&](size_t index, Use use = Use::Added) {
      return index < operands.size() ? partOf(operands[index], use) : fixed(Origins::kNumber);
    };
    const std::string& opcode = instruction.opcode;
    if (opcode == "cvta" && instruction.space() != Space::Global)
      return {fixed(origins_.of(kOwnMemory))};
    if (opcode == "mov" && operands.back().kind == Kind::Vector &&
        !operands.back().elements.empty()) {
      // Arithmetic on 32 bits is not followed closely enough to rule out that this is an address.
      const Part upperHalf = partOf(operands.back().elements.back());
      return {upperHalf, fixed(upperHalf.isPlace && isWide(instruction) ? Origins::kHugeConstant
                                                                        : Origins::kZero)};
    }
    if (isOneOf(instruction, {"mov", "cvta", "shfl"})) return {part(1)};
    if (opcode == "selp") return {part(1, Use::Chosen), part(2, Use::Chosen)};
    if (opcode == "mad" && instruction.has("wide"))
      return {part(1, Use::Narrow), part(2, Use::Narrow), part(3)};
    std::vector<Part> parts;
    if (!isWide(instruction)) {
      for (size_t index = 1; index < operands.size(); ++index)
        parts.push_back(part(index, Use::Narrow));
      return parts;
    }
    if (opcode == "setp" && (instruction.has("eq") || instruction.has("ne")) &&
        operands.size() > 2 && operands[2].kind == Kind::Integer && operands[2].value == 0) {
      comparedWithZero_.push_back({{part(1)}});
    }
    if (opcode == "add") return {part(1), part(2)};
    if (opcode == "sub") return {part(1), part(2, Use::Mixed)};
    if (opcode == "mad") return {part(1, Use::Scaled), part(2, Use::Scaled), part(3)};
    const Operand& mask = operands.back();
    if (mask.kind == Kind::Integer && ((opcode == "and" && mask.value >> 32 == -1) ||
                                       (opcode == "or" && mask.value >> 32 == 0))) {
      return {part(1)};
    }
    const bool scales = isOneOf(instruction, {"mul", "shl", "shr", "div", "rem"});
    for (size_t index = 1; index < operands.size(); ++index)
      parts.push_back(
          part(index, scales || operands[index].isLiteral() ? Use::Scaled : Use::Mixed));
    return parts;
  }

  void assign(const Operand& result, Formula value) {
    if (const std::optional<Place> place = placeOf(result))
      assignments_.emplace_back(*place, std::move(value));
  }

  void assignAll(const Operand& results, Part part) {
    for (const Operand& result : results.elements) assign(result, {{part}});
  }

  void addResults(const Instruction& instruction) {
    const Operand& result = instruction.operands[0];
    if (result.kind == Kind::Address) return;
    const auto address = std::ranges::find(instruction.operands, Kind::Address, &Operand::kind);
    const size_t count = std::max<size_t>(result.elements.size(), 1);
    for (size_t lane = 0; lane < count; ++lane) {
      const Operand& one = result.elements.empty() ? result : result.elements[lane];
      if (address != instruction.operands.end()) {
        assign(one, {{fixed(originOfLoaded(instruction, *address, lane))}});
      } else {
        // Of the parts of a value, only the last is its upper half.
        const bool isLower = result.kind == Kind::Vector && lane + 1 < count;
        std::vector<Part> parts = partsOf(instruction);
        for (Part& part : parts) part.use = isLower ? Use::Narrow : part.use;
        const Factor factor =
            parts.size() > 1 && yieldsWide(instruction) ? factorOf(instruction) : Factor::Small;
        assign(one, {std::move(parts), factor});
      }
    }
  }

  const Module& module_;
  const Function& function_;
  uint32_t scope_ = 0;
  Origins origins_;
  std::map<Binding, Place> places_;
  std::map<Place, std::string> movedNames_;
  std::vector<std::pair<Place, Formula>> assignments_;
  std::vector<MemoryUse> uses_;
  std::vector<Formula> comparedWithZero_;
  /// Where it writes tensor maps.
  std::vector<Formula> builtMaps_;
  std::vector<const Function*> callees_;
  bool callsUnknown_ = false;
  bool setsTensorMap_ = false;
};

}  // namespace

// A function's parameters count as loaded, so one that is not inlined must not follow them.
Accesses accessesOfPtx(std::string_view ptx, std::string_view kernel) {
  const Module module = parse(ptx, "kernel.ptx");
  const Function* entry = module.findFunction(kernel);
  if (!entry || !entry->defined) return unknownAccesses();
  Accesses accesses;
  std::vector<const Function*> reached{entry};
  for (size_t index = 0; index < reached.size(); ++index) {
    Flow flow(module, *reached[index]);
    accesses.merge(flow.accesses());
    for (const Function* callee : flow.callees()) {
      if (std::ranges::count(reached, callee) == 0) reached.push_back(callee);
    }
  }
  return accesses;
}

}  // namespace twofold::ptx
