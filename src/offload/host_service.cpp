#include <mutex>

#include <twofold/offload/host_function.h>
#include <twofold/offload/queue.h>

namespace twofold::offload::detail {

struct HostService::State {
  std::mutex mutex;
  std::exception_ptr firstError;
  std::jthread thread;
};

HostService::HostService(std::function<bool()> poll) : state_(std::make_unique<State>()) {
  if (!Agent::gpu()) return;
  state_->thread = std::jthread([poll = std::move(poll)](const std::stop_token& stop) {
    using namespace std::chrono_literals;
    // Calls come in bursts, between which it should not take a core.
    for (auto lastCall = std::chrono::steady_clock::now(); !stop.stop_requested();) {
      const auto now = std::chrono::steady_clock::now();
      if (poll()) {
        lastCall = now;
      } else if (now - lastCall < 2ms) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(100us);
      }
    }
  });
}

HostService::~HostService() { state_->thread = {}; }

void HostService::call(void (*function)(void*), void* argument) noexcept {
  const std::scoped_lock lock(state_->mutex);
  try {
    function(argument);
  } catch (...) {
    if (!state_->firstError) state_->firstError = std::current_exception();
  }
}

std::exception_ptr HostService::firstError() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->firstError;
}

}  // namespace twofold::offload::detail
