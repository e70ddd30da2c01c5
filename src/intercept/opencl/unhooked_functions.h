// The OpenCL functions that the layer does not replace, and what becomes of each. A call of any
// other counts as unseen work.
#pragma once

#include <array>
#include <string_view>

namespace twofold::opencl {

// clang-format off
/// Each of these has a wrapper of its own in extension_hooks.cpp.
inline constexpr auto kWrappedExtensions = std::to_array<std::string_view>({
    "clCreateCommandBufferKHR", "clEnqueueCommandBufferKHR", "clSetKernelArgMemPointerINTEL",
    "clSetKernelArgSVMPointerARM", "clSetKernelExecInfoARM",
});

/// They launch nothing, but may read or write any buffer of their queue's context, or show it to
/// another API. The queue is their first parameter.
inline constexpr auto kMemoryCommands = std::to_array<std::string_view>({
    "clEnqueueAcquireExternalMemObjectsKHR", "clEnqueueAcquireGrallocObjectsIMG",
    "clEnqueueGenerateMipmapIMG", "clEnqueueMemFillINTEL", "clEnqueueMemcpyINTEL",
    "clEnqueueMemsetINTEL", "clEnqueueMigrateMemObjectEXT", "clEnqueueReleaseExternalMemObjectsKHR",
    "clEnqueueReleaseGrallocObjectsIMG", "clEnqueueSVMMapARM", "clEnqueueSVMMemFillARM",
    "clEnqueueSVMMemcpyARM", "clEnqueueSignalSemaphoresKHR", "clEnqueueWaitSemaphoresKHR",
});

/// They launch nothing, and neither read nor write memory that has a mirror.
inline constexpr auto kHarmlessFunctions = std::to_array<std::string_view>({
    // They fill or describe a command buffer, which counts when it is enqueued.
    "clCommandBarrierWithWaitListKHR", "clCommandCopyBufferKHR", "clCommandCopyBufferRectKHR",
    "clCommandCopyBufferToImageKHR", "clCommandCopyImageKHR", "clCommandCopyImageToBufferKHR",
    "clCommandFillBufferKHR", "clCommandFillImageKHR", "clCommandNDRangeKernelKHR",
    "clCommandSVMMemFillKHR", "clCommandSVMMemcpyKHR", "clFinalizeCommandBufferKHR",
    "clGetCommandBufferInfoKHR", "clGetMutableCommandInfoKHR", "clReleaseCommandBufferKHR",
    "clRetainCommandBufferKHR", "clUpdateMutableCommandsKHR",
    // They concern objects of other APIs, which only launches that run unprotected can reach.
    "clCreateAcceleratorINTEL", "clCreateEventFromEGLSyncKHR", "clCreateEventFromGLsyncKHR",
    "clCreateFromD3D10BufferKHR", "clCreateFromD3D10Texture2DKHR", "clCreateFromD3D10Texture3DKHR",
    "clCreateFromD3D11BufferKHR", "clCreateFromD3D11Texture2DKHR", "clCreateFromD3D11Texture3DKHR",
    "clCreateFromDX9MediaSurfaceINTEL", "clCreateFromDX9MediaSurfaceKHR", "clCreateFromEGLImageKHR",
    "clCreateFromGLRenderbuffer", "clCreateFromGLTexture2D", "clCreateFromGLTexture3D",
    "clCreateFromVA_APIMediaSurfaceINTEL", "clCreatePipe", "clEnqueueAcquireD3D10ObjectsKHR",
    "clEnqueueAcquireD3D11ObjectsKHR", "clEnqueueAcquireDX9MediaSurfacesKHR",
    "clEnqueueAcquireDX9ObjectsINTEL", "clEnqueueAcquireEGLObjectsKHR",
    "clEnqueueAcquireVA_APIMediaSurfacesINTEL", "clEnqueueReleaseD3D10ObjectsKHR",
    "clEnqueueReleaseD3D11ObjectsKHR", "clEnqueueReleaseDX9MediaSurfacesKHR",
    "clEnqueueReleaseDX9ObjectsINTEL", "clEnqueueReleaseEGLObjectsKHR",
    "clEnqueueReleaseVA_APIMediaSurfacesINTEL", "clGetAcceleratorInfoINTEL",
    "clGetDeviceIDsFromD3D10KHR", "clGetDeviceIDsFromD3D11KHR", "clGetDeviceIDsFromDX9INTEL",
    "clGetDeviceIDsFromDX9MediaAdapterKHR", "clGetDeviceIDsFromVA_APIMediaAdapterINTEL",
    "clGetGLContextInfoKHR", "clGetGLObjectInfo", "clGetGLTextureInfo", "clGetPipeInfo",
    "clGetSupportedD3D10TextureFormatsINTEL", "clGetSupportedD3D11TextureFormatsINTEL",
    "clGetSupportedDX9MediaSurfaceFormatsINTEL", "clGetSupportedGLTextureFormatsINTEL",
    "clGetSupportedVA_APIMediaSurfaceFormatsINTEL", "clImportMemoryARM",
    "clReleaseAcceleratorINTEL", "clRetainAcceleratorINTEL",
    // They order commands, or manage shared memory without changing it.
    "clDeviceMemAllocINTEL", "clEnqueueBarrier", "clEnqueueBarrierWithWaitList", "clEnqueueMarker",
    "clEnqueueMarkerWithWaitList", "clEnqueueMemAdviseINTEL", "clEnqueueMigrateMemINTEL",
    "clEnqueueSVMFree", "clEnqueueSVMFreeARM", "clEnqueueSVMMigrateMem", "clEnqueueSVMUnmap",
    "clEnqueueSVMUnmapARM", "clEnqueueWaitForEvents", "clFlush", "clGetMemAllocInfoINTEL",
    "clHostMemAllocINTEL", "clMemBlockingFreeINTEL", "clMemFreeINTEL", "clSVMAlloc",
    "clSVMAllocARM", "clSVMFree", "clSVMFreeARM", "clSharedMemAllocINTEL",
    // They create, describe, build or count references.
    "clCreateBufferWithPropertiesINTEL",
    "clCreateCommandQueueWithPropertiesKHR", "clCreateProgramWithBuiltInKernels",
    "clCreateProgramWithIL", "clCreateProgramWithILKHR", "clCreateSampler",
    "clCreateSamplerWithProperties", "clCreateSemaphoreWithPropertiesKHR", "clCreateSubDevices",
    "clCreateSubDevicesEXT", "clGetCommandQueueInfo", "clGetContextInfo", "clGetDeviceAndHostTimer",
    "clGetDeviceIDs", "clGetDeviceImageInfoQCOM", "clGetDeviceInfo", "clGetHostTimer",
    "clGetImageInfo", "clGetImageRequirementsInfoEXT", "clGetKernelArgInfo", "clGetKernelInfo",
    "clGetKernelSubGroupInfo", "clGetKernelSubGroupInfoKHR", "clGetKernelSuggestedLocalWorkSizeKHR",
    "clGetKernelWorkGroupInfo", "clGetLayerInfo", "clGetMemObjectInfo", "clGetPlatformIDs",
    "clGetPlatformInfo", "clGetProgramBuildInfo", "clGetSamplerInfo",
    "clGetSemaphoreHandleForTypeKHR", "clGetSemaphoreInfoKHR", "clGetSupportedImageFormats",
    "clIcdGetPlatformIDsKHR", "clInitLayer", "clReleaseDevice",
    "clReleaseDeviceEXT", "clReleaseSemaphoreKHR", "clRetainDevice", "clRetainDeviceEXT",
    "clRetainMemObject", "clRetainSampler", "clRetainSemaphoreKHR", "clSetContentSizeBufferPoCL",
    "clSetContextDestructorCallback", "clSetDefaultDeviceCommandQueue",
    "clSetProgramReleaseCallback",
    "clSetProgramSpecializationConstant", "clTerminateContextKHR", "clUnloadCompiler",
    "clUnloadPlatformCompiler",
});
// clang-format on

}  // namespace twofold::opencl
