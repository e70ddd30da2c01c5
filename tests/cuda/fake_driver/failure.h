#pragma once

#include <string>

// What cuda.h declares is what this library exports.
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

namespace fake {

/// Ends a driver call with this result. A message, if there is one, goes to stderr.
struct Failure {
  CUresult result;
  std::string message;
};

inline void require(bool condition, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw Failure{otherwise};
}

/// What a caller's pointer points to.
template <class Value>
Value& at(Value* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

}  // namespace fake
