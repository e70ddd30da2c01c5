#include "opencl_layer.h"

#include <algorithm>
#include <cstring>

// NOLINTBEGIN(readability-*): OpenCL's names
extern "C" [[gnu::visibility("default")]] cl_int clGetLayerInfo(cl_layer_info key, size_t size,
                                                                void* value, size_t* sizeOut) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (key != CL_LAYER_API_VERSION || (value && size < sizeof version)) return CL_INVALID_VALUE;
  if (value) std::memcpy(value, &version, sizeof version);
  if (sizeOut) *sizeOut = sizeof version;
  return CL_SUCCESS;
}

extern "C" [[gnu::visibility("default")]] cl_int clInitLayer(cl_uint entries,
                                                             const cl_icd_dispatch* target,
                                                             cl_uint* entriesOut,
                                                             const cl_icd_dispatch** layerOut) {
  constexpr cl_uint kEntries = sizeof(cl_icd_dispatch) / sizeof(void*);
  static cl_icd_dispatch layer;
  std::memcpy(&opencl_layer::below, target, std::min(entries, kEntries) * sizeof(void*));
  layer = opencl_layer::below;
  opencl_layer::install(layer);
  *entriesOut = kEntries;
  *layerOut = &layer;
  return CL_SUCCESS;
}
// NOLINTEND(readability-*)
