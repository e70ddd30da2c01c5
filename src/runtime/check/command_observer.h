// Sees each kernel that the protocol launches, Twofold's own among them. Fault injection attaches
// here; without it, every call does nothing.
#pragma once

#include <string_view>

#include <twofold/error.h>

#include "device/device.h"

namespace twofold {

/// What a command on the device does for its launch.
enum class Role : uint8_t { Replicas, Refresh, CheckRecords, Compare };

/// One of the program's launches. A number of 0 stands for Twofold's own work.
struct LaunchName {
  std::string_view kernel;
  uint64_t number = 0;
};

struct Command {
  LaunchName launch;
  Role role = Role::Replicas;
  uint32_t argument = 0;
  /// As it is launched, with its group size.
  Grid grid;
  /// In each replica, if it is self-placed.
  uint32_t chunks = 0;
};

/// An observer has ended the work. It passes through recovery, and leaves the stream failed.
class Interruption : public Error {
 public:
  using Error::Error;
};

class CommandObserver {
 public:
  virtual ~CommandObserver() = default;

  /// Around each command. In between, `extend` completes the arguments of each of its kernels;
  /// `inReach` is memory that the kernel may get to without an argument.
  virtual void begin(Queue& /*queue*/, const Command& /*command*/) {}
  virtual void extend(const KernelManifest& /*manifest*/, DeviceArguments& /*arguments*/,
                      uint32_t /*replica*/, std::span<const DeviceArgument> /*inReach*/) {}
  virtual void end(Queue& /*queue*/) {}

  /// Before the host reads what the commands left. May throw an Interruption.
  virtual void beforeResults(Queue& /*queue*/) {}
  // These may throw an error of the observer's own in place of the runtime's.
  virtual void onDriverFailure(const DriverError& /*error*/) {}
  virtual void onCheckerRefused(const std::string& /*why*/) {}
  /// Whether it can make a replica look as if it never got any unit.
  virtual bool mayStallReplicas() const { return false; }
};

}  // namespace twofold
