// An ordinary OpenCL program: it finds the outline of a moving disc in noisy frames, and checks
// where it is. Run it under `twofold run`.
#include <array>
#include <cmath>
#include <iostream>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include <CL/cl.h>

namespace {

constexpr const char* kSource = R"(
#define X ((int)get_global_id(0))
#define Y ((int)get_global_id(1))
#define SIDE ((int)get_global_size(0))
#define AT(image, dx, dy) image[clamp(Y + dy, 0, SIDE - 1) * SIDE + clamp(X + dx, 0, SIDE - 1)]

__kernel void blur(__global const uchar* frame, __global float* smooth) {
  float sum = 0;
  for (int dy = -2; dy <= 2; ++dy) {
    for (int dx = -2; dx <= 2; ++dx) sum += AT(frame, dx, dy);
  }
  AT(smooth, 0, 0) = sum / 25;
}

__kernel void gradient(__global const float* smooth, __global float* edges) {
  AT(edges, 0, 0) = hypot(AT(smooth, 1, 0) - AT(smooth, -1, 0), AT(smooth, 0, 1) - AT(smooth, 0, -1));
}

__kernel void moments(__global const float* edges, __global int* sums) {
  if (AT(edges, 0, 0) < 30) return;
  atomic_inc(sums);
  atomic_add(sums + 1, X);
  atomic_add(sums + 2, Y);
})";

constexpr size_t kSide = 256;
constexpr size_t kPixels = kSide * kSide;

void check(cl_int status) {
  if (status != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(status));
}

template <class Function, class... Arguments>
auto create(Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  auto* object = function(arguments..., &status);
  check(status);
  return object;
}

cl_device_id gpuOrAnyDevice() {
  std::array<cl_platform_id, 16> platforms{};
  cl_uint count = 0;
  check(clGetPlatformIDs(platforms.size(), platforms.data(), &count));
  for (const cl_device_type type :
       std::array<cl_device_type, 2>{CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL}) {
    for (cl_uint index = 0; index < count; ++index) {
      cl_device_id device = nullptr;
      if (clGetDeviceIDs(platforms.at(index), type, 1, &device, nullptr) == CL_SUCCESS)
        return device;
    }
  }
  throw std::runtime_error("no OpenCL device");
}

std::vector<cl_uchar> renderFrame(int centreX, int centreY) {
  std::minstd_rand noise(static_cast<unsigned>(centreX));
  std::vector<cl_uchar> frame;
  frame.reserve(kPixels);
  for (int y = 0; y < int{kSide}; ++y) {
    for (int x = 0; x < int{kSide}; ++x) {
      const bool inside = std::hypot(x - centreX, y - centreY) < 40;
      frame.push_back(static_cast<cl_uchar>((inside ? 180 : 40) + noise() % 32));
    }
  }
  return frame;
}

}  // namespace

int main() try {
  cl_device_id device = gpuOrAnyDevice();
  cl_context context = create(clCreateContext, nullptr, 1, &device, nullptr, nullptr);
  cl_command_queue queue = create(clCreateCommandQueue, context, device, 0);
  const char* source = kSource;
  cl_program program = create(clCreateProgramWithSource, context, 1, &source, nullptr);
  check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));

  // Each stage reads one buffer and writes the next.
  std::array<cl_int, 3> sums{};
  std::vector<cl_mem> buffers;
  for (const size_t bytes :
       {kPixels, kPixels * sizeof(float), kPixels * sizeof(float), sizeof sums}) {
    buffers.push_back(create(clCreateBuffer, context, CL_MEM_READ_WRITE, bytes, nullptr));
  }
  std::vector<cl_kernel> stages;
  for (const char* name : {"blur", "gradient", "moments"}) {
    cl_kernel kernel = create(clCreateKernel, program, name);
    for (const cl_uint argument : {0, 1}) {
      check(clSetKernelArg(kernel, argument, sizeof(cl_mem),
                           static_cast<void*>(&buffers[stages.size() + argument])));
    }
    stages.push_back(kernel);
  }

  for (int frame = 1; frame <= 4; ++frame) {
    const int trueX = 50 + 30 * frame;
    const int trueY = 160 - 15 * frame;
    const std::array<size_t, 2> global{kSide, kSide};
    const std::array<size_t, 2> local{16, 16};
    sums = {};
    check(clEnqueueWriteBuffer(queue, buffers.front(), CL_TRUE, 0, kPixels,
                               renderFrame(trueX, trueY).data(), 0, nullptr, nullptr));
    check(clEnqueueWriteBuffer(queue, buffers.back(), CL_TRUE, 0, sizeof sums, sums.data(), 0,
                               nullptr, nullptr));
    for (cl_kernel stage : stages) {
      check(clEnqueueNDRangeKernel(queue, stage, 2, nullptr, global.data(), local.data(), 0,
                                   nullptr, nullptr));
    }
    check(clEnqueueReadBuffer(queue, buffers.back(), CL_TRUE, 0, sizeof sums, sums.data(), 0,
                              nullptr, nullptr));

    const long x = std::lround(sums[1] / static_cast<double>(sums[0]));
    const long y = std::lround(sums[2] / static_cast<double>(sums[0]));
    std::cout << "frame " << frame << ": object at " << x << ", " << y << "\n";
    if (std::hypot(x - trueX, y - trueY) > 2) throw std::runtime_error("that is not where it is");
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
