#pragma once

#include <stdexcept>

namespace twofold::compiler {

/// The kernel cannot be protected. The text is shown to users, after the kernel's name.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace twofold::compiler
