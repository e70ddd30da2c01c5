// Builds a kernel's arguments in their final place. A braced list or byValue would copy or move
// each of them once more, which shows in the cost of a small launch.
#pragma once

#include <concepts>

#include "device/device.h"

namespace twofold {

template <std::integral Number>
void append(DeviceArguments& arguments, Number number) {
  arguments.emplace_back(std::in_place_type<std::string>, reinterpret_cast<const char*>(&number),
                         sizeof number);
}

inline void append(DeviceArguments& arguments, const std::shared_ptr<Memory>& memory) {
  arguments.emplace_back(memory);
}

inline void append(DeviceArguments& arguments, const DeviceArgument& argument) {
  arguments.push_back(argument);
}

template <class... Values>
DeviceArguments argumentList(const Values&... values) {
  DeviceArguments arguments;
  arguments.reserve(sizeof...(values));
  (append(arguments, values), ...);
  return arguments;
}

}  // namespace twofold
