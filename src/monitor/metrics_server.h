// Answers GET /metrics, through GNU libmicrohttpd. That is loaded here and not linked, so that
// `twofold` starts on a node that lacks it.
#pragma once

#include <memory>
#include <mutex>
#include <string>

struct MHD_Daemon;

namespace twofold {

/// Serves on a thread of its own. Safe for several threads.
class MetricsServer {
 public:
  /// `address` is PORT, which means loopback, or HOST:PORT. Throws a UsageError.
  explicit MetricsServer(const std::string& address);

  void publish(std::string metrics);
  std::string published() const;

 private:
  mutable std::mutex mutex_;
  std::string metrics_;
  /// The last, so that it stops before the others go.
  std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> daemon_{nullptr, nullptr};
};

}  // namespace twofold
