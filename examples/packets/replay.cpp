#include "packets/replay.h"

#include <algorithm>
#include <numeric>

namespace twofold::packets {
namespace {

using Clock = std::chrono::steady_clock;

int64_t nanosecondsSince(Clock::time_point start) {
  return (Clock::now() - start) / std::chrono::nanoseconds(1);
}

/// Does as little as it can for each packet until summarise().
class Player {
 public:
  Player(Service& service, const Flow& flow)
      : service_(&service),
        flow_(flow),
        before_(counts()),
        accepted_(flow.arrivals.size()),
        results_(flow.arrivals.size()),
        seen_(flow.arrivals.size()) {}

  bool hasOfferedAll() const { return next_ == flow_.arrivals.size(); }
  bool isDone() const { return hasOfferedAll() && collected_ == submitted_; }

  void offer(int64_t now) {
    while (due_ < flow_.arrivals.size() && flow_.arrivals[due_] <= now) ++due_;
    if (next_ == due_) return;
    const size_t count =
        service_->submit(std::as_bytes(flow_.packets.subspan(next_, due_ - next_)), flow_.priority);
    for (size_t index = 0; index < count; ++index)
      accepted_[submitted_++] = static_cast<uint32_t>(next_++);
    if (next_ != due_) next_ = submitted_ + (counts().dropped - before_.dropped);
  }

  void collect(Clock::time_point start) {
    const size_t count = service_->collect(
        std::as_writable_bytes(std::span(results_).subspan(collected_)), flow_.priority);
    if (count == 0) return;
    std::fill_n(&seen_[collected_], count, nanosecondsSince(start));
    collected_ += count;
  }

  Outcome summarise() const {
    Outcome outcome{std::vector(flow_.arrivals.size(), kLost), flow_.arrivals.size() - collected_,
                    counts().batches - before_.batches};
    if (collected_ == 0) return outcome;
    std::vector<double> latencies(collected_);
    for (size_t index = 0; index < collected_; ++index) {
      outcome.rules[accepted_[index]] = results_[index];
      latencies[index] = static_cast<double>(seen_[index] - flow_.arrivals[accepted_[index]]) / 1e3;
    }
    const auto percentile = [&](size_t percent) {
      const auto place = latencies.begin() + static_cast<ptrdiff_t>(collected_ * percent / 100);
      std::ranges::nth_element(latencies, place);
      return *place;
    };
    outcome.meanMicroseconds =
        std::reduce(latencies.begin(), latencies.end()) / static_cast<double>(collected_);
    outcome.p50Microseconds = percentile(50);
    outcome.p99Microseconds = percentile(99);
    return outcome;
  }

 private:
  RingCounts counts() const {
    const ServiceStatus status = service_->status();
    return flow_.priority == Priority::High ? status.high : status.normal;
  }

  Service* service_;
  Flow flow_;
  RingCounts before_;
  // Of the flow's packets.
  size_t next_ = 0;
  size_t due_ = 0;
  // Of those that the service took.
  size_t submitted_ = 0;
  size_t collected_ = 0;
  std::vector<uint32_t> accepted_;
  std::vector<int32_t> results_;
  std::vector<int64_t> seen_;
};

}  // namespace

std::vector<Outcome> replay(Service& service, std::span<const Flow> flows) {
  std::vector<Player> players;
  players.reserve(flows.size());
  for (const Flow& flow : flows) players.emplace_back(service, flow);
  const Clock::time_point start = Clock::now();
  while (!std::ranges::all_of(players, &Player::isDone)) {
    const int64_t now = nanosecondsSince(start);
    for (Player& player : players) player.offer(now);
    if (std::ranges::all_of(players, &Player::hasOfferedAll)) service.flush();
    for (Player& player : players) player.collect(start);
  }
  std::vector<Outcome> outcomes;
  outcomes.reserve(players.size());
  for (const Player& player : players) outcomes.push_back(player.summarise());
  return outcomes;
}

std::optional<size_t> firstDifference(const Outcome& outcome, std::span<const int32_t> expected) {
  for (size_t index = 0; index < outcome.rules.size(); ++index) {
    if (outcome.rules[index] != kLost && outcome.rules[index] != expected[index]) return index;
  }
  return std::nullopt;
}

}  // namespace twofold::packets
