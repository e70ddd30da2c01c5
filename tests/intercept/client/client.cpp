#include "intercept/client/client.h"

#include <array>
#include <cstdio>
#include <cstdlib>

#include <unistd.h>

namespace client {

const char* const kAdvanceSource = R"(
kernel void advance(global uint* data) {
  size_t i = get_global_id(0);
  data[i] = data[i] * 3 + 1;
})";

namespace {

constexpr const char* kOtherKernels = R"(
kernel void add(global uint* out, global const uint* left, global const uint* right) {
  size_t i = get_global_id(0);
  out[i] = left[i] + (right ? right[i] : 7);
}
kernel void locate(global uint* out) {
  size_t cell = 0;
  uint id = get_work_dim();
  for (int d = 2; d >= 0; --d) {
    cell = cell * get_global_size(d) + get_global_id(d) - get_global_offset(d);
    id = id * 512 + get_global_id(d);
  }
  out[cell] = id;
}
kernel void describeGroups(global uint* out) {
  out[get_global_id(0)] = (get_num_groups(0) << 20) + (get_group_id(0) << 10) + get_local_id(0);
}
typedef struct { uchar shift; ulong bias; ushort scale[3]; } Affine;
kernel void reverseGroups(global uint* data, local uint* tile, Affine affine) {
  tile[get_local_id(0)] = data[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  uint opposite = tile[get_local_size(0) - 1 - get_local_id(0)];
  data[get_global_id(0)] = (opposite >> affine.shift) * affine.scale[2] + (uint)affine.bias;
}
kernel void drawTickets(global uint* data, global uint* counter) {
  // It may wait for another group, and so runs unprotected.
  const uint ticket = atomic_inc(counter);
  while (atomic_add(counter, 0) == UINT_MAX) {}
  data[ticket] += 5;
}
kernel void histogram(global const uint* data, global uint* bins) {
  atomic_inc(&bins[data[get_global_id(0)] % 16]);
})";

std::string textOf(cl_device_id device, cl_device_info key) {
  std::array<char, 16384> text{};
  ok(cl.GetDeviceInfo(device, key, text.size(), text.data(), nullptr));
  return text.data();
}

cl_device_id chooseDevice() {
  constexpr cl_uint kMost = 16;
  std::array<cl_platform_id, kMost> platforms{};
  cl_uint platformCount = 0;
  ok(cl.GetPlatformIDs(kMost, platforms.data(), &platformCount));
  std::vector<cl_device_id> all;
  for (cl_uint index = 0; index < platformCount; ++index) {
    std::array<cl_device_id, kMost> devices{};
    cl_uint count = 0;
    if (cl.GetDeviceIDs(platforms.at(index), CL_DEVICE_TYPE_ALL, kMost, devices.data(), &count) ==
        CL_SUCCESS) {
      all.insert(all.end(), devices.begin(), devices.begin() + std::min(count, kMost));
    }
  }
  const char* variable = std::getenv("TWOFOLD_DEVICE");
  const std::string wanted = variable ? variable : "";
  for (cl_device_id device : all) {
    const auto type = query<cl_device_type>(cl.GetDeviceInfo, device, CL_DEVICE_TYPE);
    if (wanted.empty() ? (type & CL_DEVICE_TYPE_GPU) != 0
                       : textOf(device, CL_DEVICE_NAME).find(wanted) != std::string::npos) {
      return device;
    }
  }
  require(wanted.empty() && !all.empty(), "a device named '" + wanted + "'");
  return all.front();
}

}  // namespace

void require(bool condition, const std::string& what, Where where) {
  if (condition) return;
  std::fprintf(stderr, "%s:%u: expected %s\n", where.file_name(), where.line(), what.c_str());
  _exit(1);
}

void ok(cl_int status, Where where) {
  require(status == CL_SUCCESS, "success, not status " + std::to_string(status), where);
}

void skipUnless(bool present, const std::string& feature) {
  if (present) return;
  say("this OpenCL installation lacks " + feature);
  _exit(77);
}

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

Words pattern(cl_uint seed, size_t count) {
  Words words(count);
  for (cl_uint index = 0; index < count; ++index) words[index] = (index + seed) * 2654435761U;
  return words;
}

void advanceOnHost(Words& words, size_t first, size_t count) {
  for (size_t index = first; index < first + count; ++index) words[index] = words[index] * 3 + 1;
}

cl_event enqueue(cl_command_queue queue, cl_kernel kernel, const Events& after) {
  cl_event done = nullptr;
  ok(cl.EnqueueNDRangeKernel(queue, kernel, 1, nullptr, &kCount, &kGroup, after.size(),
                             after.empty() ? nullptr : after.data(), &done));
  return done;
}

Client::Client(std::vector<std::string> scenarioArguments)
    : arguments(std::move(scenarioArguments)),
      device(chooseDevice()),
      context(cl.CreateContext(nullptr, 1, &device, nullptr, nullptr, Checked())),
      queue(createQueue()) {}

std::string Client::deviceText(cl_device_info key) const { return textOf(device, key); }

cl_command_queue Client::createQueue(cl_command_queue_properties properties) const {
  return cl.CreateCommandQueue(context, device, properties, Checked());
}

cl_program Client::createProgram(const std::string& source) const {
  const char* text = source.c_str();
  return cl.CreateProgramWithSource(context, 1, &text, nullptr, Checked());
}

cl_program Client::build(const std::string& source, const std::string& options) const {
  cl_program program = createProgram(source);
  ok(cl.BuildProgram(program, 1, &device, options.c_str(), nullptr, nullptr));
  return program;
}

cl_kernel Client::kernel(const char* name) {
  if (!shared_) shared_ = build(std::string(kAdvanceSource) + kOtherKernels);
  return cl.CreateKernel(shared_, name, Checked());
}

Tracked Client::track(Words contents) const {
  cl_mem buffer = cl.CreateBuffer(context, CL_MEM_COPY_HOST_PTR, contents.size() * sizeof(cl_uint),
                                  contents.data(), Checked());
  return {buffer, std::move(contents)};
}

cl_event Client::advance(Tracked& data, cl_command_queue on, const Events& after) {
  if (!advance_) advance_ = kernel("advance");
  setArguments(advance_, data.buffer);
  advanceOnHost(data.expected);
  return enqueue(on ? on : queue, advance_, after);
}

Words Client::read(cl_mem buffer, size_t count) const {
  Words words(count);
  ok(cl.EnqueueReadBuffer(queue, buffer, CL_TRUE, 0, count * sizeof(cl_uint), words.data(), 0,
                          nullptr, nullptr));
  return words;
}

void Client::verify(const Tracked& data, Where where) const {
  require(read(data.buffer, data.expected.size()) == data.expected, "the host's results", where);
}

}  // namespace client
