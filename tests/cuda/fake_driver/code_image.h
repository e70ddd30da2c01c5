// The forms in which code reaches the driver.
#pragma once

#include <string>
#include <string_view>

namespace fake {

/// A "cubin": an ELF header, and behind it the PTX in a form that only ptxOf reads.
std::string cubinFrom(std::string_view ptx);

/// The PTX to interpret. Machine code gives CUDA_ERROR_NO_BINARY_FOR_GPU. If FAKE_CUDA_PTXAS names
/// a ptxas, that must accept the PTX too, as it must inside a real driver.
std::string ptxOf(const void* image);

}  // namespace fake
