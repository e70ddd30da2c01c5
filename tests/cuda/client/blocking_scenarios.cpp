// Programs that finish only if a call that waits holds up nothing else.
#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <functional>
#include <span>
#include <thread>

#include "cuda/client/client.h"

namespace client {
namespace {

/// A word of mapped host memory for which the device can wait.
class Flag {
 public:
  Flag() {
    ok(cu.MemHostAlloc(&word_, kWord, CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_PORTABLE));
    store(0);
    ok(cu.MemHostGetDevicePointer(&address_, word_, 0));
  }
  CUdeviceptr address() const { return address_; }
  void raise() const { store(1); }

 private:
  void store(uint32_t value) const { std::atomic_ref(*static_cast<uint32_t*>(word_)) = value; }

  void* word_ = nullptr;
  CUdeviceptr address_ = 0;
};

/// Work that shares nothing with the rest of the program. It is done once when it is made, since a
/// driver may itself wait for the device when it loads a kernel.
class Bystander {
 public:
  explicit Bystander(CUdevice device) {
    ok(cu.DevicePrimaryCtxRetain(&context_, device));
    ok(cu.CtxPushCurrent(context_));
    advance_ = loadAdvance();
    stream_ = createStream();
    data_ = track(pattern(9));
    work();
    CUcontext popped = nullptr;
    ok(cu.CtxPopCurrent(&popped));
  }

  void work() {
    ok(cu.CtxSetCurrent(context_));
    advanceWith(advance_, data_, stream_);
    Words words(kCount);
    ok(cu.MemcpyDtoHAsync(words.data(), data_.address, kBytes, stream_));
    ok(cu.StreamSynchronize(stream_));
    require(words == data_.expected, "the bystander's results");
  }

 private:
  CUcontext context_ = nullptr;
  CUfunction advance_ = nullptr;
  CUstream stream_ = nullptr;
  Tracked data_;
};

/// The first argument names a call that may wait for a kernel, which in turn waits for another
/// thread's work on the device that the second argument names. Collectives have this pattern.
void waitBesideAnotherThread(Client& client) {
  const std::string& way = client.arguments.at(0);
  Bystander bystander(std::stoi(client.arguments.at(1)));
  const Flag flag;
  CUstream stream = way == "BlockingCopy" ? nullptr : createStream();
  CUmodule idle = loadModule(contentsOf(builtPath("advance.ptx")).c_str());
  CUfunction spin = client.kernel("spinUntilSet");
  Tracked data = track();
  Tracked doomed = track();
  client.advance(data, stream);
  client.advance(doomed, stream);
  ok(cu.StreamSynchronize(stream));

  const std::map<std::string, std::function<void()>> ways{
      {"Free", [&] { ok(cu.MemFree(doomed.address)); }},
      {"FreeAsync", [&] { ok(cu.MemFreeAsync(doomed.address, stream)); }},
      {"BlockingCopy", [&] { verify(data); }},
      {"StreamDestroy", [&] { ok(cu.StreamDestroy(stream)); }},
      {"StreamSynchronize", [&] { ok(cu.StreamSynchronize(stream)); }},
      {"EventSynchronize", [&] { ok(cu.EventSynchronize(record(stream))); }},
      {"ContextSynchronize", [&] { ok(cu.CtxSynchronize()); }},
      {"HostFunction", [&] { ok(cu.LaunchHostFunc(stream, [](void*) {}, nullptr)); }},
      {"ModuleUnload", [&] { ok(cu.ModuleUnload(idle)); }}};

  launch(spin, {stream, 1}, flag.address());
  client.advance(data, stream);
  client.advance(doomed, stream);
  const std::jthread other([&] {
    // Any order is right. The pause only makes it likely that the call below is waiting by then.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    bystander.work();
    flag.raise();
  });
  ways.at(way)();
  ok(cu.CtxSynchronize());
  verify(data);
}

/// The argument is a folder. While it has a file `hold`, the test's compiler makes `held` and
/// waits.
void compileBesideAnotherThread(Client& client) {
  const std::filesystem::path folder = client.arguments.at(0);
  Bystander bystander(client.device);
  CUfunction fresh = client.kernel("rotateVectors");
  const Tracked data = track(Words(4 * size_t{kCount}, 7));
  std::ofstream(folder / "hold").flush();
  const std::jthread other([&] {
    while (!std::filesystem::exists(folder / "held"))
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    bystander.work();
    std::filesystem::remove(folder / "hold");
  });
  launch(fresh, {}, data.address);
  verify(data);
}

/// The only thread releases the stream once it has enqueued a launch, and behind that what the
/// argument names.
void workBehindAWait(Client& client) {
  const Flag flag;
  CUstream stream = createStream();
  Tracked untouched = track();
  Tracked data = track();
  const CUdeviceptr spare = allocate(kBytes);
  void* pinned = nullptr;
  ok(cu.MemHostAlloc(&pinned, kBytes, 0));
  client.advance(data, stream);
  ok(cu.StreamSynchronize(stream));

  const std::map<std::string, std::function<void()>> ways{
      {"Launch", [&] { client.advance(data, stream); }},
      {"ManyLaunches",
       [&] {
         for (int round = 0; round < 40; ++round) client.advance(data, stream);
       }},
      {"CopyToHost", [&] { ok(cu.MemcpyDtoHAsync(pinned, data.address, kBytes, stream)); }},
      {"CopyOnDevice", [&] { ok(cu.MemcpyDtoDAsync(spare, data.address, kBytes, stream)); }},
      {"HostFunction", [&] { ok(cu.LaunchHostFunc(stream, [](void*) {}, nullptr)); }},
      {"FreeAsync", [&] { ok(cu.MemFreeAsync(spare, stream)); }},
      {"Query", [&] { require(cu.StreamQuery(stream) == CUDA_ERROR_NOT_READY, "a held stream"); }},
      {"CopyOnAnotherStream",
       [&] {
         CUstream other = createStream();
         ok(cu.StreamWaitEvent(other, record(stream), 0));
         client.advance(data, other);
         ok(cu.MemcpyDtoHAsync(pinned, data.address, kBytes, other));
       }},
      {"OtherDataOnAnotherStream",
       [&] {
         CUstream other = createStream();
         ok(cu.StreamWaitEvent(other, record(stream), 0));
         client.advance(untouched, other);
         ok(cu.MemcpyDtoHAsync(pinned, untouched.address, kBytes, other));
       }},
      {"UnprotectedKernel", [&] {
         void* arguments[] = {&data.address};
         ok(cu.LaunchCooperativeKernel(client.advanceKernel, kBlocks, 1, 1, kBlock, 1, 1, 0, stream,
                                       arguments));
         advanceOnHost(data.expected);
       }}};

  ok(cu.StreamWaitValue32(stream, flag.address(), 1, CU_STREAM_WAIT_VALUE_EQ));
  client.advance(data, stream);
  ways.at(client.arguments.at(0))();
  flag.raise();
  ok(cu.CtxSynchronize());
  verify(data);
}

/// A kernel spins on device memory, which another stream sets only after a launch has been read
/// back. The argument says on which of the two streams that launch is.
void workBesideASpin(Client& client) {
  CUstream spinning = createStream();
  CUstream setting = createStream();
  const bool isBehind = client.arguments.at(0) == "Behind";
  CUfunction spin = client.kernel("spinUntilSet");
  const Tracked flag = track(Words(kCount, 0));
  const Tracked ones = track(Words(kCount, 1));
  Tracked data = track();
  void* pinned = nullptr;
  ok(cu.MemHostAlloc(&pinned, kBytes, 0));
  client.advance(data, setting);
  ok(cu.CtxSynchronize());

  launch(spin, {spinning, 1}, flag.address);
  client.advance(data, isBehind ? spinning : setting);
  ok(cu.MemcpyDtoHAsync(pinned, data.address, kBytes, isBehind ? spinning : setting));
  ok(cu.MemcpyDtoDAsync(flag.address, ones.address, kBytes, setting));
  ok(cu.CtxSynchronize());
  require(std::ranges::equal(std::span(static_cast<uint32_t*>(pinned), kCount), data.expected),
          "the launch's results");
}

/// A capture in this mode leaves other threads free to make the call that the argument names.
void callDuringCapture(Client& client) {
  CUstream stream = createStream();
  CUstream other = createStream();
  Tracked data = track();
  Tracked spare = track();
  CUmodule idle = loadModule(contentsOf(builtPath("advance.ptx")).c_str());
  client.advance(spare, other);
  const std::map<std::string, std::function<void()>> ways{
      {"Free", [&] { ok(cu.MemFree(spare.address)); }},
      {"FreeAsync", [&] { ok(cu.MemFreeAsync(spare.address, other)); }},
      {"Allocate", [&] { allocate(kBytes); }},
      {"StreamDestroy", [&] { ok(cu.StreamDestroy(other)); }},
      {"ModuleUnload", [&] { ok(cu.ModuleUnload(idle)); }},
      {"Launch", [&] {
         client.advance(spare, other);
         ok(cu.StreamSynchronize(other));
       }}};

  ok(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  client.advance(data, stream);
  std::thread([&] {
    ok(cu.CtxSetCurrent(client.context));
    ways.at(client.arguments.at(0))();
  }).join();
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  ok(cu.StreamEndCapture(stream, &graph));
  ok(cu.GraphInstantiateWithFlags(&executable, graph, 0));
  ok(cu.GraphLaunch(executable, stream));
  ok(cu.StreamSynchronize(stream));
  verify(data);
}

}  // namespace

Scenarios blockingScenarios() {
  return {{"WaitBesideAnotherThread", waitBesideAnotherThread},
          {"CompileBesideAnotherThread", compileBesideAnotherThread},
          {"WorkBehindAWait", workBehindAWait},
          {"WorkBesideASpin", workBesideASpin},
          {"CallDuringCapture", callDuringCapture}};
}

}  // namespace client
