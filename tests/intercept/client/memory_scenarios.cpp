// Ways to change a buffer between launches. A mirror that misses one raises a false alarm.
#include <algorithm>
#include <array>

#include "intercept/client/client.h"

namespace client {
namespace {

constexpr size_t kWord = sizeof(cl_uint);

void subBuffers(Client& client) {
  Tracked whole = client.track(pattern(1, 3 * kCount));
  const auto part = [&](size_t first, cl_mem_flags flags = 0) {
    const cl_buffer_region region{first * kWord, kBytes};
    return cl.CreateSubBuffer(whole.buffer, flags, CL_BUFFER_CREATE_TYPE_REGION, &region,
                              Checked());
  };
  cl_kernel advance = client.kernel("advance");
  for (const size_t first : {kCount, 2 * kCount, size_t{0}}) {
    setArguments(advance, part(first));
    enqueue(client.queue, advance);
    advanceOnHost(whole.expected, first);
    client.advance(whole);
  }
  cl_mem middle = part(kCount);
  const cl_uint word = 99;
  ok(cl.EnqueueWriteBuffer(client.queue, middle, CL_TRUE, 8 * kWord, kWord, &word, 0, nullptr,
                           nullptr));
  whole.expected[kCount + 8] = word;
  cl_kernel add = client.kernel("add");
  setArguments(add, middle, middle, part(2 * kCount, CL_MEM_READ_ONLY));
  enqueue(client.queue, add);
  for (size_t item = kCount; item < 2 * kCount; ++item)
    whole.expected[item] += whole.expected[item + kCount];
  client.verify(whole);
}

void bufferPassedTwice(Client& client) {
  Tracked data = client.track();
  cl_kernel add = client.kernel("add");
  setArguments(add, data.buffer, data.buffer, data.buffer);
  enqueue(client.queue, add);
  enqueue(client.queue, add);
  for (cl_uint& word : data.expected) word *= 4;
  client.verify(data);
}

void overwrittenByKernel(Client& client) {
  Tracked data = client.track();
  const Tracked in = client.track(pattern(2));
  client.advance(data);
  cl_kernel add = client.kernel("add");
  setArguments(add, data.buffer, in.buffer, in.buffer);
  enqueue(client.queue, add);
  for (size_t item = 0; item < kCount; ++item) data.expected[item] = 2 * in.expected[item];
  client.advance(data);
  client.verify(data);
}

void changeThroughMaps(Client& client, Tracked& data) {
  client.advance(data);
  for (const cl_map_flags flags : {CL_MAP_READ | CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION}) {
    auto* words = static_cast<cl_uint*>(cl.EnqueueMapBuffer(client.queue, data.buffer, CL_TRUE,
                                                            flags, 100 * kWord, 50 * kWord, 0,
                                                            nullptr, nullptr, Checked()));
    if ((flags & CL_MAP_READ) != 0)
      require(std::equal(words, words + 50, &data.expected[100]), "the result in the mapping");
    std::fill_n(words, 50, flags);
    std::fill_n(&data.expected[100], 50, flags);
    ok(cl.EnqueueUnmapMemObject(client.queue, data.buffer, words, 0, nullptr, nullptr));
    client.advance(data);
  }
  client.verify(data);
}

void mapAndUnmap(Client& client) {
  Tracked data = client.track();
  changeThroughMaps(client, data);
}

void hostPointers(Client& client) {
  for (const cl_mem_flags flags :
       {CL_MEM_USE_HOST_PTR, CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR}) {
    Words host = pattern(3);
    Tracked data{cl.CreateBuffer(client.context, flags, kBytes, host.data(), Checked()), host};
    changeThroughMaps(client, data);
    ok(cl.ReleaseMemObject(data.buffer));
  }
}

// It reads one buffer in the usual way, and another's host memory directly.
void unmappedHostPointer(Client& client) {
  Words host = pattern(3);
  Tracked data{cl.CreateBuffer(client.context, CL_MEM_USE_HOST_PTR, kBytes, host.data(), Checked()),
               host};
  client.advance(data);
  client.verify(client.track());
  say(std::to_string(host[0]));
}

void readBesideUserEvent(Client& client) {
  Tracked data = client.track();
  client.advance(data);
  client.verify(client.track());
  cl_event open = cl.CreateUserEvent(client.context, Checked());
  client.verify(data);
  ok(cl.SetUserEventStatus(open, CL_COMPLETE));
}

void accessFlags(Client& client) {
  Words host = pattern(4);
  const auto create = [&](cl_mem_flags flags) {
    return cl.CreateBuffer(client.context, flags | CL_MEM_COPY_HOST_PTR, kBytes, host.data(),
                           Checked());
  };
  cl_mem in = create(CL_MEM_READ_ONLY | CL_MEM_HOST_NO_ACCESS);
  Tracked out{create(CL_MEM_WRITE_ONLY | CL_MEM_HOST_READ_ONLY), host};
  cl_kernel add = client.kernel("add");
  setArguments(add, out.buffer, in, in);
  enqueue(client.queue, add);
  for (cl_uint& word : out.expected) word *= 2;
  client.verify(out);
}

void writesCopiesAndFills(Client& client) {
  Tracked data = client.track();
  Tracked other = client.track(pattern(5));
  const Words host = pattern(6);
  client.advance(data);
  client.advance(other);
  ok(cl.EnqueueWriteBuffer(client.queue, data.buffer, CL_FALSE, 3 * kWord, 10 * kWord, host.data(),
                           0, nullptr, nullptr));
  std::copy_n(host.begin(), 10, &data.expected[3]);
  client.advance(data);
  ok(cl.EnqueueCopyBuffer(client.queue, other.buffer, data.buffer, 20 * kWord, 700 * kWord,
                          300 * kWord, 0, nullptr, nullptr));
  std::copy_n(&other.expected[20], 300, &data.expected[700]);
  client.advance(data);
  for (cl_uint piece = 0; piece < 8; ++piece) {
    const size_t first = size_t{piece} * 120 + 1;
    ok(cl.EnqueueFillBuffer(client.queue, data.buffer, &piece, kWord, first * kWord, 7 * kWord, 0,
                            nullptr, nullptr));
    std::fill_n(&data.expected[first], 7, piece);
  }
  client.advance(data);
  client.verify(data);
}

void rectangles(Client& client) {
  constexpr size_t kRow = 32;
  constexpr size_t kPitch = kRow * kWord;
  const std::array<size_t, 3> origin{2 * kWord, 3, 0};
  const std::array<size_t, 3> region{5 * kWord, 4, 1};
  const auto paste = [](const Words& from, Words& to) {
    for (size_t row = 3; row < 7; ++row) std::copy_n(&from[row * kRow + 2], 5, &to[row * kRow + 2]);
  };
  Tracked data = client.track();
  const Tracked other = client.track(pattern(7));
  const Words host = pattern(8);
  client.advance(data);
  ok(cl.EnqueueWriteBufferRect(client.queue, data.buffer, CL_FALSE, origin.data(), origin.data(),
                               region.data(), kPitch, 0, kPitch, 0, host.data(), 0, nullptr,
                               nullptr));
  paste(host, data.expected);
  client.advance(data);
  client.verify(data);
  ok(cl.EnqueueCopyBufferRect(client.queue, other.buffer, data.buffer, origin.data(), origin.data(),
                              region.data(), kPitch, 0, kPitch, 0, 0, nullptr, nullptr));
  paste(other.expected, data.expected);
  client.advance(data);
  Words seen(kCount);
  Words wanted(kCount);
  ok(cl.EnqueueReadBufferRect(client.queue, data.buffer, CL_TRUE, origin.data(), origin.data(),
                              region.data(), kPitch, 0, kPitch, 0, seen.data(), 0, nullptr,
                              nullptr));
  paste(data.expected, wanted);
  require(seen == wanted, "the result in the rectangle");
}

// Buffer to image and back, so one kernel writes the image and the other only reads it. With an
// argument the host reads it too.
void images(Client& client) {
  skipUnless(query<cl_bool>(cl.GetDeviceInfo, client.device, CL_DEVICE_IMAGE_SUPPORT), "images");
  cl_program program = client.build(R"(
    kernel void writeImage(global const uint* data, write_only image2d_t image) {
      int i = get_global_id(0);
      write_imageui(image, (int2)(i % 32, i / 32), (uint4)(data[i], 0, 0, 0));
    }
    kernel void readImage(global uint* data, read_only image2d_t image, sampler_t sampler) {
      int i = get_global_id(0);
      data[i] += read_imageui(image, sampler, (int2)(i / 32, i % 32)).x;
    })");
  const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT32};
  const cl_image_desc shape{
      .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 32, .image_height = 32};
  cl_mem image = cl.CreateImage(client.context, 0, &format, &shape, nullptr, Checked());
  cl_sampler sampler = cl.CreateSampler(client.context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE,
                                        CL_FILTER_NEAREST, Checked());
  Tracked data = client.track();
  client.advance(data);
  cl_kernel write = cl.CreateKernel(program, "writeImage", Checked());
  setArguments(write, data.buffer, image);
  enqueue(client.queue, write);
  cl_kernel read = cl.CreateKernel(program, "readImage", Checked());
  setArguments(read, data.buffer, image, sampler);
  enqueue(client.queue, read);
  const Words pixels = data.expected;
  for (size_t item = 0; item < kCount; ++item)
    data.expected[item] += pixels[item % 32 * 32 + item / 32];
  client.advance(data);
  client.verify(data);
  if (!client.arguments.empty()) {
    const std::array<size_t, 3> corner{};
    const std::array<size_t, 3> onePixel{1, 1, 1};
    std::array<uint32_t, 4> pixel{};
    ok(cl.EnqueueReadImage(client.queue, image, CL_TRUE, corner.data(), onePixel.data(), 0, 0,
                           pixel.data(), 0, nullptr, nullptr));
  }
  ok(cl.ReleaseSampler(sampler));
}

/// Between two launches, calls a function of the test's layer that clears a buffer's first word.
/// The arguments name it, and say how it is found.
void callExtension(Client& client) {
  const std::string& name = client.arguments.at(0);
  const std::string& way = client.arguments.at(1);
  auto* platform = query<cl_platform_id>(cl.GetDeviceInfo, client.device, CL_DEVICE_PLATFORM);
  void* function = way == "ForAnyPlatform"
                       ? cl.GetExtensionFunctionAddress(name.c_str())
                       : cl.GetExtensionFunctionAddressForPlatform(platform, name.c_str());
  skipUnless(function != nullptr, "layers");
  Tracked data = client.track();
  client.advance(data);
  if (way != "OnlyLookedUp") {
    using Command = decltype(&clEnqueueReleaseExternalMemObjectsKHR);
    using Other = cl_int (*)(cl_uint, const cl_mem*, cl_command_queue);
    ok(name.starts_with("clEnqueue")
           ? reinterpret_cast<Command>(function)(client.queue, 1, &data.buffer, 0, nullptr, nullptr)
           : reinterpret_cast<Other>(function)(1, &data.buffer, client.queue));
    data.expected[0] = 0;
    say("called");
  }
  client.advance(data);
  client.verify(data);
}

}  // namespace

Scenarios memoryScenarios() {
  return {{"CallExtension", callExtension},
          {"SubBuffers", subBuffers},
          {"BufferPassedTwice", bufferPassedTwice},
          {"OverwrittenByKernel", overwrittenByKernel},
          {"MapAndUnmap", mapAndUnmap},
          {"HostPointers", hostPointers},
          {"ReadBesideUserEvent", readBesideUserEvent},
          {"UnmappedHostPointer", unmappedHostPointer},
          {"AccessFlags", accessFlags},
          {"WritesCopiesAndFills", writesCopiesAndFills},
          {"Rectangles", rectangles},
          {"Images", images}};
}

}  // namespace client
