// Every copy becomes a three-dimensional one, and every fill a two-dimensional one, as in a graph.
#include <cstring>

#include "cuda/fake_driver/driver.h"

using namespace fake;

namespace {

/// One end of a copy.
struct End {
  uint64_t first;
  uint64_t pitch;
  uint64_t height;

  End(const CUDA_MEMCPY3D& what, CUmemorytype type, const void* host, uint64_t device, uint64_t x,
      uint64_t y, uint64_t z, uint64_t rowBytes, uint64_t rows)
      : first((type == CU_MEMORYTYPE_HOST ? addressOf(host) : device) + (z * rows + y) * rowBytes +
              x),
        pitch(rowBytes),
        height(rows) {
    require(type != CU_MEMORYTYPE_ARRAY, CUDA_ERROR_NOT_SUPPORTED);
    require(first != 0 && (what.Height == 1 || what.WidthInBytes <= pitch));
    if (type == CU_MEMORYTYPE_DEVICE || driver().memory.find(first) != nullptr) {
      const uint64_t last = first + ((what.Depth - 1) * height + what.Height - 1) * pitch;
      require(driver().memory.covers(first, last + what.WidthInBytes - first));
    }
  }

  char* row(uint64_t y, uint64_t z) const {
    return bytesOnDevice(first + (z * height + y) * pitch);
  }
};

CUresult copy3D(const CUDA_MEMCPY3D* what, CUstream stream) {
  return call([&] { submit(stream, at(what)); });
}

CUresult copy2D(const CUDA_MEMCPY2D* what, CUstream stream) {
  if (what == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const CUDA_MEMCPY3D deep{.srcXInBytes = what->srcXInBytes,
                           .srcY = what->srcY,
                           .srcMemoryType = what->srcMemoryType,
                           .srcHost = what->srcHost,
                           .srcDevice = what->srcDevice,
                           .srcPitch = what->srcPitch,
                           .dstXInBytes = what->dstXInBytes,
                           .dstY = what->dstY,
                           .dstMemoryType = what->dstMemoryType,
                           .dstHost = what->dstHost,
                           .dstDevice = what->dstDevice,
                           .dstPitch = what->dstPitch,
                           .WidthInBytes = what->WidthInBytes,
                           .Height = what->Height,
                           .Depth = 1};
  return copy3D(&deep, stream);
}

CUresult copy1D(CUmemorytype toType, uint64_t to, CUmemorytype fromType, uint64_t from,
                size_t bytes, CUstream stream) {
  const CUDA_MEMCPY2D flat{.srcMemoryType = fromType,
                           .srcHost = bytesAt(from),
                           .srcDevice = from,
                           .dstMemoryType = toType,
                           .dstHost = bytesAt(to),
                           .dstDevice = to,
                           .WidthInBytes = bytes,
                           .Height = 1};
  return copy2D(&flat, stream);
}

/// A copy without a stream has ended when it returns, unless it stays on the device.
CUresult finished(CUresult status) {
  return status != CUDA_SUCCESS ? status : call([] { await(streamOf(nullptr).running); });
}

template <class Element>
CUresult fill2D(CUdeviceptr to, size_t pitch, Element value, size_t width, size_t height,
                CUstream stream) {
  return call([&] {
    submit(stream, CUDA_MEMSET_NODE_PARAMS{to, pitch, value, sizeof value, width, height});
  });
}

}  // namespace

void fake::copy(const CUDA_MEMCPY3D& what) {
  if (what.WidthInBytes == 0 || what.Height == 0 || what.Depth == 0) return;
  const End from(what, what.srcMemoryType, what.srcHost, what.srcDevice, what.srcXInBytes,
                 what.srcY, what.srcZ, what.srcPitch, what.srcHeight);
  const End to(what, what.dstMemoryType, what.dstHost, what.dstDevice, what.dstXInBytes, what.dstY,
               what.dstZ, what.dstPitch, what.dstHeight);
  for (size_t z = 0; z < what.Depth; ++z) {
    for (size_t y = 0; y < what.Height; ++y) {
      std::memmove(to.row(y, z), from.row(y, z), what.WidthInBytes);
    }
  }
}

bool fake::touchesPageableMemory(const CUDA_MEMCPY3D& what) {
  const auto isPageable = [](CUmemorytype type, const void* host, uint64_t device) {
    return driver().memory.find(type == CU_MEMORYTYPE_HOST ? addressOf(host) : device) == nullptr;
  };
  return isPageable(what.srcMemoryType, what.srcHost, what.srcDevice) ||
         isPageable(what.dstMemoryType, what.dstHost, what.dstDevice);
}

void fake::fill(const CUDA_MEMSET_NODE_PARAMS& what) {
  if (what.width == 0 || what.height == 0) return;
  const size_t rowBytes = what.width * what.elementSize;
  require(what.dst % what.elementSize == 0 && (what.height == 1 || rowBytes <= what.pitch) &&
          driver().memory.covers(what.dst, (what.height - 1) * what.pitch + rowBytes));
  for (size_t y = 0; y < what.height; ++y) {
    char* row = bytesOnDevice(what.dst + y * what.pitch);
    std::memcpy(row, &what.value, what.elementSize);
    for (size_t done = what.elementSize; done < rowBytes; done *= 2) {
      std::memcpy(row + done, row, std::min(done, rowBytes - done));
    }
  }
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy1D(CU_MEMORYTYPE_UNIFIED, to, CU_MEMORYTYPE_UNIFIED, from, bytes, stream);
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return copy1D(CU_MEMORYTYPE_DEVICE, to, CU_MEMORYTYPE_HOST, addressOf(from), bytes, stream);
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy1D(CU_MEMORYTYPE_HOST, addressOf(to), CU_MEMORYTYPE_DEVICE, from, bytes, stream);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy1D(CU_MEMORYTYPE_DEVICE, to, CU_MEMORYTYPE_DEVICE, from, bytes, stream);
}
CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t bytes,
                           CUstream stream) {
  return cuMemcpyDtoDAsync(to, from, bytes, stream);
}
CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* what, CUstream stream) {
  return copy2D(what, stream);
}
CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D* what, CUstream stream) {
  return copy3D(what, stream);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return finished(cuMemcpyAsync(to, from, bytes, nullptr));
}
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return finished(cuMemcpyHtoDAsync(to, from, bytes, nullptr));
}
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return finished(cuMemcpyDtoHAsync(to, from, bytes, nullptr));
}
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return cuMemcpyDtoDAsync(to, from, bytes, nullptr);
}
CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t bytes) {
  return cuMemcpyDtoD(to, from, bytes);
}
CUresult cuMemcpy2D(const CUDA_MEMCPY2D* what) { return finished(copy2D(what, nullptr)); }
CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D* what) { return cuMemcpy2D(what); }
CUresult cuMemcpy3D(const CUDA_MEMCPY3D* what) { return finished(copy3D(what, nullptr)); }

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr to, cuuint32_t value, unsigned) {
  return fill2D(to, 0, value, 1, 1, stream);
}

#define FAKE_FILLS(bits)                                                                \
  CUresult cuMemsetD##bits##_v2(CUdeviceptr to, uint##bits##_t value, size_t count) {   \
    return fill2D(to, 0, value, count, 1, nullptr);                                     \
  }                                                                                     \
  CUresult cuMemsetD##bits##Async(CUdeviceptr to, uint##bits##_t value, size_t count,   \
                                  CUstream stream) {                                    \
    return fill2D(to, 0, value, count, 1, stream);                                      \
  }                                                                                     \
  CUresult cuMemsetD2D##bits##_v2(CUdeviceptr to, size_t pitch, uint##bits##_t value,   \
                                  size_t width, size_t height) {                        \
    return fill2D(to, pitch, value, width, height, nullptr);                            \
  }                                                                                     \
  CUresult cuMemsetD2D##bits##Async(CUdeviceptr to, size_t pitch, uint##bits##_t value, \
                                    size_t width, size_t height, CUstream stream) {     \
    return fill2D(to, pitch, value, width, height, stream);                             \
  }
FAKE_FILLS(8)
FAKE_FILLS(16)
FAKE_FILLS(32)
