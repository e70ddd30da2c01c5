// The kernels of kernels.cl in a session, on the device that TWOFOLD_DEVICE names.
#pragma once

#include <numeric>

#include <gmock/gmock.h>
#include <twofold/session.h>

#include "device/devices.h"

namespace twofold {
namespace embedded {
std::string_view faultKernels();
std::string_view faultKernelsPtx();
}  // namespace embedded

namespace test {

using Words = std::vector<uint32_t>;

/// Kept open, because a CUDA context takes long to start again.
inline const DeviceInfo& deviceInfo() {
  static const std::shared_ptr<Device> kDevice = openDevice("");
  return kDevice->info();
}

struct Work {
  /// Enough that every unit of a GPU gets some.
  static constexpr size_t kGroupsPerUnit = 8;

  static size_t itemsFor(size_t groupsPerUnit = kGroupsPerUnit) {
    return 32 * (deviceInfo().units > 16 ? groupsPerUnit * deviceInfo().units : 16);
  }

  explicit Work(Session& inSession, size_t groupsPerUnit = kGroupsPerUnit)
      : Work(inSession, embedded::faultKernels(), embedded::faultKernelsPtx(), groupsPerUnit) {}

  Work(Session& inSession, std::string_view openCl, std::string_view ptx,
       size_t groupsPerUnit = kGroupsPerUnit)
      : session(&inSession),
        source(deviceInfo().language == Language::Ptx ? ptx : openCl),
        items(itemsFor(groupsPerUnit)) {
    std::iota(counting.begin(), counting.end(), 0);
    session->write(in, std::as_bytes(std::span(counting)));
  }

  void launch(const std::string& name, const std::vector<Argument>& arguments,
              size_t groupSize = 32) {
    if (!kernels.contains(name)) kernels.emplace(name, session->createKernel(source, name));
    session->launch(kernels.at(name), {{items}, {groupSize}}, arguments);
  }

  Words read(const Buffer& buffer) const {
    Words words(items);
    session->read(buffer, std::as_writable_bytes(std::span(words)));
    return words;
  }

  /// `counting` after so many launches of scale or update.
  Words after(int steps) const {
    Words words = counting;
    for (uint32_t& word : words) {
      for (int step = 0; step < steps; ++step) word = 3 * word + 1;
    }
    return words;
  }

  Session* session;
  std::string source;
  size_t items;
  Words counting = Words(items);
  Buffer in = session->createBuffer(items * sizeof(uint32_t));
  Buffer out = session->createBuffer(items * sizeof(uint32_t));
  std::map<std::string, Kernel> kernels;
};

}  // namespace test
}  // namespace twofold
