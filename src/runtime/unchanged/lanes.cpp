#include "runtime/unchanged/lanes.h"

#include <algorithm>

#include "device/cuda/queue.h"

namespace twofold::cuda {

Lanes::Lanes(std::shared_ptr<CudaDevice> device, const Halves& halves)
    : device_(std::move(device)),
      api_(&device_->api()),
      halves_(&halves),
      marker_(device_->createEvent(CU_EVENT_DISABLE_TIMING)) {}

std::shared_ptr<Lane> Lanes::of(const std::shared_ptr<Stream>& stream) {
  std::shared_ptr<Lane>& lane = lanes_[stream.get()];
  if (lane && !lane->stream.expired()) return lane;
  if (lane) orphans_.push_back(lane);
  const auto& queue = static_cast<const CudaQueue&>(stream->queue());
  lane = std::make_shared<Lane>();
  lane->stream = stream;
  lane->handle = queue.handle();
  lane->isOwn = &queue.device() == device_.get();
  unsigned flags = CU_STREAM_NON_BLOCKING;
  if (lane->isOwn) api_->cuStreamGetFlags(lane->handle, &flags);
  lane->isBlocking = lane->handle != CU_STREAM_LEGACY && (flags & CU_STREAM_NON_BLOCKING) == 0;
  if (lane->isOwn && lane->handle == CU_STREAM_LEGACY) legacy_ = lane;
  return lane;
}

void Lanes::watch(const std::shared_ptr<Stream>& stream) {
  earlier_.push_back(stream);
  watched_.push_back(stream->queue().watchEnd());
}

void Lanes::remove(const std::shared_ptr<Stream>& stream) {
  const auto row = lanes_.extract(stream.get());
  if (!row) return;
  Lane& lane = *row.mapped();
  std::erase_if(orphans_, [&](const std::shared_ptr<Lane>& orphan) {
    return orphan->issued == orphan->ended ||
           (hasEnded(orphan->sides[0].get()) && hasEnded(orphan->sides[1].get()));
  });
  orphans_.push_back(row.mapped());
  join(lane);
  if (std::exchange(lane.hasUnwatchedWork, false)) watched_.push_back(stream->queue().watchEnd());
}

void Lanes::makeWait(CUstream waiting, CUstream awaited) {
  api_->check(api_->cuEventRecord(marker_.get(), awaited), "cuEventRecord");
  api_->check(api_->cuStreamWaitEvent(waiting, marker_.get(), 0), "cuStreamWaitEvent");
}

void Lanes::waitForSides(CUstream waiting, const Lane& lane) {
  if (lane.issued == lane.ended) return;
  for (const Owned<CUstream>& side : lane.sides) makeWait(waiting, side.get());
}

// The driver does this for the streams themselves, but does not know what their sides stand for.
void Lanes::keepImplicitOrder(Lane& lane) {
  if (&lane == legacy_.get()) {
    ++legacyCalls_;
    if (std::exchange(lane.otherCallsSeen, blockingCalls_) == blockingCalls_) return;
    lane.sidesMustWait = true;
    const auto follow = [&](Lane& other) {
      if (other.isBlocking && std::exchange(other.joinedByLegacy, other.issued) != other.issued)
        waitForSides(lane.handle, other);
    };
    for (const auto& [stream, other] : lanes_) follow(*other);
    for (const std::shared_ptr<Lane>& other : orphans_) follow(*other);
  } else if (lane.isBlocking) {
    ++blockingCalls_;
    if (std::exchange(lane.otherCallsSeen, legacyCalls_) == legacyCalls_) return;
    lane.sidesMustWait = true;
    if (std::exchange(lane.joinedOfLegacy, legacy_->issued) != legacy_->issued)
      waitForSides(lane.handle, *legacy_);
  }
}

void Lanes::join(Lane& lane) {
  keepImplicitOrder(lane);
  if (std::exchange(lane.joined, lane.issued) != lane.issued) waitForSides(lane.handle, lane);
}

void Lanes::giveWay(Lane& lane) {
  join(lane);
  lane.sidesMustWait = true;
}

void Lanes::giveWayEverywhere() {
  for (const auto& [stream, lane] : lanes_) lane->sidesMustWait = true;
}

Sides Lanes::fork(Lane& lane) {
  keepImplicitOrder(lane);
  // The partitions change only while all is idle.
  if (lane.halvesVersion != halves_->version()) {
    int priority = 0;
    api_->cuStreamGetPriority(lane.handle, &priority);
    lane.sides = {halves_->createStream(0, priority), halves_->createStream(1, priority)};
    lane.halvesVersion = halves_->version();
    lane.sidesMustWait = true;
  }
  const Sides sides{lane.sides[0].get(), lane.sides[1].get()};
  if (std::exchange(lane.sidesMustWait, false)) {
    makeWait(sides[0], lane.handle);
    api_->check(api_->cuStreamWaitEvent(sides[1], marker_.get(), 0), "cuStreamWaitEvent");
  }
  return sides;
}

void Lanes::watchAll() {
  // A copy, since watching another thread's default stream waits.
  std::vector<std::shared_ptr<Stream>> busy;
  for (const auto& [key, lane] : lanes_) {
    if (std::exchange(lane->hasUnwatchedWork, false)) busy.push_back(lane->stream.lock());
  }
  for (const std::shared_ptr<Stream>& stream : busy) {
    if (!stream) continue;
    std::function<bool()> hasEnded = stream->queue().watchEnd();
    watched_.push_back(std::move(hasEnded));
  }
}

bool Lanes::hasEnded(CUstream stream) const {
  const CUresult status = api_->cuStreamQuery(stream);
  if (status != CUDA_ERROR_NOT_READY) api_->check(status, "cuStreamQuery");
  return status == CUDA_SUCCESS;
}

bool Lanes::haveEnded(Lane& lane) const {
  if (lane.issued != lane.ended && hasEnded(lane.sides[0].get()) && hasEnded(lane.sides[1].get()))
    lane.ended = lane.issued;
  return lane.issued == lane.ended;
}

bool Lanes::awaitOtherSides(const Lane& own) {
  const auto isDone = [&](const auto& row) {
    return row.second.get() == &own || haveEnded(*row.second);
  };
  return std::ranges::all_of(lanes_, isDone) ||
         await([&] { return std::ranges::all_of(lanes_, isDone); }, std::chrono::seconds(1));
}

bool Lanes::areIdle() {
  watchAll();
  const auto isIdle = [&](const std::shared_ptr<Lane>& lane) { return haveEnded(*lane); };
  std::erase_if(orphans_, isIdle);
  std::erase_if(
      lanes_, [&](const auto& row) { return row.second->stream.expired() && isIdle(row.second); });
  std::erase_if(watched_, [](const std::function<bool()>& hasEnded) { return hasEnded(); });
  return orphans_.empty() && watched_.empty() &&
         std::ranges::all_of(lanes_, [&](const auto& row) { return isIdle(row.second); });
}

bool Lanes::anyIsHeld() {
  std::vector<std::weak_ptr<Stream>> all = earlier_;
  for (const auto& [key, lane] : lanes_) all.push_back(lane->stream);
  return std::ranges::any_of(all, [](const std::weak_ptr<Stream>& known) {
    const std::shared_ptr<Stream> stream = known.lock();
    return stream && stream->mayBeHeld() && stream->isHeld();
  });
}

bool Lanes::await(const std::function<bool()>& condition, std::chrono::seconds patience) {
  using namespace std::chrono_literals;
  constexpr auto kPatienceIfHeld = 1s;
  // As the driver does, it first spins: a sleep would outlast most waits.
  constexpr auto kSpinning = 200ms;
  if (!condition()) {
    // What made the last wait fail would only make this one fail later.
    if (gaveUpWhileHeld_ && (!*gaveUpWhileHeld_ || anyIsHeld())) return false;
    const HostClock::time_point start = HostClock::now();
    while (!condition()) {
      const auto waited = HostClock::now() - start;
      if (waited > kPatienceIfHeld) {
        const bool isHeld = anyIsHeld();
        if (isHeld || waited > patience) {
          gaveUpWhileHeld_ = isHeld;
          return false;
        }
      }
      const Unlocked unlocked;
      if (waited > kSpinning) std::this_thread::sleep_for(100us);
    }
  }
  gaveUpWhileHeld_.reset();
  return true;
}

CUresult Lanes::synchronize() {
  std::vector<std::shared_ptr<Lane>> all = orphans_;
  for (const auto& [key, lane] : lanes_) all.push_back(lane);
  for (const std::shared_ptr<Lane>& lane : all) {
    const uint64_t issued = lane->issued;
    if (issued == lane->ended) continue;
    for (const Owned<CUstream>& side : std::array(lane->sides)) {
      const CUresult status = whileUnlocked([&] { return api_->cuStreamSynchronize(side.get()); });
      if (status != CUDA_SUCCESS) return status;
    }
    lane->ended = std::max(lane->ended, issued);
  }
  gaveUpWhileHeld_.reset();
  return CUDA_SUCCESS;
}

}  // namespace twofold::cuda
