// Runs each thread of a block until it waits, and then lets those go on whose partners have come.
#include <algorithm>
#include <bit>
#include <list>
#include <random>
#include <span>

#include "cuda/fake_driver/interpreter/thread.h"

namespace fake {
namespace {

using State = Thread::State;
using Threads = std::span<Thread>;

bool waitsAt(const Thread& thread, Action action) {
  return thread.state == State::Waiting && thread.step().action == action;
}

uint32_t lanesWhere(Threads warp, const auto& condition) {
  uint32_t lanes = 0;
  for (size_t lane = 0; lane < warp.size(); ++lane) lanes |= condition(warp[lane]) ? 1U << lane : 0;
  return lanes;
}

uint32_t liveLanes(Threads warp) {
  return lanesWhere(warp, [](const Thread& thread) { return thread.state != State::Exited; });
}

void forEachLane(uint32_t lanes, const auto& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(static_cast<uint32_t>(std::countr_zero(lanes)));
}

void exchange(Threads warp, uint32_t members) {
  // What an absent lane holds is undefined.
  std::array<uint64_t, kWarpSize> values;
  fillWithNoise(values.data(), sizeof values);
  forEachLane(members, [&](uint32_t lane) { values[lane] = warp[lane].input(0); });
  forEachLane(members, [&](uint32_t lane) {
    Thread& thread = warp[lane];
    const auto [value, flag] =
        thread.step().collective({lane, members, values, thread.input(1), thread.input(2)});
    thread.output(0, value);
    thread.output(1, flag ? 1 : 0);
    thread.state = State::Ready;
  });
}

void releaseWarp(Threads warp) {
  const uint32_t running =
      lanesWhere(warp, [](const Thread& thread) { return thread.state == State::Ready; });
  for (Thread& thread : warp) {
    if (waitsAt(thread, Action::ActiveMask)) {
      // The end of a turn must not part lanes that take the same path.
      if (running != 0) continue;
      const uint32_t together = lanesWhere(warp, [&](const Thread& other) {
        return other.state == State::Waiting && &other.step() == &thread.step();
      });
      forEachLane(together, [&](uint32_t lane) {
        warp[lane].output(0, together);
        warp[lane].state = State::Ready;
      });
    } else if (waitsAt(thread, Action::Warp)) {
      const auto mask = static_cast<uint32_t>(thread.input(3));
      if ((mask >> thread.index % kWarpSize & 1) == 0) {
        thread.fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "the thread is not in its own member mask");
      }
      const uint32_t present = lanesWhere(warp, [&](const Thread& other) {
        return waitsAt(other, Action::Warp) && static_cast<uint32_t>(other.input(3)) == mask &&
               other.step().instruction->opcode == thread.step().instruction->opcode;
      });
      if (present == (mask & liveLanes(warp))) exchange(warp, present);
    }
  }
}

bool isAligned(const Step& barrier) {
  return barrier.instruction->opcode == "bar" || barrier.instruction->has("aligned");
}

/// PTX leaves these cases undefined, and a device may well hang.
void checkPartners(const Thread& earlier, const Thread& thread) {
  if (static_cast<bool>(earlier.step().operation) != static_cast<bool>(thread.step().operation)) {
    thread.fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "only some threads reduce at this barrier");
  }
  if (earlier.index / kWarpSize == thread.index / kWarpSize && &earlier.step() != &thread.step() &&
      (isAligned(earlier.step()) || isAligned(thread.step()))) {
    thread.fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "the warp is divided at an aligned barrier");
  }
}

/// A barrier counts whole warps, and a warp has come once all its live threads have.
void releaseBarrier(const std::vector<Threads>& warps, uint64_t number, uint32_t& arrived) {
  std::vector<Thread*> waiting;
  uint32_t present = arrived;
  uint32_t live = 0;
  for (const Threads warp : warps) {
    const uint32_t lanes = lanesWhere(warp, [&](const Thread& thread) {
      return waitsAt(thread, Action::Barrier) && thread.input(0) % kBarriers == number;
    });
    if (liveLanes(warp) != 0) live += kWarpSize;
    if (lanes == 0 || lanes != liveLanes(warp)) continue;
    present += kWarpSize;
    forEachLane(lanes, [&](uint32_t lane) { waiting.push_back(&warp[lane]); });
  }
  if (waiting.empty()) return;
  const auto expected = static_cast<uint32_t>(waiting[0]->input(1));
  if (present < (expected != 0 ? expected : live)) return;

  uint64_t votes = 0;
  for (size_t index = 0; index < waiting.size(); ++index) {
    if (index > 0) checkPartners(*waiting[index - 1], *waiting[index]);
    votes += waiting[index]->input(2) & 1;
  }
  for (Thread* thread : waiting) {
    const Operation& reduce = thread->step().operation;
    if (reduce) thread->output(0, reduce(votes, waiting.size(), 0, 0));
    thread->state = State::Ready;
  }
  arrived = 0;
}

/// The room for one resident block.
struct Seat {
  Seat(const Launch& launch, uint64_t& stepsLeft)
      : block{launch, &stepsLeft}, threads(volume(launch.block)) {
    const uint64_t staticEnd = kReservedSharedBytes + launch.kernel.sharedBytes;
    block.shared.resize(launch.dynamicSharedBytes == 0
                            ? staticEnd
                            : alignedUp(staticEnd, kDynamicSharedAlignment) +
                                  launch.dynamicSharedBytes);
    for (uint32_t index = 0; index < threads.size(); ++index) {
      threads[index].block = &block;
      threads[index].index = index;
      if (index % kWarpSize != 0) continue;
      warps.emplace_back(&threads[index], std::min<size_t>(kWarpSize, threads.size() - index));
    }
  }

  void start() {
    fillWithNoise(block.shared.data(), block.shared.size());
    block.arrived = {};
    for (Thread& thread : threads) thread.start();
  }

  bool has(State state) const { return std::ranges::count(threads, state, &Thread::state) != 0; }

  /// Until it ends, or can only go on once a thread wakes. Says whether it ended.
  bool run() {
    for (Thread& thread : threads) {
      if (thread.state == State::Asleep) thread.state = State::Ready;
    }
    while (has(State::Ready)) {
      uint32_t barriers = 0;
      for (Thread& thread : threads) {
        thread.run();
        if (waitsAt(thread, Action::Barrier)) barriers |= 1U << thread.input(0) % kBarriers;
      }
      for (const Threads warp : warps) releaseWarp(warp);
      forEachLane(barriers,
                  [&](uint32_t number) { releaseBarrier(warps, number, block.arrived[number]); });
    }
    if (has(State::Asleep)) return false;
    const auto stuck = std::ranges::find(threads, State::Waiting, &Thread::state);
    if (stuck != threads.end()) {
      stuck->fail(CUDA_ERROR_LAUNCH_TIMEOUT, "deadlock: the threads that it waits for never come");
    }
    return true;
  }

  Block block;
  std::vector<Thread> threads;
  std::vector<Threads> warps;
};

/// The blocks of a cluster share a GPC.
uint32_t smOf(const Launch& launch, const std::vector<uint32_t>& sms, uint64_t cluster,
              uint64_t rank) {
  const uint64_t size = volume(launch.cluster);
  if (size == 1) return sms[(cluster + launch.skippedSms) % sms.size()];
  const uint64_t gpcSize = std::min<uint64_t>(kSmsPerGpc, sms.size());
  const uint64_t gpcs = sms.size() / gpcSize;
  return sms[cluster % gpcs * gpcSize + (cluster / gpcs * size + rank) % gpcSize];
}

}  // namespace

void interpret(const Launch& launch) {
  uint64_t stepsLeft = settingOr("FAKE_CUDA_STEP_LIMIT", 2'000'000'000);
  const uint64_t mostResident = std::max<uint64_t>(settingOr("FAKE_CUDA_RESIDENT_BLOCKS", kSms), 1);
  std::list<Seat> vacant;
  std::list<Seat> asleep;
  const auto runFirstOf = [&](std::list<Seat>& seats) {
    std::list<Seat>& next = seats.front().run() ? vacant : asleep;
    if (const uint32_t sm = 1U << seats.front().block.sm; launch.occupiedSms != nullptr)
      *launch.occupiedSms = &next == &asleep ? *launch.occupiedSms | sm : *launch.occupiedSms & ~sm;
    next.splice(next.end(), seats, seats.begin());
    if (&next == &asleep && launch.onSleep) launch.onSleep();
  };
  std::vector<uint32_t> sms;
  forEachLane(launch.smMask, [&](uint32_t sm) { sms.push_back(sm); });

  Dimensions clusters;
  for (size_t axis = 0; axis < 3; ++axis) clusters[axis] = launch.grid[axis] / launch.cluster[axis];
  static std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): a failure must recur
  const uint64_t first = settingOr("FAKE_CUDA_SHUFFLE", 0) != 0 ? random() : 0;
  for (uint64_t turn = 0; turn < volume(clusters); ++turn) {
    const uint64_t cluster = (first + turn) % volume(clusters);
    for (uint64_t rank = 0; rank < volume(launch.cluster); ++rank) {
      while (asleep.size() == mostResident) runFirstOf(asleep);
      Seat& seat = vacant.empty() ? vacant.emplace_back(launch, stepsLeft) : vacant.front();
      for (size_t axis = 0; axis < 3; ++axis) {
        seat.block.id[axis] = coordinatesOf(cluster, clusters)[axis] * launch.cluster[axis] +
                              coordinatesOf(rank, launch.cluster)[axis];
      }
      seat.block.sm = smOf(launch, sms, cluster, rank);
      seat.start();
      runFirstOf(vacant);
    }
  }
  while (!asleep.empty()) runFirstOf(asleep);
}

}  // namespace fake
