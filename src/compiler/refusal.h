#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace twofold::compiler {

/// The kernel cannot be protected. The text is shown to users, after the kernel's name.
class Refusal : public std::runtime_error {
 public:
  explicit Refusal(const std::string& reason, std::string where = {})
      : std::runtime_error(reason), location(std::move(where)) {}

  /// As KernelManifest::location.
  std::string location;
  /// As KernelManifest::isUnrepeatable.
  bool isUnrepeatable = false;
};

/// Refuses a kernel of which two correct runs may differ, or that may wait for other work.
[[noreturn]] inline void refuseAsUnrepeatable(const std::string& reason) {
  Refusal refusal(reason);
  refusal.isUnrepeatable = true;
  throw refusal;  // NOLINT(misc-throw-by-value-catch-by-reference): it needs the flag first
}

}  // namespace twofold::compiler
