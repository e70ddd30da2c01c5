#include "failing_calls/failing_calls.h"

#include <atomic>

namespace {

std::atomic<uint64_t> counted = 0;
std::atomic<uint64_t> failing = 0;
std::atomic<bool> isLasting = false;

}  // namespace

void failDriverCall(uint64_t number, bool lasting) {
  counted = 0;
  isLasting = lasting;
  failing = number;
}

uint64_t driverCallsCounted() { return counted; }

failing_calls::Failure failing_calls::countCall() {
  const uint64_t number = ++counted;
  if (failing == 0 || number < failing) return Failure::None;
  if (isLasting) return Failure::Lasting;
  return number == failing ? Failure::Passing : Failure::None;
}
