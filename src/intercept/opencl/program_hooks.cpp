// Keeps each program's source. The program builds its own kernels as always, so it gets the
// driver's own errors and log; ours are built at their first launch.
#include <cstring>

#include "intercept/binary_index.h"
#include "intercept/opencl/watch.h"
#include "runtime/kernels/program_source.h"

namespace twofold::opencl {
namespace {

constexpr const char* kUnknownBinary =
    "its program came from a binary that was not built under Twofold; delete the program's kernel "
    "cache, so that it builds from source";

constexpr const char* kOtherLinkOptions =
    "its program was linked with other options than it was compiled with; give both steps the same";
constexpr const char* kUnknownHeader = "#error Twofold did not see this header created\n";

std::shared_ptr<ProgramEntry> adopt(cl_program program, cl_context context) {
  auto entry =
      std::make_shared<ProgramEntry>(ProgramEntry{program, interceptor().contextFor(context)});
  interceptor().programs.add(program, entry);
  return entry;
}

cl_program createWithSource(cl_context context, cl_uint count, const char** strings,
                            const size_t* lengths, cl_int* status) {
  cl_program program = next().clCreateProgramWithSource(context, count, strings, lengths, status);
  if (!program) return program;
  std::string& text = adopt(program, context)->text.emplace();
  for (cl_uint index = 0; index < count; ++index) {
    const size_t length = lengths && lengths[index] != 0 ? lengths[index] : SIZE_MAX;
    text.append(strings[index], strnlen(strings[index], length));
  }
  return program;
}

cl_program createWithBinary(cl_context context, cl_uint count, const cl_device_id* devices,
                            const size_t* lengths, const unsigned char** binaries,
                            cl_int* binaryStatus, cl_int* status) {
  cl_program program = next().clCreateProgramWithBinary(context, count, devices, lengths, binaries,
                                                        binaryStatus, status);
  if (!program) return program;
  const std::shared_ptr<ProgramEntry> entry = adopt(program, context);
  entry->whyNoSource = kUnknownBinary;
  std::optional<ProgramSource> common;
  for (cl_uint index = 0; index < count; ++index) {
    const auto source =
        recallSource(binaryKey({reinterpret_cast<const char*>(binaries[index]), lengths[index]}));
    if (!source || (common && encode(*common) != encode(*source))) return program;
    common = source;
  }
  if (common) entry->source = std::make_shared<const ProgramSource>(std::move(*common));
  return program;
}

// The driver does not rebuild a program that has kernels, and some of them may be ours.
void releaseOwnKernels(ProgramEntry& program) {
  const std::scoped_lock lock(program.context->mutex);
  if (program.kernels.empty()) return;
  program.context->settle();
  forEachSampler(*program.context, &Sampler::finishSamples);
  program.kernels.clear();
}

using Headers = std::map<std::string, std::string>;
using Notify = void(CL_CALLBACK*)(cl_program, void*);

// `translate` builds or compiles it for `count` devices, or for all if that is 0.
cl_int captureAround(cl_program program, cl_uint count, const char* options, const Headers& headers,
                     const std::function<cl_int()>& translate) {
  const std::shared_ptr<ProgramEntry> entry = interceptor().programs.find(program);
  if (entry) releaseOwnKernels(*entry);
  if (!entry || !entry->text) return translate();

  // Before the build, whose callback may already launch.
  auto source = std::make_shared<const ProgramSource>(
      captureSource(*entry->text, options ? options : "", ProgramSource().name, headers));
  std::unique_lock lock(entry->context->mutex);
  std::swap(entry->source, source);
  lock.unlock();
  const cl_int status = translate();
  lock.lock();
  if (status != CL_SUCCESS) {
    entry->source = source;
  } else if (source && source->options != entry->source->options &&
             query<cl_uint>(next().clGetProgramInfo, program, CL_PROGRAM_NUM_DEVICES) > count &&
             count != 0) {
    entry->text.reset();
    entry->source.reset();
    entry->whyNoSource = "its program was built with different options for different devices";
  }
  return status;
}

cl_int build(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
             Notify notify, void* data) {
  return captureAround(program, count, options, {}, [&] {
    return next().clBuildProgram(program, count, devices, options, notify, data);
  });
}

cl_int compile(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
               cl_uint headerCount, const cl_program* texts, const char** names, Notify notify,
               void* data) {
  // Of several with one name, the first counts.
  Headers headers;
  for (cl_uint index = 0; texts && names && index < headerCount; ++index) {
    const std::shared_ptr<ProgramEntry> header = interceptor().programs.find(texts[index]);
    if (!names[index]) continue;
    headers.try_emplace(names[index], header && header->text ? *header->text : kUnknownHeader);
  }
  return captureAround(program, count, options, headers, [&] {
    return next().clCompileProgram(program, count, devices, options, headerCount, texts, names,
                                   notify, data);
  });
}

cl_program link(cl_context context, cl_uint count, const cl_device_id* devices, const char* options,
                cl_uint inputCount, const cl_program* inputs, Notify notify, void* data,
                cl_int* status) {
  // First, since the callback may release them.
  std::vector<ProgramSource> sources;
  for (cl_uint index = 0; inputs && index < inputCount; ++index) {
    const std::shared_ptr<ProgramEntry> input = interceptor().programs.find(inputs[index]);
    if (!input) continue;
    const std::scoped_lock lock(input->context->mutex);
    if (input->source) sources.push_back(*input->source);
  }
  cl_program program = next().clLinkProgram(context, count, devices, options, inputCount, inputs,
                                            notify, data, status);
  if (!program || sources.size() != inputCount) return program;
  const std::shared_ptr<ProgramEntry> entry = adopt(program, context);
  entry->whyNoSource = kOtherLinkOptions;
  if (std::optional<ProgramSource> source = linkSources(sources, options ? options : ""))
    entry->source = std::make_shared<const ProgramSource>(std::move(*source));
  return program;
}

cl_int getInfo(cl_program program, cl_program_info key, size_t size, void* value, size_t* sizeOut) {
  if (key != CL_PROGRAM_BINARIES || !value)
    return next().clGetProgramInfo(program, key, size, value, sizeOut);
  const auto sizes = queryList<size_t>(next().clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
  const cl_int status = next().clGetProgramInfo(program, key, size, value, sizeOut);
  const std::shared_ptr<ProgramEntry> entry = interceptor().programFor(program);
  if (status != CL_SUCCESS || !entry) return status;
  const std::scoped_lock lock(entry->context->mutex);
  const auto* binaries = static_cast<const char* const*>(value);
  for (size_t index = 0; entry->source && index < std::min(sizes.size(), size / sizeof(char*));
       ++index) {
    if (!binaries[index] || sizes[index] == 0) continue;
    rememberSource(binaryKey({binaries[index], sizes[index]}), *entry->source);
  }
  return status;
}

cl_int retain(cl_program program) {
  if (interceptor().programs.find(program)) {
    interceptor().programs.retain(program);
  } else if (auto regained = interceptor().programFor(program)) {
    interceptor().programs.add(program, std::move(regained));
  }
  return next().clRetainProgram(program);
}

}  // namespace

void hookPrograms(Api& hooks) {
  hooks.clCreateProgramWithSource = createWithSource;
  hooks.clCreateProgramWithBinary = createWithBinary;
  hooks.clBuildProgram = build;
  hooks.clCompileProgram = compile;
  hooks.clLinkProgram = link;
  hooks.clGetProgramInfo = getInfo;
  countReferences<&Interceptor::programs, &Api::clRetainProgram, &Api::clReleaseProgram>(hooks);
  hooks.clRetainProgram = retain;
}

}  // namespace twofold::opencl
