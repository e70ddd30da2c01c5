#include "screen/known_answers.h"

#include <array>
#include <cstring>
#include <numeric>
#include <span>
#include <vector>

#include "screen/steps.h"

namespace twofold::screen {
namespace {

constexpr size_t kWarpSize = 32;

using States = std::vector<uint64_t>;

States firstStates(const Task& task) {
  States states(task.items);
  for (uint32_t item = 0; item < task.items; ++item) states[item] = firstState(task.seed, item);
  return states;
}

uint64_t digestOf(const States& states) {
  uint32_t high = 0;
  uint32_t low = 0;
  for (const uint64_t state : states) {
    high += static_cast<uint32_t>(scramble(state) >> 32);
    low += static_cast<uint32_t>(scramble(state));
  }
  return joinWords(high, low);
}

template <uint64_t (*kStep)(uint64_t)>
uint64_t answerOfSteps(const Task& task) {
  States states = firstStates(task);
  for (uint32_t done = 0; done < task.steps; ++done) {
    for (uint64_t& state : states) state = kStep(state);
  }
  return digestOf(states);
}

// The PTX manual's fragments for mma.m16n8k32. Four neighbouring lanes share a row of A and of the
// product, the row eight below it, and a column of B.
void multiplyInWarp(std::span<uint64_t> lanes) {
  using Line = std::array<int8_t, 32>;
  std::array<Line, 16> rows{};
  std::array<Line, 8> columns{};
  for (size_t lane = 0; lane < kWarpSize; ++lane) {
    const auto place = [&](uint32_t operand, Line& line, size_t start) {
      const uint32_t word = operandWord(lanes[lane], operand);
      std::memcpy(&line[start + lane % 4 * 4], &word, sizeof word);
    };
    place(0, rows[lane / 4], 0);
    place(1, rows[lane / 4 + 8], 0);
    place(2, rows[lane / 4], 16);
    place(3, rows[lane / 4 + 8], 16);
    place(4, columns[lane / 4], 0);
    place(5, columns[lane / 4], 16);
  }
  for (size_t lane = 0; lane < kWarpSize; ++lane) {
    std::array<uint32_t, 4> sums{};
    for (uint32_t index = 0; index < sums.size(); ++index) {
      const Line& row = rows[lane / 4 + (index < 2 ? 0 : 8)];
      const Line& column = columns[lane % 4 * 2 + index % 2];
      const int32_t addend = static_cast<int32_t>(operandWord(lanes[lane], 6 + index)) >> 2;
      sums[index] =
          static_cast<uint32_t>(std::inner_product(row.begin(), row.end(), column.begin(), addend));
    }
    lanes[lane] = absorb(lanes[lane], joinWords(sums[0], sums[1]));
    lanes[lane] = absorb(lanes[lane], joinWords(sums[2], sums[3]));
  }
}

}  // namespace

uint64_t integerAnswer(const Task& task) { return answerOfSteps<integerStep>(task); }
uint64_t divisionAnswer(const Task& task) { return answerOfSteps<divisionStep>(task); }
uint64_t floatAnswer(const Task& task) { return answerOfSteps<floatStep>(task); }
uint64_t doubleAnswer(const Task& task) { return answerOfSteps<doubleStep>(task); }

uint64_t sharedMemoryAnswer(const Task& task) {
  States states = firstStates(task);
  std::vector<uint32_t> words(kSharedWords);
  for (uint32_t pass = 0; pass * kSharedWords < task.steps * task.items; ++pass) {
    for (uint32_t row = 0; row < kSharedWords; row += task.items) {
      for (uint32_t item = 0; item < task.items; ++item) {
        states[item] = absorb(states[item], row);
        words[row + item] = static_cast<uint32_t>(states[item] >> 32);
      }
    }
    for (uint32_t row = 0; row < kSharedWords; row += task.items) {
      for (uint32_t item = 0; item < task.items; ++item)
        states[item] = absorb(states[item], words[partnerWord(task.seed, pass, row + item)]);
    }
  }
  return digestOf(states);
}

uint64_t deviceMemoryAnswer(const Task& task) { return digestOf(firstStates(task)); }

uint64_t tensorIntegerAnswer(const Task& task) {
  States states = firstStates(task);
  for (size_t first = 0; first < states.size(); first += kWarpSize) {
    for (uint32_t done = 0; done < task.steps; ++done)
      multiplyInWarp(std::span(states).subspan(first, kWarpSize));
  }
  return digestOf(states);
}

}  // namespace twofold::screen
