// The runtime API with per-thread default streams: symbols, threads, streams, events,
// stream-ordered allocation, a graph and printf.
#include <thread>

#include "cuda/programs/check.h"

using namespace check;

constexpr uint32_t kCount = 1 << 16;
constexpr uint32_t kBlock = 256;
constexpr size_t kBytes = kCount * sizeof(uint32_t);

__constant__ uint32_t factor;
__device__ uint32_t checksum;

__global__ void advance(uint32_t* data) {
  const uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;
  data[index] = data[index] * factor + index;
}

__global__ void summarise(const uint32_t* data) {
  const uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&checksum, data[index]);
  if (index == 1000) printf("word %u is %u\n", index, data[index]);
}

/// An array on the device, and what it should hold.
struct Array {
  Array() {
    ok(cudaMallocAsync(&data, kBytes, cudaStreamPerThread));
    ok(cudaMemsetAsync(data, 0, kBytes));
    ok(cudaStreamSynchronize(cudaStreamPerThread));
  }

  void launch(cudaStream_t stream = nullptr) const {
    advance<<<kCount / kBlock, kBlock, 0, stream>>>(data);
  }
  void expectAfter(int launches, uint32_t factorUsed) {
    for (uint32_t index = 0; index < kCount; ++index) {
      for (int done = 0; done < launches; ++done)
        expected[index] = expected[index] * factorUsed + index;
    }
    require(toHost(data, kCount) == expected, "the right words");
  }

  uint32_t* data = nullptr;
  std::vector<uint32_t> expected = std::vector<uint32_t>(kCount);
};

void setFactor(uint32_t value) {
  ok(cudaMemcpyToSymbol(factor, &value, sizeof value));
  ok(cudaDeviceSynchronize());
}

void useThreads() {
  const auto work = [] {
    Array own;
    for (int round = 0; round < 20; ++round) own.launch();
    own.expectAfter(20, 3);
    ok(cudaFreeAsync(own.data, cudaStreamPerThread));
  };
  std::thread other(work);
  work();
  other.join();
}

void useStreams(Array& array) {
  cudaStream_t streams[2];
  cudaEvent_t event = nullptr;
  for (cudaStream_t& stream : streams)
    ok(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  ok(cudaEventCreate(&event));
  for (int round = 0; round < 6; ++round) {
    array.launch(streams[round % 2]);
    ok(cudaEventRecord(event, streams[round % 2]));
    ok(cudaStreamWaitEvent(streams[1 - round % 2], event));
  }
  ok(cudaEventSynchronize(event));
  array.expectAfter(6, 3);
}

void useGraph(Array& array) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  ok(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  array.launch();
  array.launch();
  ok(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  ok(cudaGraphInstantiate(&executable, graph));
  for (int round = 0; round < 3; ++round) ok(cudaGraphLaunch(executable, cudaStreamPerThread));
  array.expectAfter(6, 5);
}

int main() {
  skipWithoutGpu();
  setFactor(3);
  useThreads();
  Array array;
  useStreams(array);
  setFactor(5);
  useGraph(array);

  summarise<<<kCount / kBlock, kBlock>>>(array.data);
  ok(cudaDeviceSynchronize());
  uint32_t sum = 0;
  ok(cudaMemcpyFromSymbol(&sum, checksum, sizeof sum));
  for (const uint32_t word : array.expected) sum -= word;
  require(sum == 0, "the checksum");
  printDigest("words", array.expected);
  ok(cudaDeviceReset());
}
