// The shapes and arguments of launches.
#include <array>

#include "intercept/client/client.h"

namespace client {
namespace {

using Extent = std::array<size_t, 3>;

void inPlace(Client& client) {
  Tracked data = client.track();
  for (int launch = 0; launch < 3; ++launch) client.advance(data);
  client.verify(data);
}

void locate(Client& client, cl_uint dimensions, Extent global, Extent offset, const size_t* local) {
  Tracked out = client.track();
  cl_kernel kernel = client.kernel("locate");
  setArguments(kernel, out.buffer);
  ok(cl.EnqueueNDRangeKernel(client.queue, kernel, dimensions, offset.data(), global.data(), local,
                             0, nullptr, nullptr));
  size_t cell = 0;
  for (size_t z = offset[2]; z < offset[2] + global[2]; ++z) {
    for (size_t y = offset[1]; y < offset[1] + global[1]; ++y) {
      for (size_t x = offset[0]; x < offset[0] + global[0]; ++x)
        out.expected[cell++] = ((size_t{dimensions} * 512 + z) * 512 + y) * 512 + x;
    }
  }
  client.verify(out);
}

void dimensionsAndOffsets(Client& client) {
  const Extent flat{8, 1, 1};
  const Extent solid{4, 2, 2};
  locate(client, 1, {200, 1, 1}, {5, 0, 0}, flat.data());
  locate(client, 2, {24, 7, 1}, {3, 11, 0}, flat.data());
  locate(client, 3, {12, 6, 10}, {1, 2, 3}, solid.data());
}

// The second kernel can tell which size was chosen, so it prints what must match a bare run.
void nullLocalSize(Client& client) {
  locate(client, 2, {37, 3, 1}, {0, 0, 0}, nullptr);
  const Tracked out = client.track();
  cl_kernel kernel = client.kernel("describeGroups");
  setArguments(kernel, out.buffer);
  ok(cl.EnqueueNDRangeKernel(client.queue, kernel, 1, nullptr, &kCount, nullptr, 0, nullptr,
                             nullptr));
  const Words ids = client.read(out.buffer);
  const size_t groups = ids[0] >> 20;
  require(groups > 0, "a count of groups");
  const size_t size = kCount / groups;
  for (size_t item = 0; item < kCount; ++item)
    require(ids[item] == (groups << 20) + (item / size << 10) + item % size, "consistent ids");
  say("groups of " + std::to_string(size));
}

// The grid is rounded up, so the last group that has work has it for only some work-items.
void boundsCheck(Client& client) {
  cl_program program = client.build(R"(
    kernel void advanceFirst(global uint* data, uint count) {
      size_t i = get_global_id(0);
      if (i < count) data[i] = data[i] * 3 + 1;
    })",
                                    "-cl-std=CL1.1");
  cl_kernel kernel = cl.CreateKernel(program, "advanceFirst", Checked());
  Tracked data = client.track();
  const cl_uint count = 100;
  setArguments(kernel, data.buffer, count);
  enqueue(client.queue, kernel);
  advanceOnHost(data.expected, 0, count);
  client.verify(data);
}

void task(Client& client) {
  Tracked data = client.track();
  cl_kernel kernel = client.kernel("advance");
  setArguments(kernel, data.buffer);
  ok(cl.EnqueueTask(client.queue, kernel, 0, nullptr, nullptr));
  advanceOnHost(data.expected, 0, 1);
  client.verify(data);
}

void localMemoryAndStruct(Client& client) {
  struct Affine {
    cl_uchar shift;
    cl_ulong bias;
    std::array<cl_ushort, 3> scale;
  };
  const Affine affine{3, 1000, {0, 0, 9}};
  Tracked data = client.track();
  cl_kernel kernel = client.kernel("reverseGroups");
  setArguments(kernel, data.buffer);
  ok(cl.SetKernelArg(kernel, 1, kGroup * sizeof(cl_uint), nullptr));
  ok(cl.SetKernelArg(kernel, 2, sizeof affine, &affine));
  enqueue(client.queue, kernel);
  const Words before = data.expected;
  for (size_t item = 0; item < kCount; ++item)
    data.expected[item] = (before[item ^ (kGroup - 1)] >> 3) * 9 + 1000;
  client.verify(data);
}

void nullBuffer(Client& client) {
  Tracked out = client.track();
  const Tracked in = client.track(pattern(2));
  cl_kernel kernel = client.kernel("add");
  setArguments(kernel, out.buffer, in.buffer, cl_mem{});
  enqueue(client.queue, kernel);
  ok(cl.SetKernelArg(kernel, 2, sizeof(cl_mem), nullptr));
  enqueue(client.queue, kernel);
  for (size_t item = 0; item < kCount; ++item) out.expected[item] = in.expected[item] + 7;
  client.verify(out);
}

void unusedAtomicResult(Client& client) {
  const Tracked data = client.track();
  Tracked bins = client.track(Words(16));
  cl_kernel kernel = client.kernel("histogram");
  setArguments(kernel, data.buffer, bins.buffer);
  for (int launch = 0; launch < 2; ++launch) {
    enqueue(client.queue, kernel);
    for (const cl_uint word : data.expected) ++bins.expected[word % 16];
  }
  client.verify(bins);
}

void usedAtomicResult(Client& client) {
  Tracked data = client.track();
  client.advance(data);
  cl_kernel kernel = client.kernel("drawTickets");
  setArguments(kernel, data.buffer, client.track({0}).buffer);
  enqueue(client.queue, kernel);
  for (cl_uint& word : data.expected) word += 5;
  client.advance(data);
  client.verify(data);
}

void kernelReleasedByAnotherQueue(Client& client) {
  skipUnless(query<cl_uint>(cl.GetDeviceInfo, client.device, CL_DEVICE_MAX_COMPUTE_UNITS) > 1,
             "a second unit");
  cl_program program = client.build(R"(
    kernel void await(volatile global uint* flag, global uint* seen) {
      for (ulong turn = 0; turn < 20000000000 && *flag == 0; ++turn) {}
      *seen = *flag;
    }
    kernel void release(global uint* flag) { *flag = 1; })");
  Tracked data = client.track();
  client.advance(data);
  const Tracked flag = client.track({0});
  Tracked seen = client.track({0});
  const auto start = [&](const char* name, cl_command_queue queue, auto... buffers) {
    cl_kernel kernel = cl.CreateKernel(program, name, Checked());
    setArguments(kernel, buffers...);
    const size_t one = 1;
    ok(cl.EnqueueNDRangeKernel(queue, kernel, 1, nullptr, &one, &one, 0, nullptr, nullptr));
    ok(cl.Flush(queue));
  };
  start("await", client.queue, flag.buffer, seen.buffer);
  start("release", client.createQueue(), flag.buffer);
  seen.expected = {1};
  client.verify(seen);
  client.verify(data);
}

void print(Client& client) {
  cl_program program = client.build(R"(
    kernel void greet(global uint* data) {
      if (get_global_id(0) == 70) printf("item %d holds %u\n", 70, data[70]);
      data[get_global_id(0)] += 1;
    })");
  cl_kernel kernel = cl.CreateKernel(program, "greet", Checked());
  Tracked data = client.track(Words(kCount, 41));
  setArguments(kernel, data.buffer);
  enqueue(client.queue, kernel);
  ok(cl.Finish(client.queue));
  data.expected.assign(kCount, 42);
  client.verify(data);
}

// Prints each status, which must match a bare run.
// Before OpenCL 2.1 it is an error, which programs ignore.
void emptyGrid(Client& client) {
  Tracked data = client.track();
  client.advance(data);
  cl_kernel kernel = client.kernel("advance");
  setArguments(kernel, data.buffer);
  const size_t none = 0;
  cl.EnqueueNDRangeKernel(client.queue, kernel, 1, nullptr, &none, &kGroup, 0, nullptr, nullptr);
  client.advance(data);
  client.verify(data);
}

void invalidCalls(Client& client) {
  Tracked data = client.track();
  cl_command_queue queue = client.queue;
  client.advance(data);
  const auto refused = [](cl_int status, Where where = Where::current()) {
    require(status != CL_SUCCESS, "an error", where);
    say("line " + std::to_string(where.line()) + ": " + std::to_string(status));
  };
  cl_kernel kernel = client.kernel("advance");
  const auto launch = [&](cl_uint dimensions, size_t global, size_t local) {
    const std::array<size_t, 4> globals{global, 1, 1, 1};
    const std::array<size_t, 4> locals{local, 1, 1, 1};
    return cl.EnqueueNDRangeKernel(queue, kernel, dimensions, nullptr, globals.data(),
                                   locals.data(), 0, nullptr, nullptr);
  };
  refused(launch(1, kCount, kGroup));
  refused(cl.SetKernelArg(kernel, 1, sizeof(cl_mem), static_cast<void*>(&data.buffer)));
  refused(cl.SetKernelArg(kernel, 0, 1, static_cast<void*>(&data.buffer)));
  setArguments(kernel, data.buffer);
  refused(launch(0, kCount, kGroup));
  refused(launch(4, kCount, kGroup));
  refused(launch(1, kCount, kGroup - 1));
  refused(launch(1, kCount, kCount * kCount));
  refused(cl.EnqueueTask(nullptr, kernel, 0, nullptr, nullptr));
  refused(cl.EnqueueTask(Client({}).queue, kernel, 0, nullptr, nullptr));
  Words words(kCount);
  refused(cl.EnqueueReadBuffer(queue, data.buffer, CL_TRUE, 4, kBytes, words.data(), 0, nullptr,
                               nullptr));
  refused(cl.EnqueueWriteBuffer(queue, nullptr, CL_TRUE, 0, 4, words.data(), 0, nullptr, nullptr));
  refused(cl.EnqueueCopyBuffer(queue, data.buffer, data.buffer, 0, 4, 64, 0, nullptr, nullptr));
  refused(cl.WaitForEvents(0, nullptr));
  refused(cl.Finish(nullptr));
  refused(cl.ReleaseMemObject(nullptr));
  cl_int status = CL_SUCCESS;
  cl.EnqueueMapBuffer(queue, data.buffer, CL_TRUE, CL_MAP_WRITE, 4, kBytes, 0, nullptr, nullptr,
                      &status);
  refused(status);
  cl.CreateBuffer(client.context, 0, 0, nullptr, &status);
  refused(status);
  cl.CreateKernel(query<cl_program>(cl.GetKernelInfo, kernel, CL_KERNEL_PROGRAM), "none", &status);
  refused(status);
  client.advance(data);
  client.verify(data);
}

}  // namespace

Scenarios launchScenarios() {
  return {{"InPlace", inPlace},
          {"DimensionsAndOffsets", dimensionsAndOffsets},
          {"NullLocalSize", nullLocalSize},
          {"BoundsCheck", boundsCheck},
          {"Task", task},
          {"KernelReleasedByAnotherQueue", kernelReleasedByAnotherQueue},
          {"LocalMemoryAndStruct", localMemoryAndStruct},
          {"NullBuffer", nullBuffer},
          {"UnusedAtomicResult", unusedAtomicResult},
          {"UsedAtomicResult", usedAtomicResult},
          {"Printf", print},
          {"EmptyGrid", emptyGrid},
          {"InvalidCalls", invalidCalls}};
}

}  // namespace client
