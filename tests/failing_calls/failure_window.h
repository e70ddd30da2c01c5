// The client's end of failing_calls.h.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

#include <dlfcn.h>

#include "failing_calls/failing_calls.h"

namespace failing_calls {

/// While it lives, the calls of a loaded library are counted and one may fail. Then it prints
/// their count.
class FailureWindow {
 public:
  /// `kind` is "passing" or "lasting".
  FailureWindow(const std::string& library, const std::string& number, const std::string& kind)
      : library_(dlopen(library.c_str(), RTLD_NOW | RTLD_NOLOAD)) {
    find<decltype(failDriverCall)>("failDriverCall")(std::stoull(number), kind == "lasting");
  }
  ~FailureWindow() {
    const uint64_t calls = find<decltype(driverCallsCounted)>("driverCallsCounted")();
    std::puts(std::to_string(calls).c_str());
    std::fflush(stdout);
  }
  FailureWindow(const FailureWindow&) = delete;
  FailureWindow& operator=(const FailureWindow&) = delete;

 private:
  template <class Function>
  Function* find(const char* name) const {
    void* function = library_ ? dlsym(library_, name) : nullptr;
    if (function) return reinterpret_cast<Function*>(function);
    std::puts("this needs a driver whose calls can be made to fail");
    std::exit(77);
  }

  void* library_;
};

}  // namespace failing_calls
