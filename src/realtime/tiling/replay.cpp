#include "realtime/tiling/replay.h"

namespace twofold::tiling {
namespace {

/// Starting a graph costs as much as a few launches.
constexpr size_t kFewestRecorded = 4;

struct Command {
  Queue* queue = nullptr;
  /// If it is set, the rest is not.
  Queue* awaited = nullptr;
  DeviceKernel* kernel = nullptr;
  DeviceArguments arguments;
  Grid grid;
};

DeviceArguments ownArguments(const RecordedLaunch& launch, const Substitutes& substitutes) {
  DeviceArguments arguments;
  auto buffer = launch.buffers.begin();
  for (const LaunchArgument& argument : launch.arguments) {
    const auto substitute = argument.region ? substitutes.find(*buffer++) : substitutes.end();
    arguments.push_back(substitute == substitutes.end() ? argument.value : substitute->second);
  }
  return arguments;
}

void placeOnPart(Command& command, const RecordedLaunch& launch, const BuiltVariant& variant,
                 const Step& step) {
  const size_t axis = launch.cutAxis();
  command.grid.local = launch.groupSize;
  if (step.kind == Step::Kind::Part)
    command.grid.global.at(axis) = (step.end - step.begin) * launch.groupSize.at(axis);
  Extent first{};
  first.at(axis) = step.begin;
  for (const auto [kind, dimension] : variant.manifest.extraParameters) {
    const Extent& values = kind == Parameter::FirstGroup ? first : launch.groups;
    command.arguments.push_back(byValue(static_cast<uint32_t>(values.at(dimension))));
  }
}

}  // namespace

Queue& Replayer::queue(uint32_t number) {
  while (queues_.size() <= number)
    queues_.push_back(ownQueues_.emplace_back(device_->createQueue()).get());
  return *queues_[number];
}

const BuiltVariant* Replayer::variantFor(const RecordedLaunch& launch, Step::Kind kind) const {
  const bool early = device_->info().startsEarly;
  if (kind == Step::Kind::Whole && (!early || !launch.hasGroups())) return nullptr;
  try {
    return &launch.onPart(Instrument::None, early);
  } catch (const Unprotectable&) {
    if (kind == Step::Kind::Part) throw;
    return nullptr;
  }
}

std::function<void()> Replayer::prepare(std::span<const RecordedLaunch> launches,
                                        std::span<const Step> steps,
                                        const Substitutes& substitutes) {
  const auto commands = std::make_shared<std::vector<Command>>();
  commands->reserve(steps.size());
  std::array<bool, kMostQueues> followsLaunch{};
  for (const Step& step : steps) {
    Command& command = commands->emplace_back(Command{&queue(step.queue)});
    const bool waits = step.kind == Step::Kind::Wait;
    const bool mayOverlap = std::exchange(followsLaunch.at(step.queue), !waits);
    if (waits) {
      command.awaited = &queue(step.otherQueue);
      continue;
    }
    const RecordedLaunch& launch = launches[step.launch];
    const BuiltVariant* variant = variantFor(launch, step.kind);
    command.kernel = variant ? variant->code.get() : &launch.kernel->original();
    command.arguments = ownArguments(launch, substitutes);
    command.grid = launch.grid;
    command.grid.startsEarly = variant && mayOverlap && device_->info().startsEarly;
    if (variant) placeOnPart(command, launch, *variant, step);
  }
  const auto enqueue = [commands] {
    for (const Command& command : *commands) {
      if (command.awaited) {
        command.queue->waitFor(*command.awaited);
      } else {
        command.queue->launch(*command.kernel, command.arguments, command.grid);
      }
    }
  };
  return steps.size() < kFewestRecorded ? enqueue : queue(0).record(enqueue);
}

}  // namespace twofold::tiling
