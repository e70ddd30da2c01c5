#pragma once

#include "runtime/unchanged/route.h"

namespace twofold::cuda {

Transfer transferOf(const CUDA_MEMCPY3D& copy);

/// Has what it depends on checked, keeps the mirrors right, and calls `enqueue` without the lock,
/// unless the unchanged route issues it.
CUresult runTransfer(const Transfer& transfer, CUstream stream,
                     const std::function<CUresult()>& enqueue);

}  // namespace twofold::cuda
