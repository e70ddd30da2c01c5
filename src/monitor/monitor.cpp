#include "monitor/monitor.h"

#include <cstdio>

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "device/nvml.h"
#include "launcher/blocked_signals.h"
#include "report/json.h"
#include "support/terminal.h"

namespace twofold {
namespace {

using namespace std::chrono_literals;

constexpr auto kTick = 200ms;
constexpr auto kRefresh = 3s;
/// The thread rests for this many times as long as it worked, however large the record grows.
constexpr int kRestPerWork = 20;

std::chrono::nanoseconds timeOfThread() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

double secondsSinceEpoch() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

Monitor::Monitor(const Collector& collector, RunOutcome outcome, const Outputs& outputs)
    : collector_(&collector),
      outcome_(std::move(outcome)),
      announcer_(verbosity() == Verbosity::Quiet),
      context_{.job = environmentValue("SLURM_JOB_ID").value_or(""),
               .process = static_cast<uint32_t>(getpid()),
               .nowSeconds = secondsSinceEpoch()},
      stopEvent_(eventfd(0, EFD_CLOEXEC)) {
  if (!stopEvent_) throwSystemError("cannot create an event");
  const BlockedSignals blocked;
  if (isStream(outputs.metricsFile))
    throw UsageError("--metrics-file is replaced every few seconds, so it must be a plain file");
  if (!outputs.metricsAddress.empty())
    server_.emplace(outputs.metricsAddress).publish(toMetrics(outcome_, context_));
  if (!outputs.metricsFile.empty())
    metricsFile_.emplace(outputs.metricsFile, toMetrics(outcome_, context_));
  if (!outputs.record.empty() && !isStream(outputs.record))
    recordFile_.emplace(outputs.record, toJson(outcome_));
  if (server_ || metricsFile_) context_.gpuUuids = listGpuUuids();
  start_ = Clock::now();
  thread_ = std::thread([this] {
    try {
      follow();
    } catch (const std::exception& error) {
      printMessage(formatted("nothing more is shown until the program ends: {}", error.what()));
    }
  });
}

double Monitor::elapsedSeconds() const {
  return std::chrono::duration<double>(Clock::now() - start_).count();
}

void Monitor::finish(const RunOutcome& outcome) {
  stop();
  publishMetrics(outcome);
}

void Monitor::stop() {
  if (!thread_.joinable()) return;
  eventfd_write(stopEvent_.get(), 1);
  thread_.join();
}

void Monitor::follow() {
  Clock::time_point endOfRest = start_;
  Clock::time_point nextRefresh = start_ + kRefresh;
  size_t bytesSeen = 0;
  bool hadGrown = false;
  for (;;) {
    std::array<pollfd, 2> waits{{{stopEvent_.get(), POLLIN}, {status_.descriptor(), POLLIN}}};
    poll(waits.data(), waits.size(), kTick.count());
    if (waits[0].revents != 0) return;
    if (waits[1].revents != 0) {
      status_.answer([&] {
        look();
        return toJson(outcome_);
      });
    }
    if (Clock::now() < endOfRest) continue;

    const size_t bytes = collector_->bytesRecorded();
    const bool hasGrown = std::exchange(bytesSeen, bytes) != bytes;
    // A kernel is entered before its first launch is counted, so news gets a second look.
    const bool mayHaveNews = std::exchange(hadGrown, hasGrown) || hasGrown;
    const bool isDue = Clock::now() >= nextRefresh;
    if (!mayHaveNews && !isDue) continue;
    const auto workBefore = timeOfThread();
    if (look() || isDue) {
      if (recordFile_) recordFile_->refresh(toJson(outcome_));
      publishMetrics(outcome_);
      nextRefresh = Clock::now() + kRefresh;
    }
    endOfRest = Clock::now() + kRestPerWork * (timeOfThread() - workBefore);
  }
}

bool Monitor::look() {
  outcome_.record = collector_->read();
  outcome_.elapsedSeconds = elapsedSeconds();
  const std::string news = announcer_.newsIn(outcome_);
  std::fputs(news.c_str(), stderr);
  return !news.empty();
}

void Monitor::publishMetrics(const RunOutcome& outcome) {
  if (!server_ && !metricsFile_) return;
  context_.nowSeconds = secondsSinceEpoch();
  const std::string metrics = toMetrics(outcome, context_);
  if (server_) server_->publish(metrics);
  if (metricsFile_) metricsFile_->refresh(metrics);
}

}  // namespace twofold
