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
};

}  // namespace twofold::compiler
