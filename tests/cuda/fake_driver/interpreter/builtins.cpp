// printf, assert, and the conditions of graphs.
#include <bit>
#include <cstdio>
#include <cstring>

#include "cuda/fake_driver/driver.h"
#include "cuda/fake_driver/interpreter/thread.h"
#include "support/text.h"

namespace fake {
namespace {

uint64_t load(Thread& thread, ptx::Space space, uint64_t address, size_t bytes) {
  uint64_t value = 0;
  std::memcpy(&value, thread.memoryAt(space, address, bytes, Access::Read), bytes);
  return value;
}

std::string textAt(Thread& thread, uint64_t address) {
  std::string text;
  while (const uint64_t byte = load(thread, ptx::Space::Generic, address + text.size(), 1)) {
    text += static_cast<char>(byte);
  }
  return text;
}

/// Returns the number of arguments, as the device's printf does.
uint64_t print(Thread& thread, const std::string& pattern, uint64_t arguments) {
  uint64_t count = 0;
  const auto take = [&](size_t bytes) {
    ++count;
    arguments = alignedUp(arguments, bytes) + bytes;
    return load(thread, ptx::Space::Generic, arguments - bytes, bytes);
  };
  for (size_t at = 0; at < pattern.size(); ++at) {
    const size_t last =
        pattern[at] == '%' ? pattern.find_first_not_of("#0123456789+- .hlz", at + 1) : at;
    if (last == at || last == std::string::npos || pattern[last] == '%') {
      std::putchar(pattern[at]);
      if (last != std::string::npos) at = last;
      continue;
    }
    const std::string field = pattern.substr(at, last + 1 - at);
    const auto isOneOf = [&](const char* letters) {
      return field.find_first_of(letters) != std::string::npos;
    };
    if (isOneOf("s")) {
      std::printf(field.c_str(), textAt(thread, take(8)).c_str());
    } else if (isOneOf("aAeEfFgG")) {
      std::printf(field.c_str(), std::bit_cast<double>(take(8)));
    } else if (isOneOf("cdiouxXp")) {
      std::printf(field.c_str(), take(isOneOf("lzp") ? 8 : 4));
    } else {
      thread.fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "the interpreter cannot print " + field);
    }
    at = last;
  }
  std::fflush(stdout);
  return count;
}

}  // namespace

uint64_t callBuiltin(Thread& thread, const std::string& name, const std::vector<uint64_t>& places) {
  const auto argument = [&](size_t index, size_t bytes = 8) {
    return load(thread, ptx::Space::Local, places[index], bytes);
  };
  if (name == "vprintf" && places.size() == 2) {
    return print(thread, textAt(thread, argument(0)), argument(1));
  }
  if (name == "cudaGraphSetConditional" && places.size() == 2) {
    std::vector<unsigned>* conditions = thisThread().conditions;
    if (conditions == nullptr || argument(0) - 1 >= conditions->size())
      thread.fail(CUDA_ERROR_ILLEGAL_ADDRESS, "its graph has no such condition");
    return (*conditions)[argument(0) - 1] = argument(1, 4);
  }
  if (name == "__assertfail" && places.size() == 5) {
    thread.fail(CUDA_ERROR_ASSERT,
                twofold::formatted("{}:{}: Assertion `{}` failed.", textAt(thread, argument(1)),
                                   argument(2, 4), textAt(thread, argument(0))));
  }
  thread.fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "the interpreter does not supply " + name);
}

}  // namespace fake
