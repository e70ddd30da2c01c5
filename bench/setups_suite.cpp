#include <algorithm>

#include "bench/bare_run.h"
#include "bench/suites.h"
#include "device/devices.h"
#include "manifest/control_block.h"
#include "runtime/launch/enqueue_replicas.h"
#include "runtime/protector.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

constexpr uint32_t kMostLaunchesPerSample = 200;

struct Setup {
  const char* name;
  size_t replicas;
  /// Replicas keep to their units, rather than going where the hardware puts them.
  bool constrained;
};

constexpr std::array kPersistentSetups{Setup{"HalfFree", 1, false}, Setup{"HalfConst", 1, true},
                                       Setup{"RedunFree", 2, false}, Setup{"RedunConst", 2, true}};

// The product's self-placed kernel, on duplicated data, without its checker.
class PersistentRun {
 public:
  PersistentRun(const std::shared_ptr<Protector>& protector,
                const std::shared_ptr<RewrittenKernel>& kernel, const BareRun& data,
                const Grid& grid, const Setup& setup)
      : checker_(&protector->checker()), queue_(&data.queue()), setup_(setup) {
    const Extent group = grid.local.value_or(Extent{});
    plan_ = {
        .kernel = kernel,
        .variant = &kernel->variant({.instrument = Instrument::None, .twinInputs = true}, group),
        .originalGrid = grid,
        .groupSize = group,
        .chunking = chunkForSelfPlacement({grid.global[0] / group[0], grid.global[1] / group[1], 1},
                                          volume(group), protector->device().info())};
    for (const DeviceArgument& value : data.arguments()) {
      PlannedArgument& argument = plan_.arguments.emplace_back(PlannedArgument{{value}});
      const auto* memory = std::get_if<std::shared_ptr<Memory>>(&value);
      argument.twin = memory ? (*memory)->view(data.copyBytes(), data.copyBytes()) : value;
    }
    std::vector<uint32_t> sides = protector->units().sides();
    if (!setup.constrained)
      std::ranges::fill(sides, setup.replicas == 2 ? uint32_t{layout::kSideByGroup} : 0);
    if (setup.replicas == 1) std::ranges::replace(sides, 1U, uint32_t{layout::kSideExcluded});
    if (setup.replicas == 1 && !setup.constrained) {
      plan_.chunking.residentGroups = std::max<size_t>(plan_.chunking.residentGroups / 2, 1);
    }
    control_ = checker_->createControlBlock(sides, kMostLaunchesPerSample);
    records_ = checker_->createRecords(plan_.chunking.chunks);
  }

  // A side that got no group would look fast, so such a sample is taken again with more groups.
  double measure(size_t launches) {
    constexpr int kMostTries = 12;
    const size_t words = launches * checker_->slotWords();
    LaunchPlan plan = plan_;
    for (int attempt = 0; attempt < kMostTries; ++attempt, plan.chunking.residentGroups *= 2) {
      queue_->zero(*control_, checker_->slotOffset(0) * sizeof(uint32_t), words * sizeof(uint32_t));
      queue_->finish();
      uint32_t slot = 0;
      const double time = millisecondsPerLaunch(
          launches,
          [&] {
            enqueueReplicas(*queue_, plan, {control_, records_, checker_->slotOffset(slot++), 1},
                            checker_->observer());
          },
          [&] { queue_->finish(); });
      if (allFinished(readWords(*queue_, *control_, checker_->slotOffset(0), words))) return time;
    }
    throw Error(formatted("{} never got units on both sides; is the device busy?", setup_.name));
  }

 private:
  bool allFinished(const std::vector<uint32_t>& slots) const {
    for (size_t slot = 0; slot < slots.size(); slot += checker_->slotWords()) {
      for (size_t replica = 0; replica < setup_.replicas; ++replica) {
        if (slots[slot + layout::kTickets + replica] < plan_.chunking.chunks) return false;
      }
    }
    return true;
  }

  const Checker* checker_;
  Queue* queue_;
  Setup setup_;
  LaunchPlan plan_;
  std::shared_ptr<Memory> control_;
  std::shared_ptr<Memory> records_;
};

std::vector<Result> timeCase(const std::shared_ptr<Protector>& protector, const Case& benchmark,
                             const Inputs& inputs, bool quick) {
  Device& device = protector->device();
  const BareRun data(device, inputs, 2);
  const auto program = device.build(kernelSource(), {"-DDOUBLED=" + benchmark.kernel});
  const Grid grid = benchmark.grid(inputs.n);
  Grid doubledGrid = grid;
  doubledGrid.dimensions = 3;
  doubledGrid.global[2] = 2;
  const auto plain = [&](const std::shared_ptr<DeviceKernel>& kernel, const Grid& shape) {
    return [&data, kernel, shape](size_t launches) {
      return millisecondsPerLaunch(
          launches, [&] { data.queue().launch(*kernel, data.arguments(), shape); },
          [&] { data.queue().finish(); });
    };
  };

  size_t launches = 1;
  std::vector<Contender> contenders;
  const auto add = [&](const char* name, size_t replicas, std::function<double(size_t)> measure) {
    data.queue().zero(*data.buffers()[2], 0, 2 * data.copyBytes());
    measure(1);
    for (size_t copy = 0; copy < replicas; ++copy)
      benchmark.verify(inputs, data.output(copy), name);
    if (contenders.empty() && !quick) {
      launches = std::min<size_t>(launchesPerSample(measure(1)), kMostLaunchesPerSample);
    }
    contenders.push_back({name, [&launches, run = std::move(measure)] { return run(launches); }});
  };
  add("Original", 1, plain(program->kernel(benchmark.kernel), grid));
  add("Originalx2", 2, plain(program->kernel("doubled"), doubledGrid));
  const auto kernel = protector->createKernel(
      std::make_shared<ProgramSource>(ProgramSource{.text = kernelSource()}), benchmark.kernel,
      nullptr);
  for (const Setup& setup : kPersistentSetups) {
    const auto run = std::make_shared<PersistentRun>(protector, kernel, data, grid, setup);
    add(setup.name, setup.replicas, [run](size_t count) { return run->measure(count); });
  }
  const size_t samples = device.info().isCpu ? 3 : 15;
  return timeSideBySide(formatted("{} {}", benchmark.name, inputs.n), contenders,
                        quick ? 1 : samples);
}

}  // namespace

std::vector<Result> setupsSuite(const Arguments& arguments, const DeviceInfo& /*device*/) {
  const auto protector = std::make_shared<Protector>(
      openDevice(arguments.device),
      std::make_shared<Run>(Options{.placement = Placement::Self}, std::make_unique<Journal>()));
  protector->units().placingFor(Scheme::Diverse);  // Says why, if the device cannot place replicas.
  std::vector<Result> results;
  for (const Case& benchmark : casesNamed(arguments.onlyCase)) {
    if (!benchmark.inPaper) continue;
    for (const int side : arguments.quick ? std::vector{64} : std::vector{672, 1024, 1344}) {
      const auto timed = timeCase(protector, benchmark, Inputs(side), arguments.quick);
      results.insert(results.end(), timed.begin(), timed.end());
    }
  }
  return results;
}

}  // namespace twofold::bench
