#pragma once

#include "cuda/fake_driver/interpreter/code.h"

namespace fake {

inline constexpr uint32_t kBarriers = 16;

struct Block {
  const Launch& launch;
  /// Of the whole launch.
  uint64_t* stepsLeft;
  Dimensions id{};
  uint32_t sm = 0;
  std::string shared;
  /// The threads that have passed each barrier without waiting.
  std::array<uint32_t, kBarriers> arrived{};
  const Region* lastRegion = nullptr;
};

struct Frame {
  const Routine* routine;
  std::vector<uint64_t> slots;
  uint64_t localStart;
  uint64_t callersEnd;
  size_t next = 0;
};

enum class Access : uint8_t { Read, Write };

struct Thread {
  enum class State : uint8_t { Ready, Waiting, Asleep, Exited };

  void start();
  /// Runs until it waits, exits, or has had its turn.
  void run();

  /// The step that it is taking or waits at.
  const Step& step() const { return frames.back().routine->steps[frames.back().next - 1]; }
  uint64_t input(size_t number) const { return frames.back().slots[step().in[number]]; }
  void output(size_t number, uint64_t value) { frames.back().slots[step().out[number]] = value; }
  Dimensions id() const;

  char* memoryAt(ptx::Space space, uint64_t address, uint64_t bytes, Access access);
  /// Says which thread failed, and where.
  [[noreturn]] void fail(CUresult result, const std::string& problem) const;

  Block* block;
  uint32_t index;
  State state = State::Ready;
  std::vector<Frame> frames;
  std::string local;

 private:
  void enter(const Routine& routine);
  void call(const Step& step);
  void leave();
  uint64_t allocate(uint64_t bytes);
  void accessMemory(const Step& step, uint64_t* slots);
};

/// Runs a function that the driver supplies, given the local addresses of its parameters.
uint64_t callBuiltin(Thread& thread, const std::string& name, const std::vector<uint64_t>& places);

inline Dimensions coordinatesOf(uint64_t index, const Dimensions& size) {
  return {static_cast<uint32_t>(index % size[0]), static_cast<uint32_t>(index / size[0] % size[1]),
          static_cast<uint32_t>(index / size[0] / size[1])};
}

}  // namespace fake
