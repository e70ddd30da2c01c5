// Streams, events, and the capture of their work into graphs.
#include "cuda/fake_driver/driver.h"

using namespace fake;

namespace {

CUstream_st& resolve(CUstream handle) {
  if (handle == nullptr) {
    handle = thisThread().calledPerThreadVariant ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  }
  if (handle == CU_STREAM_LEGACY) return currentContext().legacyStream;
  if (handle == CU_STREAM_PER_THREAD) {
    CUctx_st& context = currentContext();
    return context.threadStreams.try_emplace(std::this_thread::get_id(), CUstream_st{&context})
        .first->second;
  }
  require(driver().contexts.contains(driver().streams[handle].context),
          CUDA_ERROR_CONTEXT_IS_DESTROYED);
  usableContext(handle->context);
  return *handle;
}

/// The capture that the legacy stream would wait for.
Capture* implicitCapture(const CUstream_st& stream) {
  for (const auto& capture : driver().captures) {
    const CUstream_st& origin = *capture->origin;
    if (&stream == &origin.context->legacyStream && origin.flags != CU_STREAM_NON_BLOCKING) {
      return capture.get();
    }
  }
  return nullptr;
}

[[noreturn]] void invalidate(Capture& capture, CUresult result) {
  capture.invalidated = true;
  throw Failure{result};
}

CUstreamCaptureStatus captureStatus(const CUstream_st& stream) {
  require(implicitCapture(stream) == nullptr, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  const auto capture = stream.point.capture.lock();
  if (!capture) return CU_STREAM_CAPTURE_STATUS_NONE;
  return capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                              : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

/// A host function may block on a thread that calls the driver, but may not call it itself.
void callHostFunction(const std::function<void()>& function) {
  driver().mutex.unlock();
  thisThread().inHostFunction = true;
  function();
  thisThread().inHostFunction = false;
  driver().mutex.lock();
}

CUevent_st& completedEvent(CUevent handle) {
  CUevent_st& event = driver().events[handle];
  usableContext(event.context);
  if (const auto capture = event.point.capture.lock()) {
    invalidate(*capture, CUDA_ERROR_CAPTURED_EVENT);
  }
  return event;
}

}  // namespace

namespace fake {

CUstream_st& streamOf(CUstream handle) {
  CUstream_st& stream = resolve(handle);
  if (Capture* capture = implicitCapture(stream)) {
    invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  }
  return stream;
}

void submit(CUstream handle, const Work& work) {
  CUstream_st& stream = streamOf(handle);
  const auto capture = stream.point.capture.lock();
  if (!capture) {
    const auto* kernel = std::get_if<KernelWork>(&work);
    if (kernel != nullptr && launchInBackground(*kernel, stream)) return;
    // The caller may free pageable memory, or change a graph, as soon as this returns.
    const auto* copied = std::get_if<CUDA_MEMCPY3D>(&work);
    if ((copied != nullptr && touchesPageableMemory(*copied)) ||
        std::holds_alternative<CUgraph>(work)) {
      await(stream.running);
    }
    return runInOrder(stream, [work, context = stream.context] { perform(work, *context); });
  }
  require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  stream.point.after = {addNode(capture->graph, work, stream.point.after)};
}

void perform(const Work& work, CUctx_st& context) {
  if (context.owner->stickyError != CUDA_SUCCESS) return;
  if (const auto* kernel = std::get_if<KernelWork>(&work)) launch(*kernel, context);
  if (const auto* what = std::get_if<CUDA_MEMCPY3D>(&work)) copy(*what);
  if (const auto* what = std::get_if<CUDA_MEMSET_NODE_PARAMS>(&work)) fill(*what);
  if (const auto* host = std::get_if<CUDA_HOST_NODE_PARAMS>(&work)) {
    callHostFunction([&] { host->fn(host->userData); });
  }
  if (const auto* graph = std::get_if<CUgraph>(&work)) {
    std::vector<unsigned> conditions = (*graph)->conditions;
    if (!conditions.empty()) thisThread().conditions = &conditions;
    for (CUgraphNode node : (*graph)->nodes) {
      const auto* kernel = std::get_if<KernelWork>(&node->work);
      if (node->enabled) perform(node->work, kernel != nullptr ? *kernel->node.ctx : context);
    }
    if (!conditions.empty()) thisThread().conditions = nullptr;
  }
  if (const auto* conditional = std::get_if<ConditionalWork>(&work)) {
    const unsigned& value = thisThread().conditions->at(conditional->handle - 1);
    const size_t body = conditional->type == CU_GRAPH_COND_TYPE_SWITCH ? value : value == 0;
    do {
      if (body < conditional->bodies.size()) perform(conditional->bodies[body], context);
    } while (conditional->type == CU_GRAPH_COND_TYPE_WHILE && value != 0 &&
             context.owner->stickyError == CUDA_SUCCESS);
  }
}

void refuseDuringCapture() {
  const CUstreamCaptureMode mode = thisThread().captureMode;
  if (mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (const auto& capture : driver().captures) {
    if (capture->thread == std::this_thread::get_id()
            ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
            : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && mode == capture->mode) {
      invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
  }
}

void refuseIfCapturing(CUstream_st& stream) {
  if (const auto capture = stream.point.capture.lock()) {
    invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
}

}  // namespace fake

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return cuStreamCreateWithPriority(stream, flags, 0);
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int priority) {
  return call([&] {
    require(flags <= CU_STREAM_NON_BLOCKING);
    at(stream) = driver().streams.create(&currentContext(), flags, priority);
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return call([&] {
    std::erase_if(driver().captures,
                  [&](const auto& capture) { return capture->origin == stream; });
    driver().streams.destroy(stream);
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return call([&] {
    await(streamOf(stream).running);
    refuseIfCapturing(streamOf(stream));
    refuseDuringCapture();
  });
}

CUresult cuStreamQuery(CUstream stream) {
  const CUresult status =
      call([&] { require(streamOf(stream).running.expired(), CUDA_ERROR_NOT_READY); });
  return status == CUDA_SUCCESS ? cuStreamSynchronize(stream) : status;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return call([&] { at(context) = resolve(stream).context; });
}

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext* context, CUgreenCtx* green) {
  return call([&] {
    CUcontext own = resolve(stream).context;
    if (context != nullptr) *context = own->owner;
    if (green != nullptr) *green = own == own->owner ? nullptr : reinterpret_cast<CUgreenCtx>(own);
  });
}

CUresult cuStreamGetDevice(CUstream stream, CUdevice* device) {
  return call([&] { at(device) = resolve(stream).context->device; });
}

CUresult cuStreamGetFlags(CUstream stream, unsigned* flags) {
  return call([&] { at(flags) = resolve(stream).flags; });
}

CUresult cuStreamGetPriority(CUstream stream, int* priority) {
  return call([&] { at(priority) = resolve(stream).priority; });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned) {
  return call([&] {
    if (const Running pending = driver().events[event].running; !pending.expired())
      runInBackground(streamOf(handle), [pending] { await(pending); });
    CapturePoint& point = streamOf(handle).point;
    const CapturePoint& awaited = driver().events[event].point;
    const auto own = point.capture.lock();
    const auto other = awaited.capture.lock();
    if (!own) {
      point = awaited;
    } else if (own == other) {
      for (CUgraphNode node : awaited.after) {
        if (std::ranges::count(point.after, node) == 0) point.after.push_back(node);
      }
    } else if (other || event->time) {
      invalidate(*own,
                 other ? CUDA_ERROR_STREAM_CAPTURE_MERGE : CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    }
  });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return call([&] { submit(stream, CUDA_HOST_NODE_PARAMS{&at(function), data}); });
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void* data,
                             unsigned flags) {
  return call([&] {
    require(callback != nullptr && flags == 0);
    refuseIfCapturing(streamOf(stream));
    runInOrder(streamOf(stream),
               [=] { callHostFunction([&] { callback(stream, CUDA_SUCCESS, data); }); });
  });
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return call([&] {
    CUstream_st& stream = streamOf(handle);
    require(&stream != &stream.context->legacyStream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    require(stream.point.capture.expired(), CUDA_ERROR_ILLEGAL_STATE);
    driver().captures.push_back(std::make_shared<Capture>(
        Capture{driver().graphs.create(), &stream, mode, ++driver().lastId}));
    stream.point = {driver().captures.back()};
  });
}

CUresult cuStreamBeginCaptureToGraph(CUstream handle, CUgraph graph, const CUgraphNode* after,
                                     const CUgraphEdgeData*, size_t count,
                                     CUstreamCaptureMode mode) {
  return call([&] {
    CUstream_st& stream = streamOf(handle);
    require(&stream != &stream.context->legacyStream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    require(stream.point.capture.expired(), CUDA_ERROR_ILLEGAL_STATE);
    driver().captures.push_back(std::make_shared<Capture>(
        Capture{&driver().graphs[graph], &stream, mode, ++driver().lastId}));
    stream.point = {driver().captures.back(), {after, after + count}};
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return call([&] {
    CUstream_st& stream = streamOf(handle);
    const auto capture = stream.point.capture.lock();
    require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
    require(capture->origin == &stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    std::erase(driver().captures, capture);
    at(graph) = capture->invalidated ? nullptr : capture->graph;
    if (capture->invalidated) destroyGraph(capture->graph);
    require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return call([&] { at(status) = captureStatus(resolve(stream)); });
}

CUresult cuStreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id,
                                CUgraph* graph, const CUgraphNode** after,
                                const CUgraphEdgeData** edges, size_t* count) {
  return call([&] {
    const CUstream_st& stream = resolve(handle);
    at(status) = captureStatus(stream);
    const auto capture = stream.point.capture.lock();
    if (!capture) return;
    require(edges == nullptr, CUDA_ERROR_NOT_SUPPORTED);
    if (id != nullptr) *id = capture->id;
    if (graph != nullptr) *graph = capture->graph;
    if (after != nullptr) *after = stream.point.after.data();
    if (count != nullptr) *count = stream.point.after.size();
  });
}

CUresult cuStreamUpdateCaptureDependencies(CUstream handle, CUgraphNode* nodes,
                                           const CUgraphEdgeData*, size_t count, unsigned flags) {
  return call([&] {
    CapturePoint& point = streamOf(handle).point;
    require(!point.capture.expired(), CUDA_ERROR_ILLEGAL_STATE);
    if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES) point.after.clear();
    point.after.insert(point.after.end(), nodes, nodes + count);
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return call([&] { std::swap(at(mode), thisThread().captureMode); });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return call([&] { at(event) = driver().events.create(currentContext().owner, flags); });
}

CUresult cuEventDestroy(CUevent event) {
  return call([&] { driver().events.destroy(event); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return cuEventRecordWithFlags(event, stream, 0);
}

CUresult cuEventRecordWithFlags(CUevent handle, CUstream on, unsigned) {
  return call([&] {
    CUevent_st& event = driver().events[handle];
    const CUstream_st& stream = streamOf(on);
    require(event.context == stream.context->owner, CUDA_ERROR_INVALID_HANDLE);
    event.point = stream.point;
    event.running = stream.running;
    event.time = std::chrono::steady_clock::now();
  });
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent handle) {
  return call([&] {
    CUevent_st& event = driver().events[handle];
    require(event.context == usableContext(context).owner, CUDA_ERROR_INVALID_HANDLE);
    CUstream_st all{context};
    for (const auto& [owner, work] : std::vector(driver().background)) {
      if (owner == event.context) runInBackground(all, [earlier = work] { await(earlier); });
    }
    event.point = {};
    event.running = all.running;
    event.time = std::chrono::steady_clock::now();
  });
}

CUresult cuGreenCtxRecordEvent(CUgreenCtx green, CUevent event) {
  return cuCtxRecordEvent(reinterpret_cast<CUcontext>(green), event);
}

CUresult cuEventSynchronize(CUevent event) {
  return call([&] {
    await(driver().events[event].running);
    completedEvent(event);
    refuseDuringCapture();
  });
}

CUresult cuEventQuery(CUevent event) {
  const CUresult status =
      call([&] { require(driver().events[event].running.expired(), CUDA_ERROR_NOT_READY); });
  return status == CUDA_SUCCESS ? cuEventSynchronize(event) : status;
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return call([&] {
    for (CUevent event : {start, end}) {
      require(completedEvent(event).time && (event->flags & CU_EVENT_DISABLE_TIMING) == 0,
              CUDA_ERROR_INVALID_HANDLE);
      require(event->running.expired(), CUDA_ERROR_NOT_READY);
    }
    at(milliseconds) = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  });
}
