// Where kernels come from.
#include <array>
#include <cstdio>
#include <fstream>
#include <iterator>

#include <dlfcn.h>

#include "intercept/client/client.h"

namespace client {
namespace {

void advanceWith(Client& client, cl_program program, Tracked& data, const char* name = "advance") {
  cl_kernel kernel = cl.CreateKernel(program, name, Checked());
  setArguments(kernel, data.buffer);
  enqueue(client.queue, kernel);
  advanceOnHost(data.expected);
  ok(cl.ReleaseKernel(kernel));
}

// Builds from source and saves the binary, unless the file in the first argument exists.
void cachedBinary(Client& client) {
  const std::string& path = client.arguments.at(0);
  cl_program program = nullptr;
  if (std::ifstream file{path, std::ios::binary}) {
    const std::vector<unsigned char> binary(std::istreambuf_iterator<char>(file), {});
    const unsigned char* bytes = binary.data();
    const size_t size = binary.size();
    program = cl.CreateProgramWithBinary(client.context, 1, &client.device, &size, &bytes, nullptr,
                                         Checked());
    ok(cl.BuildProgram(program, 1, &client.device, "", nullptr, nullptr));
    say("from the binary");
  } else {
    program = client.build(kAdvanceSource);
    std::string binary(query<size_t>(cl.GetProgramInfo, program, CL_PROGRAM_BINARY_SIZES), '\0');
    char* bytes = binary.data();
    ok(cl.GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, static_cast<void*>(&bytes),
                         nullptr));
    std::ofstream(path, std::ios::binary) << binary;
  }
  Tracked data = client.track();
  advanceWith(client, program, data);
  client.verify(data);
}

// Each launch must use the header as it was at the build. The first argument is a directory.
void changingInclude(Client& client) {
  const std::string& directory = client.arguments.at(0);
  const std::string header = directory + "/amount.h";
  const auto buildWith = [&](int amount) {
    std::ofstream(header) << "#define AMOUNT " << amount << "\n";
    // NVIDIA's own cache looks only at the source and the options.
    return client.build(
        "#include \"amount.h\"\n"
        "kernel void addAmount(global uint* data) { data[get_global_id(0)] += AMOUNT; }",
        "-I " + directory + " -DBUILD=" + std::to_string(amount));
  };
  Tracked data = client.track();
  const auto launch = [&](cl_program program, cl_uint amount) {
    cl_kernel kernel = cl.CreateKernel(program, "addAmount", Checked());
    setArguments(kernel, data.buffer);
    enqueue(client.queue, kernel);
    for (cl_uint& word : data.expected) word += amount;
    client.verify(data);
  };
  cl_program first = buildWith(10);
  cl_program second = buildWith(200);
  launch(first, 10);
  require(std::remove(header.c_str()) == 0, "the header to be deleted");
  launch(second, 200);
}

// Prints what must match a bare run.
void deviceMacros(Client& client) {
  cl_program program = client.build(R"(
    kernel void macros(global uint* out) {
      uint flags = 0;
    #ifdef cl_khr_fp64
      flags |= 1;
    #endif
    #if defined(cl_khr_fp16)
      flags |= 2;
    #endif
    #ifdef __IMAGE_SUPPORT__
      flags |= 4;
    #endif
    #ifdef __NV_CL_C_VERSION
      flags |= 8;
    #endif
    #if defined(__SPIRV__) || defined(__SPIR__)
      flags |= 16;
    #endif
    #ifdef __FAST_RELAXED_MATH__
      flags |= 32;
    #endif
      size_t i = get_global_id(0);
      out[i] = i == 0 ? __OPENCL_VERSION__ : i == 1 ? __OPENCL_C_VERSION__ : i == 2 ? flags : GIVEN;
    })",
                                    "-D GIVEN=(6*7) -cl-fast-relaxed-math");
  cl_kernel kernel = cl.CreateKernel(program, "macros", Checked());
  const Tracked out = client.track();
  setArguments(kernel, out.buffer);
  enqueue(client.queue, kernel);
  const Words values = client.read(out.buffer, 4);
  require(values[0] >= 100 && values[3] == 42, "a version, and the macro from the options");
  for (const cl_uint value : values) say(std::to_string(value));
}

void rebuiltProgram(Client& client) {
  cl_program program =
      client.createProgram("kernel void addAmount(global uint* d) { d[get_global_id(0)] += N; }");
  Tracked data = client.track();
  for (const cl_uint amount : {1, 20}) {
    const std::string options = "-DN=" + std::to_string(amount);
    ok(cl.BuildProgram(program, 0, nullptr, options.c_str(), nullptr, nullptr));
    cl_kernel kernel = nullptr;
    ok(cl.CreateKernelsInProgram(program, 1, &kernel, nullptr));
    setArguments(kernel, data.buffer);
    ok(cl.ReleaseEvent(enqueue(client.queue, kernel)));
    for (cl_uint& word : data.expected) word += amount;
    client.verify(data);
    ok(cl.Finish(client.queue));
    ok(cl.ReleaseKernel(kernel));
  }
}

cl_program compiled(Client& client, const std::string& source, const char* options,
                    const char* header = "") {
  cl_program program = client.createProgram(source);
  cl_program text = client.createProgram(std::string(header) + "\n");
  const char* name = "given.h";
  ok(cl.CompileProgram(program, 1, &client.device, options, 1, &text, &name, nullptr, nullptr));
  return program;
}

cl_program linked(Client& client, const std::vector<cl_program>& parts, const char* options = "") {
  return cl.LinkProgram(client.context, 1, &client.device, options, parts.size(), parts.data(),
                        nullptr, nullptr, Checked());
}

// Neither source may see the other's macros, header or private function.
void linkedProgram(Client& client) {
  cl_program caller = compiled(client, R"(
      #include "given.h"
      static uint step(uint x) { return x + AMOUNT; }
      uint tripled(uint x);
      kernel void linked(global uint* d) { d[get_global_id(0)] = step(tripled(d[get_global_id(0)])); })",
                               "-DIN_CALLER", "#define AMOUNT 1");
  cl_program callee = compiled(client, R"(
      #include "given.h"
      #ifdef IN_CALLER
      #error a macro of the other source
      #endif
      static uint step(uint x) { return x * AMOUNT; }
      uint tripled(uint x) { return step(x); })",
                               "", "#define AMOUNT 3");
  Tracked data = client.track();
  client.advance(data);
  advanceWith(client, linked(client, {caller, linked(client, {callee}, "-create-library")}), data,
              "linked");
  client.advance(data);
  client.verify(data);
}

void linkedWithOtherOptions(Client& client) {
  Tracked data = client.track();
  advanceWith(client, linked(client, {compiled(client, kAdvanceSource, "-cl-denorms-are-zero")}),
              data);
  client.verify(data);
}

void commandBuffer(Client& client) {
  skipUnless(
      client.deviceText(CL_DEVICE_EXTENSIONS).find("cl_khr_command_buffer") != std::string::npos,
      "command buffers");
  auto* platform = query<cl_platform_id>(cl.GetDeviceInfo, client.device, CL_DEVICE_PLATFORM);
#define CLIENT_EXTENSION(name) \
  reinterpret_cast<decltype(&(name))>(cl.GetExtensionFunctionAddressForPlatform(platform, #name))
  Tracked data = client.track();
  cl_kernel kernel = client.kernel("advance");
  setArguments(kernel, data.buffer);
  cl_command_buffer_khr commands =
      CLIENT_EXTENSION(clCreateCommandBufferKHR)(1, &client.queue, nullptr, Checked());
  ok(CLIENT_EXTENSION(clCommandNDRangeKernelKHR)(commands, nullptr, nullptr, kernel, 1, nullptr,
                                                 &kCount, &kGroup, 0, nullptr, nullptr, nullptr));
  ok(CLIENT_EXTENSION(clFinalizeCommandBufferKHR)(commands));
  client.advance(data);
  ok(CLIENT_EXTENSION(clEnqueueCommandBufferKHR)(0, nullptr, commands, 0, nullptr, nullptr));
  advanceOnHost(data.expected);
  client.advance(data);
  client.verify(data);
}

// Prints the status and the log.
void brokenSource(Client& client) {
  cl_program program = client.createProgram("kernel void k(global int* p) { *p = undeclared; }");
  say(std::to_string(cl.BuildProgram(program, 1, &client.device, "", nullptr, nullptr)));
  std::array<char, 16384> log{};
  ok(cl.GetProgramBuildInfo(program, client.device, CL_PROGRAM_BUILD_LOG, log.size(), log.data(),
                            nullptr));
  say(log.data());
  Tracked data = client.track();
  client.advance(data);
  client.verify(data);
}

// Without a preload, only a loader that supports layers can have opened the library.
void requireLayers(Client& /*client*/) {
  const char* layer = std::getenv("OPENCL_LAYERS");
  require(layer != nullptr, "a layer to look for");
  skipUnless(dlopen(layer, RTLD_NOW | RTLD_NOLOAD) != nullptr, "a loader that supports layers");
}

}  // namespace

Scenarios programScenarios() {
  return {{"CachedBinary", cachedBinary},   {"ChangingInclude", changingInclude},
          {"DeviceMacros", deviceMacros},   {"RebuiltProgram", rebuiltProgram},
          {"LinkedProgram", linkedProgram}, {"LinkedWithOtherOptions", linkedWithOtherOptions},
          {"CommandBuffer", commandBuffer}, {"BrokenSource", brokenSource},
          {"RequireLayers", requireLayers}};
}

}  // namespace client
