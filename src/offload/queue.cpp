// Agents, queues and futures: what is the same on the CPU and on the GPU.
#include <cstring>

#include <sched.h>
#include <twofold/offload/memory.h>

#include "offload/gpu.h"
#include "support/symbols.h"
#include "support/text.h"

namespace twofold::offload {
namespace detail {

std::vector<uint32_t> usableProcessors() {
  cpu_set_t usable;
  CPU_ZERO(&usable);
  sched_getaffinity(0, sizeof usable, &usable);
  std::vector<uint32_t> processors;
  for (uint32_t processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &usable)) processors.push_back(processor);
  }
  return processors;
}

std::string symbolOf(const KernelName& name) {
  std::string word(name.text);
  if (name.line != 0) word = formatted("{}_{}", word.substr(word.rfind('/') + 1), name.line);
  const auto isDigit = [](char letter) { return letter >= '0' && letter <= '9'; };
  for (char& letter : word) {
    if (!isDigit(letter) && ((letter | ' ') < 'a' || (letter | ' ') > 'z')) letter = '_';
  }
  if (word.empty() || isDigit(word.front())) word.insert(0, "_");
  return formatted("_Z{}{}v", word.size(), word);
}

uint64_t pointerAt(const Launch& launch, size_t offset) {
  uint64_t address = 0;
  std::memcpy(&address, &launch.parameters[offset], sizeof address);
  return address;
}

void refusePointer(const Launch& launch, size_t offset, const std::string& why) {
  throw UsageError(
      formatted("kernel {} captures a pointer ({:#x}, at byte {} of its captures) to {}",
                readableName(symbolOf(launch.name)), pointerAt(launch, offset), offset, why));
}

}  // namespace detail

namespace {

using detail::theGpu;

/// Empty if it is within the limits that all agents have.
std::string flawOf(const detail::Launch& launch) {
  constexpr int64_t kMaxGroupDepth = 64;
  constexpr int64_t kMaxItems = int64_t{1} << 60;
  constexpr size_t kMaxLaunchBytes = size_t{1} << 20;
  if (launch.code->format != detail::kFormat)
    return "was built with another version of Twofold's plugin";
  int64_t items = 1;
  int64_t groupItems = 1;
  for (size_t axis = 0; axis < 3; ++axis) {
    const int64_t extent = launch.range.at(axis);
    if (extent < 0 || extent > kMaxExtent)
      return formatted("has {} items in {}, and may have 0 to {}", extent, "xyz"[axis], kMaxExtent);
    if (__builtin_mul_overflow(items, extent, &items) || items > kMaxItems)
      return "has more than 2^60 items";
    if (launch.groupSize)
      groupItems *= std::clamp<int64_t>(launch.groupSize->at(axis), 0, kMaxGroupSize + 1);
  }
  if (groupItems == 0 || groupItems > kMaxGroupSize ||
      (launch.groupSize && launch.groupSize->back() > kMaxGroupDepth)) {
    const auto [x, y, z] = *launch.groupSize;
    return formatted("has groups of {} x {} x {}; they may have 1 to {} items, at most {} in z", x,
                     y, z, kMaxGroupSize, kMaxGroupDepth);
  }
  if (launch.launchBytes <= kMaxLaunchBytes) return "";
  return formatted("asks for {} bytes of group memory, and may have {} at most", launch.launchBytes,
                   kMaxLaunchBytes);
}

void await(detail::Followers& followers, const std::function<void()>& wait) {
  try {
    wait();
  } catch (...) {
    followers.wereTold = true;
    throw;
  }
}

}  // namespace

std::optional<Agent> Agent::gpu() { return theGpu() ? std::optional(Agent(true)) : std::nullopt; }

std::vector<Agent> Agent::all() {
  std::vector agents{cpu()};
  if (const auto agent = gpu()) agents.push_back(*agent);
  return agents;
}

std::string Agent::name() const { return isGpu_ ? theGpu()->info().name : "CPU (oneTBB)"; }

size_t Agent::units() const {
  return isGpu_ ? theGpu()->info().units : detail::usableProcessors().size();
}

void Future::wait() const {
  if (completion_) await(*completion_->followers, [&] { completion_->wait(); });
}

bool Future::ready() const { return !completion_ || completion_->ready(); }

Future Future::then(std::function<void()> function) const {
  const auto followers =
      completion_ ? completion_->followers : std::make_shared<detail::Followers>();
  if (!completion_) followers->thread.close();
  return Future(std::make_shared<detail::HostCompletion>(
      followers, followers->thread.post([before = completion_, function = std::move(function)] {
        if (before) before->wait();
        function();
      })));
}

Queue::Queue(Agent agent, Scheme scheme) : Queue(agent, Options{.scheme = scheme}) {}

Queue::Queue(Agent agent, const Options& options) : agent_(agent), scheme_(options.scheme) {
  if (options.guardAll) throw UsageError("a queue cannot take Options::guardAll");
  state_ = agent.isGpu() ? theGpu()->createQueue(options) : detail::createCpuQueue(options);
}

Queue::~Queue() {
  if (!state_) return;
  state_->followers->thread.close();
  try {
    state_->finish();
  } catch (const std::exception& error) {
    if (!state_->followers->wereTold) printMessage(error.what());
  } catch (...) {
    if (!state_->followers->wereTold) printMessage("work on a queue failed");
  }
}

Future Queue::submit(const detail::Launch& launch) {
  if (const std::string flaw = flawOf(launch); !flaw.empty())
    throw UsageError(formatted("kernel {} {}", readableName(detail::symbolOf(launch.name)), flaw));
  return Future(state_->launch(launch));
}

void Queue::after(const Future& future) {
  if (future.completion_) state_->after(future.completion_);
}

Future Queue::copy(void* to, const void* from, size_t bytes, Rows rows) {
  if (bytes == 0 || rows.count == 0) return Future(state_->mark());
  const auto checked = [&](const void* start, size_t stride) {
    if (rows.count > 1 && (stride < bytes || stride > INT32_MAX || rows.count > INT32_MAX)) {
      throw UsageError(formatted("a copy cannot have {} rows of {} bytes with a stride of {}",
                                 rows.count, bytes, stride));
    }
    const size_t span = detail::spanOf(bytes, rows.count, stride);
    const auto place = detail::placeOf(start, span);
    if (const std::string why = place ? place->whyOutOfReach(agent_) : ""; !why.empty())
      throw UsageError("a copy cannot use " + why);
    return ByteRange{reinterpret_cast<uint64_t>(start), span};
  };
  if (checked(to, rows.toStride).overlaps(checked(from, rows.fromStride)))
    throw UsageError("the two sides of a copy overlap");
  return Future(state_->copy(to, from, bytes, rows));
}

void Queue::handOver(CoarseMemory& memory, bool toDevice, Contents contents) {
  detail::Pool& pool = *memory.pool_;
  if (pool.ownership().agent != agent_) {
    throw UsageError(formatted("the memory is for {}, and the queue for {}",
                               pool.ownership().agent.name(), agent_.name()));
  }
  if (memory.isOnDevice() == toDevice) return;
  finish();
  pool.handOver(toDevice, contents,
                [&](auto blocks) { state_->handOver(blocks, toDevice, contents); });
}

void Queue::finish() {
  await(*state_->followers, [&] { state_->finish(); });
}

RunRecord Queue::record() const { return state_->record(); }

}  // namespace twofold::offload
