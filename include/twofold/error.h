#pragma once

#include <stdexcept>

#define TWOFOLD_API __attribute__((visibility("default")))

namespace twofold {

/// The base of everything that Twofold throws. The subclasses say who must act.
class TWOFOLD_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The caller's input or set-up is wrong.
class TWOFOLD_API UsageError : public Error {
 public:
  using Error::Error;
};

/// The vendor's driver refused a call.
class TWOFOLD_API DriverError : public Error {
 public:
  using Error::Error;
};

/// A launch failed its check. Nothing that the device computed since may be used.
class TWOFOLD_API FaultDetected : public Error {
 public:
  using Error::Error;
};

}  // namespace twofold
