#pragma once

#include <functional>

#include "device/cuda/api.h"
#include "support/range_set.h"

namespace twofold::cuda {

/// The addresses that a copy or fill touches. Those that Twofold does not track do not matter.
struct Transfer {
  ByteRange read;
  ByteRange written;
};

/// From the first byte of the first row to the last byte of the last.
ByteRange rowsAt(CUdeviceptr address, size_t pitch, size_t width, size_t rows);
Transfer transferOf(const CUDA_MEMCPY3D& copy);

/// Settles what it depends on, marks the mirrors that it spoils, and calls `enqueue` without the
/// lock.
CUresult runTransfer(const Transfer& transfer, CUstream stream,
                     const std::function<CUresult()>& enqueue);

}  // namespace twofold::cuda
