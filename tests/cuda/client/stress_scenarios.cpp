// Many threads, and long runs. The first argument is the number of rounds.
#include <atomic>
#include <latch>
#include <random>

#include "abuse/footprint.h"
#include "cuda/client/client.h"

namespace client {
namespace {

constexpr uint32_t kThreads = 12;

// One block, which the fake driver interprets quickly.
void advanceOneBlock(CUfunction kernel, Tracked& data, CUstream stream) {
  launch(kernel, {stream, 1}, data.address);
  for (uint32_t index = 0; index < kBlock; ++index)
    data.expected[index] = data.expected[index] * 3 + index;
}

void launchFromFreshModule(Tracked& data, CUstream stream) {
  static const std::string kImage = contentsOf(builtPath("advance.zstd.fatbin"));
  CUmodule module = loadModule(kImage.c_str());
  advanceOneBlock(functionIn(module, "advance"), data, stream);
  ok(cu.StreamSynchronize(stream));
  ok(cu.ModuleUnload(module));
}

// One thread of the crowd. It shares a context, a module, an input, a pool and perhaps a stream
// with others.
class Member {
 public:
  Member(const Client& client, CUmodule module, CUdeviceptr pool, CUstream stream, uint32_t number)
      : client_(&client),
        module_(module),
        random_(number),
        stream_(stream),
        data_(number % 2 == 0 ? track(pattern(number, kBlock))
                              : trackAt(pool + number * kBytes, pattern(number, kBlock))) {}

  void step(const Tracked& input) {
    switch (random_() % 16) {
      case 0: return check();
      case 1: return fill();
      case 2: return add(input);
      case 3: return addFreshBuffer();
      case 4: return awaitHostFunction();
      case 5: return useOwnStream();
      case 6: return drawTickets();
      case 7: return poll();
      case 8: ++protectable; return launchFromFreshModule(data_, stream_);
      default: advance(stream_);
    }
  }

  void check() const {
    ok(cu.StreamSynchronize(stream_));
    verify(data_);
  }

  size_t protectable = 0;

 private:
  void advance(CUstream stream) {
    advanceOneBlock(client_->advanceKernel, data_, stream);
    ++protectable;
  }

  void fill() {
    const uint16_t half = random_();
    ok(cu.MemsetD16Async(data_.address, half, 2, stream_));
    data_.expected[0] = half * 0x10001U;
  }

  void add(const Tracked& input) {
    launch(functionIn(module_, "add"), {stream_, 1}, input.address, data_.address, data_.address);
    ++protectable;
    for (uint32_t item = 0; item < kBlock; ++item) data_.expected[item] += input.expected[item];
  }

  void addFreshBuffer() {
    const Tracked input = track(pattern(random_(), kBlock));
    add(input);
    ok(cu.MemFree(input.address));
  }

  void awaitHostFunction() {
    std::atomic<bool> called = false;
    advance(stream_);
    const auto note = [](void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; };
    ok(cu.LaunchHostFunc(stream_, note, &called));
    while (!called) usleep(100);
  }

  void useOwnStream() {
    CUstream own = createStream();
    ok(cu.StreamWaitEvent(own, record(stream_), 0));
    advance(own);
    ok(cu.StreamWaitEvent(stream_, record(own), 0));
    ok(cu.StreamDestroy(own));
  }

  void drawTickets() {
    const Tracked counter = track({0});
    launch(functionIn(module_, "drawTickets"), {stream_, 1}, counter.address, data_.address);
    ok(cu.MemFree(counter.address));
    for (uint32_t& word : data_.expected) ++word;
  }

  void poll() {
    advance(stream_);
    CUevent done = record(stream_);
    while (cu.EventQuery(done) == CUDA_ERROR_NOT_READY) usleep(100);
  }

  const Client* client_;
  CUmodule module_;
  std::minstd_rand random_;
  CUstream stream_;
  Tracked data_;
};

// Prints how many of its launches can be protected.
void crowd(Client& client) {
  CUmodule module = client.module();
  const CUdeviceptr pool = allocate((kThreads + 1) * kBytes);
  const Tracked input = track();
  const CUstream streams[] = {createStream(), CU_STREAM_PER_THREAD, nullptr};
  std::atomic<size_t> protectable = 0;
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  for (uint32_t number = 1; number <= kThreads; ++number) {
    threads.emplace_back([&, number] {
      ok(cu.CtxSetCurrent(client.context));
      Member member(client, module, pool, number < 9 ? streams[number % 3] : createStream(),
                    number);
      start.arrive_and_wait();
      for (size_t round = std::stoul(client.arguments.at(0)); round != 0; --round)
        member.step(input);
      member.check();
      protectable += member.protectable;
    });
  }
  threads.clear();
  say(std::to_string(protectable));
}

void requireFlat(const Client& client, const std::function<void(size_t)>& round) {
  require(staysFlat(std::stoul(client.arguments.at(0)),
                    [&](size_t rounds) {
                      for (size_t number = 1; number <= rounds; ++number) round(number);
                      ok(cu.CtxSynchronize());
                    }),
          "flat memory");
}

// It waits only twice, so nothing but Twofold limits what is in flight.
void endlessLaunches(Client& client) {
  Tracked data = track({1});
  void* arguments[] = {&data.address};
  requireFlat(client, [&](size_t) {
    ok(cu.LaunchKernel(client.advanceKernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    data.expected[0] *= 3;
  });
  verify(data);
}

void freshBuffers(Client& client) {
  // The fake driver is slow to map memory, and this keeps a block of Twofold's heap mapped.
  Tracked kept = track(pattern(1, kBlock));
  requireFlat(client, [&](size_t number) {
    Tracked data = track(pattern(number, kBlock + number % 3 * kCount));
    // Its second launch loads the kernel for checksums, which must fall into the first half.
    advanceOneBlock(client.advanceKernel, number % 50 == 1 ? kept : data, nullptr);
    if (number % 100 == 0) verify(data);
    ok(cu.MemFree(data.address));
  });
}

void freshPrograms(Client& client) {
  Tracked data = track(pattern(1, kBlock));
  requireFlat(client, [&](size_t) {
    CUstream stream = createStream();
    launchFromFreshModule(data, stream);
    ok(cu.StreamDestroy(stream));
  });
  verify(data);
}

}  // namespace

Scenarios stressScenarios() {
  return {{"Crowd", crowd},
          {"EndlessLaunches", endlessLaunches},
          {"FreshBuffers", freshBuffers},
          {"FreshPrograms", freshPrograms}};
}

}  // namespace client
