// Finds the PTX in what a program hands to the CUDA driver.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace twofold::ptx {

enum class ImageKind : uint8_t { Fatbin, Cubin, Ptx };

struct Image {
  ImageKind kind;
  std::string_view bytes;
};

/// What cuModuleLoadData or cuLibraryLoadData is given, past any wrapper. Those calls carry no
/// size, so this trusts the image's header as the driver does. Whatever has no known magic number
/// is taken for PTX, up to its terminator.
Image imageAt(const void* data);

/// The PTX of the highest architecture that a device of this `sm` (90 for 9.0) can run, if any.
/// Throws a UsageError that names the byte at which the fatbin is damaged.
std::optional<std::string> ptxIn(std::string_view fatbin, uint32_t sm);

/// The same for machine code.
std::optional<std::string> cubinIn(std::string_view fatbin, uint32_t sm);

}  // namespace twofold::ptx
