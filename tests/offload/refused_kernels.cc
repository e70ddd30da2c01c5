// Does not compile: kernel_test.cpp expects one error for each launch but the last, at these lines.
#include <twofold/offload/parallel_for.h>

using namespace twofold::offload;

struct Shape {
  virtual int sides() const = 0;
};
int elsewhere(int);
int counter;

int checked(int value) {
  if (value < 0) throw value;
  return value;
}

int outer(int value) { return checked(value) + 1; }

int depth(int value) { return value == 0 ? 0 : depth(value / 2) + 1; }

int onlyOnTheCpu(int value) {
  if (!TWOFOLD_ON_GPU) return outer(elsewhere(depth(value))) + counter;
  return 0;
}

using Function = int(int);

void launchAll(Queue& queue, int* out, const Shape* shape, Function* function, Function** table) {
  const std::array<int, 4> four{};

  parallel_for(queue, 1, [=](int item) { *out = outer(item); });
  parallel_for(queue, 1, [=](int item) { *out = four.at(item); });
  parallel_for(queue, 1, [=](int) { *out = shape->sides(); });
  parallel_for(queue, 1, [=](int item) { *out = function(item); });
  parallel_for(queue, 1, [=](int) { *table = outer; });
  parallel_for(queue, 1, [=](int item) { *out = elsewhere(item); });
  parallel_for(queue, 1, [=](int item) { *out = *new int(item); });
  parallel_for(queue, 1, [=](int item) { *out = depth(item); });
  parallel_for(queue, 1, [=](int) { *out = counter; });
  parallel_for(queue, 1, [=](int item) { *out = static_cast<int>(item / 3.0L); });
  parallel_for(queue, 1, [=](int) { asm volatile("nop"); });
  parallel_for(queue, Range(1).inGroupsOf(1), [=](auto item) { *out = groupMemory<int[16384]>(item)[0]; });

  parallel_for(queue, 1, [=](int item) { *out = onlyOnTheCpu(item); });
}
