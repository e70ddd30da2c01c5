#include "cuda/fake_driver/interpreter/thread.h"

#include <atomic>
#include <cstring>

#include "support/text.h"

namespace fake {
namespace {

using ptx::Space;
using twofold::formatted;

constexpr uint64_t kStepsPerTurn = 10'000;
constexpr uint64_t kFrameAlignment = 256;
constexpr uint64_t kMaxLocalBytes = 512 << 10;

uint64_t badSm() {
  static const uint64_t kSm =
      twofold::parseUnsigned(twofold::environmentValue("FAKE_CUDA_BAD_SM").value_or(""))
          .value_or(UINT64_MAX);
  return kSm;
}

char* within(std::string_view space, uint64_t first, uint64_t offset, uint64_t bytes) {
  const bool inside = offset >= first && offset <= space.size() && bytes <= space.size() - offset;
  return inside ? const_cast<char*>(space.data()) + offset : nullptr;
}

char* inGlobal(Block& block, uint64_t address, uint64_t bytes, Access access) {
  const Region*& region = block.lastRegion;
  if (region == nullptr || !region->holds(address, bytes))
    region = block.launch.memory.find(address);
  if (region == nullptr || !region->holds(address, bytes)) return nullptr;
  const uint32_t devices = access == Access::Write ? region->writers : region->readers;
  return (devices >> block.launch.device & 1) != 0 ? bytesOnDevice(address) : nullptr;
}

}  // namespace

Dimensions Thread::id() const { return coordinatesOf(index, block->launch.block); }

void Thread::fail(CUresult result, const std::string& problem) const {
  const ptx::Instruction* at = step().instruction;
  const Dimensions own = id();
  throw Failure{
      result, formatted("kernel {}, block ({},{},{}), thread ({},{},{}), {} on PTX line {}: {}",
                        block->launch.kernel.name, block->id[0], block->id[1], block->id[2], own[0],
                        own[1], own[2], at != nullptr ? at->mnemonic() : "the end",
                        at != nullptr ? at->position.line : 0, problem)};
}

char* Thread::memoryAt(Space space, uint64_t address, uint64_t bytes, Access access) {
  uint64_t offset = address;
  if (space == Space::Generic) {
    const uint64_t window = address - address % kWindowBytes;
    space = window == kSharedWindow      ? Space::Shared
            : window == kLocalWindow     ? Space::Local
            : window == kParameterWindow ? Space::Parameter
                                         : Space::Global;
    offset %= kWindowBytes;
  }
  const bool reads = access == Access::Read;
  char* found = nullptr;
  if (space == Space::Global) {
    found = inGlobal(*block, address, bytes, access);
  } else if (space == Space::Shared) {
    found = within(block->shared, kReservedSharedBytes, offset, bytes);
  } else if (space == Space::Constant) {
    const Extent& bank = block->launch.kernel.program->constants();
    if (reads) found = within({bytesAt(bank.start), bank.bytes}, 0, offset, bytes);
  } else if (space == Space::Parameter && offset >= kArgumentsStart) {
    if (reads) found = within(block->launch.arguments, 0, offset - kArgumentsStart, bytes);
  } else {
    found = within(local, kFrameAlignment, offset, bytes);
  }
  if (found == nullptr) {
    fail(CUDA_ERROR_ILLEGAL_ADDRESS,
         formatted("illegal {} of {} bytes at {:#x}", reads ? "read" : "write", bytes, address));
  }
  return found;
}

void Thread::accessMemory(const Step& step, uint64_t* slots) {
  const uint64_t address = (slots[step.in[0]] + step.offset) & step.addressMask;
  const size_t size = step.type.bits / 8;
  const size_t lanes = step.action == Action::Store ? step.in.size() - 1 : step.out.size();
  if (address % (size * lanes) != 0) {
    fail(CUDA_ERROR_MISALIGNED_ADDRESS, formatted("misaligned address {:#x}", address));
  }
  char* bytes = memoryAt(step.space, address, size * lanes,
                         step.action == Action::Load ? Access::Read : Access::Write);
  if (step.action == Action::Store && size * lanes == 16 && block->sm == badSm()) return;
  // Such words are how a running kernel and the host signal each other.
  if (step.isVolatile && size == sizeof(uint32_t) && lanes == 1) {
    const std::atomic_ref word(*reinterpret_cast<uint32_t*>(bytes));
    if (step.action == Action::Store) return word.store(static_cast<uint32_t>(slots[step.in[1]]));
    slots[step.out[0]] = extended(word.load(), step.type);
    return;
  }
  for (size_t lane = 0; lane < lanes; ++lane, bytes += size) {
    if (step.action == Action::Store) {
      std::memcpy(bytes, &slots[step.in[lane + 1]], size);
      continue;
    }
    uint64_t value = 0;
    std::memcpy(&value, bytes, size);
    if (step.action == Action::Atomic) {
      const uint64_t updated = step.operation(value, slots[step.in[1]], slots[step.in[2]], 0);
      std::memcpy(bytes, &updated, size);
    }
    slots[step.out[lane]] = extended(value, step.type);
  }
}

void Thread::start() {
  state = State::Ready;
  frames.clear();
  local.assign(kFrameAlignment, '\0');
  enter(*block->launch.kernel.routines.at(block->launch.kernel.entry));
}

void Thread::enter(const Routine& routine) {
  // A frame is never empty, so that endless recursion overflows.
  const uint64_t start = alignedUp(local.size() + (frames.empty() ? 0 : 1), kFrameAlignment);
  if (!frames.empty() && start + routine.frameBytes > kMaxLocalBytes) {
    fail(CUDA_ERROR_HARDWARE_STACK_ERROR, "the stack overflows");
  }
  frames.push_back({&routine, routine.initialSlots, start, local.size()});
  local.resize(start + routine.frameBytes);
  fillWithNoise(local.data() + start, routine.frameBytes);
}

void Thread::call(const Step& step) {
  const auto& routines = block->launch.kernel.routines;
  const auto found = routines.find(input(0));
  if (found == routines.end()) fail(CUDA_ERROR_INVALID_PC, "there is no function at that address");
  const Routine& callee = *found->second;
  if (step.in.size() - 1 != callee.parameters.size() || step.out.size() > callee.results.size()) {
    fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "the call does not fit " + callee.syntax->name);
  }
  std::vector<uint64_t> places;
  for (size_t number = 1; number < step.in.size(); ++number) places.push_back(input(number));
  if (!callee.syntax->defined) {
    const uint64_t result = callBuiltin(*this, callee.syntax->name, places);
    if (step.out.empty()) return;
    const uint64_t bytes = std::min(callee.results[0].bytes, sizeof result);
    std::memcpy(memoryAt(Space::Local, frames.back().slots[step.out[0]], bytes, Access::Write),
                &result, bytes);
    return;
  }
  std::vector<std::string> arguments;
  arguments.reserve(places.size());
  for (const Extent& parameter : callee.parameters) {
    arguments.emplace_back(
        memoryAt(Space::Local, places[arguments.size()], parameter.bytes, Access::Read),
        parameter.bytes);
  }
  enter(callee);
  for (size_t number = 0; number < arguments.size(); ++number) {
    arguments[number].copy(&local[frames.back().localStart + callee.parameters[number].start],
                           arguments[number].size());
  }
}

void Thread::leave() {
  if (frames.size() == 1) {
    state = State::Exited;
    return;
  }
  const std::vector<Extent>& results = frames.back().routine->results;
  const uint64_t start = frames.back().localStart;
  const uint64_t callersEnd = frames.back().callersEnd;
  frames.pop_back();
  for (size_t number = 0; number < step().out.size(); ++number) {
    const Extent& result = results[number];
    std::memmove(memoryAt(Space::Local, frames.back().slots[step().out[number]], result.bytes,
                          Access::Write),
                 &local[start + result.start], result.bytes);
  }
  local.resize(callersEnd);
}

uint64_t Thread::allocate(uint64_t bytes) {
  const uint64_t start = alignedUp(local.size(), kFrameAlignment);
  if (start + bytes > kMaxLocalBytes) fail(CUDA_ERROR_HARDWARE_STACK_ERROR, "the stack overflows");
  local.resize(start + bytes);
  fillWithNoise(local.data() + start, bytes);
  return start;
}

void Thread::run() {
  for (uint64_t taken = 0; state == State::Ready && taken < kStepsPerTurn; ++taken) {
    Frame& frame = frames.back();
    const Step& step = frame.routine->steps[frame.next++];
    uint64_t* slots = frame.slots.data();
    const Slot* in = step.in.data();
    if ((*block->stepsLeft)-- == 0) fail(CUDA_ERROR_LAUNCH_TIMEOUT, "the step limit is reached");
    switch (step.action) {
      case Action::Compute:
        slots[step.out[0]] = step.operation(slots[in[0]], slots[in[1]], slots[in[2]], slots[in[3]]);
        break;
      case Action::Ask: slots[step.out[0]] = step.query(*this); break;
      case Action::Load:
      case Action::Store:
      case Action::Atomic: accessMemory(step, slots); break;
      case Action::JumpIf:
      case Action::JumpUnless:
        if (((slots[in[0]] & 1) != 0) == (step.action == Action::JumpIf)) frame.next = step.offset;
        break;
      case Action::Call: call(step); break;
      case Action::Return: leave(); break;
      case Action::Allocate: slots[step.out[0]] = allocate(slots[in[0]]); break;
      case Action::CutStack: local.resize(slots[in[0]]); break;
      case Action::Exit: state = State::Exited; break;
      case Action::Arrive: ++block->arrived[slots[in[0]] % kBarriers]; break;
      case Action::Barrier:
      case Action::Warp:
      case Action::ActiveMask: state = State::Waiting; break;
      case Action::Sleep: state = State::Asleep; break;
      case Action::Trap: fail(CUDA_ERROR_LAUNCH_FAILED, "the kernel traps");
      case Action::Unsupported:
        fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "the interpreter does not know this instruction");
    }
  }
}

}  // namespace fake
