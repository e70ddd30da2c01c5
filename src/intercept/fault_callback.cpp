#include "intercept/fault_callback.h"

#include <pthread.h>

#include "intercept/worker.h"
#include "support/fault_json.h"

namespace twofold {
namespace {

constexpr std::chrono::seconds kPatience{2};

struct Callback {
  twofold_fault_callback function = nullptr;
  void* data = nullptr;
};

struct Delivery {
  Callback current() {
    const std::scoped_lock lock(mutex);
    return callback;
  }

  std::mutex mutex;
  Callback callback;
  Worker worker;
};

Delivery& delivery() {
  // Never destroyed: faults are found in exit handlers too.
  static Delivery* only = [] {
    // A forked child keeps the function, but needs a thread of its own for it.
    pthread_atfork(nullptr, nullptr, [] { only = new Delivery{.callback = only->callback}; });
    return new Delivery;
  }();
  return *only;
}

thread_local bool isDelivering = false;

}  // namespace

void setFaultCallback(twofold_fault_callback callback, void* data) {
  delivery().worker.awaitIdle(kPatience);
  const std::scoped_lock lock(delivery().mutex);
  delivery().callback = {callback, data};
}

void callFaultCallback(const FaultRecord& fault, bool endsProcess) {
  if (!delivery().current().function) return;
  delivery().worker.post(
      [text = faultToJson(fault).dump(-1, ' ', true, Json::error_handler_t::replace)] {
        isDelivering = true;
        if (const Callback now = delivery().current(); now.function)
          now.function(text.c_str(), now.data);
      });
  if (endsProcess) delivery().worker.awaitIdle(kPatience);
}

bool isInFaultCallback() { return isDelivering; }

}  // namespace twofold
