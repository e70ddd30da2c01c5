#include "runtime/rig.h"

#include <numeric>

#include "device/devices.h"

namespace twofold {
namespace {

constexpr const char* kKernels = R"(
__kernel void update(__global uint* values) { values[get_global_id(0)] = 3 * values[get_global_id(0)] + 1; }
__kernel void copy(__global const uint* from, __global uint* to) { to[get_global_id(0)] = from[get_global_id(0)]; }
__kernel void scatter(__global uint* places, __global uint* to) {
  to[places[get_global_id(0)]] = 7;
  places[get_global_id(0)] = places[get_global_id(0)] != ~0u;
}
__kernel void mark(__global const uint* places, __global uint* to) { to[places[get_global_id(0)]] = 7; }
__kernel void mark_once(__global const uint* places, __global uint* to) {
  const uint place = places[get_global_id(0)];
  if (to[place] == 0) to[place] = 7;
}
__kernel void visit(__global uint* seen, __global uint* any) {
  if (seen[get_global_id(0)] == 0) seen[get_global_id(0)] = *any = 1;
}
__kernel void last_writer(__global uint* winner) { atomic_xchg(winner, get_global_id(0)); }

// The paper's validation kernels. `replica` holds 0, and its mirror 1. They update `runs` in place,
// because without recovery such a launch takes no fingerprints, which would differ.
uint __twofold_unit(void);
__kernel void count_cells(__global const uint* replica, __global uint* counts, __global uint* runs) {
  if (get_global_id(0) == 0) ++*runs;
  atomic_inc(counts + *replica * get_global_size(0) + get_global_id(0));
}
__kernel void map_units(__global const uint* replica, __global uint* units, __global uint* runs) {
  if (get_global_id(0) == 0) ++*runs;
  units[*replica * get_global_size(0) + get_global_id(0)] = __twofold_unit();
})";

using Observer = std::function<void(ObservedLaunch&)>;

struct NamedKernel : DeviceKernel {
  bool takesMemory(size_t argument) const override { return real->takesMemory(argument); }

  std::string name;
  std::shared_ptr<DeviceKernel> real;
};

struct NamingProgram : DeviceProgram {
  explicit NamingProgram(std::unique_ptr<DeviceProgram> program) : real(std::move(program)) {}

  std::shared_ptr<DeviceKernel> kernel(const std::string& name) override {
    const auto named = std::make_shared<NamedKernel>();
    named->name = name;
    named->real = real->kernel(name);
    return named;
  }
  std::string binary() override { return real->binary(); }

  std::unique_ptr<DeviceProgram> real;
};

struct ObservedQueue : Queue {
  ObservedQueue(std::unique_ptr<Queue> queue, const Observer& rigsObserver)
      : real(std::move(queue)), observer(&rigsObserver) {}

  void launch(DeviceKernel& kernel, const DeviceArguments& arguments, const Grid& grid) override {
    const auto& named = static_cast<NamedKernel&>(kernel);
    ObservedLaunch seen{named.name, {arguments}, real.get()};
    seen.proceed = [&] { real->launch(*named.real, seen.arguments[0], grid); };
    (*observer)(seen);
  }
  void launchOnPartitions(DeviceKernel& kernel, const std::array<DeviceArguments, 2>& arguments,
                          const Grid& grid) override {
    const auto& named = static_cast<NamedKernel&>(kernel);
    ObservedLaunch seen{named.name, arguments, real.get()};
    seen.proceed = [&] { real->launchOnPartitions(*named.real, seen.arguments, grid); };
    (*observer)(seen);
  }
  void forkToPartitions(const std::function<void(size_t, void*)>& enqueue) override {
    real->forkToPartitions(enqueue);
  }
  void zero(Memory& memory, size_t offset, size_t size) override {
    real->zero(memory, offset, size);
  }
  void copy(Memory& from, size_t fromOffset, Memory& to, size_t toOffset, size_t size) override {
    real->copy(from, fromOffset, to, toOffset, size);
  }
  std::function<bool()> watchEnd() override { return real->watchEnd(); }
  void waitFor(Queue& other) override { real->waitFor(*static_cast<ObservedQueue&>(other).real); }
  void read(Memory& memory, size_t offset, std::span<std::byte> bytes) override {
    real->read(memory, offset, bytes);
  }
  void write(Memory& memory, size_t offset, std::span<const std::byte> bytes) override {
    real->write(memory, offset, bytes);
  }
  void finish() override { real->finish(); }

  std::unique_ptr<Queue> real;
  const Observer* observer;
};

struct ObservedDevice : Device {
  explicit ObservedDevice(const Observer& rigsObserver) : observer(&rigsObserver) {}

  const DeviceInfo& info() const override { return real->info(); }
  bool hasPartitions() override { return real->hasPartitions(); }
  uint32_t clusterOf(uint32_t unit) const override { return real->clusterOf(unit); }
  std::shared_ptr<Memory> allocate(size_t size, std::span<const std::byte> contents) override {
    return real->allocate(size, contents);
  }
  std::unique_ptr<Queue> createQueue() override {
    return std::make_unique<ObservedQueue>(real->createQueue(), *observer);
  }
  std::shared_ptr<Memory> adoptMemory(void* handle) override { return real->adoptMemory(handle); }
  std::unique_ptr<Queue> adoptQueue(void* handle) override {
    return std::make_unique<ObservedQueue>(real->adoptQueue(handle), *observer);
  }
  std::unique_ptr<DeviceProgram> build(const std::string& code,
                                       const std::vector<std::string>& options) override {
    return std::make_unique<NamingProgram>(real->build(code, options));
  }
  std::unique_ptr<DeviceProgram> load(const std::string& binary,
                                      const std::vector<std::string>& options) override {
    return std::make_unique<NamingProgram>(real->load(binary, options));
  }

  // One for all tests, because a GPU takes long to open.
  static inline std::shared_ptr<Device>& real = *new std::shared_ptr<Device>;
  const Observer* observer;
};

// It never runs unprotected.
struct Request : LaunchRequest {
  Request(std::vector<LaunchArgument> values, const Grid& ofLaunch)
      : given(std::move(values)), shape(ofLaunch) {}

  Grid grid() override { return shape; }
  std::vector<LaunchArgument> arguments(const KernelManifest& /*manifest*/) override {
    return given;
  }
  std::vector<Touch> reach() override { return {}; }
  bool runOnce() override { return false; }

  std::vector<LaunchArgument> given;
  Grid shape;
};

}  // namespace

Rig::Rig(const Options& options) {
  if (!ObservedDevice::real) ObservedDevice::real = openDevice("");
  protector =
      std::make_shared<Protector>(std::make_shared<ObservedDevice>(onLaunch),
                                  std::make_shared<Run>(options, std::make_unique<Journal>()));
  restartStream();
}

Rig::~Rig() { stream->queue().finish(); }

void Rig::restartStream() { stream = protector->createStream(protector->device().createQueue()); }

std::string Rig::whyUnsupported() const {
  try {
    placing();
    return "";
  } catch (const Unprotectable& why) {
    return why.what();
  }
}

TestBuffer Rig::buffer(const std::vector<uint32_t>& words) const {
  const auto bytes = std::as_bytes(std::span(words));
  return {protector->device().allocate(bytes.size(), bytes),
          {std::make_shared<Allocation>(bytes.size()), {0, bytes.size()}}};
}

std::vector<uint32_t> Rig::peek(Memory& memory, size_t words) const {
  return readWords(stream->queue(), memory, 0, words);
}

std::vector<uint32_t> Rig::read(const TestBuffer& buffer) const {
  stream->beforeAccess(buffer.region, Access::Read);
  return peek(*buffer.memory, buffer.region.range.size / sizeof(uint32_t));
}

void Rig::write(const TestBuffer& buffer, size_t first, const std::vector<uint32_t>& words) const {
  const ByteRange range{first * sizeof(uint32_t), words.size() * sizeof(uint32_t)};
  stream->beforeAccess({buffer.region.allocation, range}, Access::Write);
  writeWords(stream->queue(), *buffer.memory, first, words);
}

void Rig::launch(const std::string& kernel, size_t items, std::vector<LaunchArgument> arguments) {
  std::shared_ptr<RewrittenKernel>& code = kernels_[kernel];
  if (!code) {
    // The driver does not know __twofold_unit.
    const std::string source = kKernels;
    code = protector->createKernel(
        std::make_shared<ProgramSource>(ProgramSource{.text = source}), kernel, [=, this] {
          return protector->run()
              .kernels.build(protector->device(), source.substr(0, source.find("// The paper's")))
              ->kernel(kernel);
        });
  }
  Request request(std::move(arguments), {.global = {items, 1, 1}, .local = Extent{32, 1, 1}});
  const Dispatched result = protector->dispatcher().dispatch(*stream, code, request);
  if (result.reason) throw Unprotectable(*result.reason);
}

std::vector<uint32_t> counting(size_t words) {
  std::vector<uint32_t> values(words);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Memory& controlBlockOf(const ObservedLaunch& launch, size_t ownArguments) {
  return *std::get<std::shared_ptr<Memory>>(launch.arguments[0].at(ownArguments));
}

void PrintTo(const Options& options, std::ostream* stream) {
  *stream << nameOf(options.scheme) << " "
          << toEnvironment(options).at("TWOFOLD_PLACEMENT").value();
}

}  // namespace twofold
