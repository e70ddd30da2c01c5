// Contexts and queues.
#include "intercept/imports.h"
#include "intercept/opencl/watch.h"

namespace twofold::opencl {
namespace {

cl_context adopt(cl_context context) {
  wrapUnknownImports();
  if (context) interceptor().contexts.add(context, interceptor().contextFor(context));
  return context;
}

cl_command_queue adopt(cl_command_queue queue) {
  if (queue) interceptor().queueFor(queue);
  return queue;
}

cl_int releaseQueue(cl_command_queue handle) {
  if (std::shared_ptr<QueueEntry> queue = interceptor().queues.release(handle)) {
    const std::shared_ptr<ContextEntry> context = queue->context;
    const std::scoped_lock lock(context->mutex);
    queue->stream->settle();
    // Later launches on other queues can no longer be ordered after its writes.
    if (!context->mustNotWait()) whileUnlocked([&] { return next().clFinish(handle); });
    forEachSampler(*context, &Sampler::noteOtherWriters);
    if (!interceptor().contexts.find(context->handle))
      forEachSampler(*context, &Sampler::finishSamples);
    queue.reset();
  }
  return next().clReleaseCommandQueue(handle);
}

cl_int releaseContext(cl_context handle) {
  if (const std::shared_ptr<ContextEntry> context = interceptor().contexts.release(handle)) {
    const std::scoped_lock lock(context->mutex);
    forEachSampler(*context, &Sampler::finishSamples);
  }
  return next().clReleaseContext(handle);
}

}  // namespace

void hookContexts(Api& hooks) {
  hooks.clCreateContext = [](auto... all) { return adopt(next().clCreateContext(all...)); };
  hooks.clCreateContextFromType = [](auto... all) {
    return adopt(next().clCreateContextFromType(all...));
  };
  countReferences<&Interceptor::contexts, &Api::clRetainContext, &Api::clReleaseContext>(hooks);
  hooks.clReleaseContext = releaseContext;

  hooks.clCreateCommandQueue = [](auto... all) {
    return adopt(next().clCreateCommandQueue(all...));
  };
  hooks.clCreateCommandQueueWithProperties = [](auto... all) {
    return adopt(next().clCreateCommandQueueWithProperties(all...));
  };
  countReferences<&Interceptor::queues, &Api::clRetainCommandQueue, &Api::clReleaseCommandQueue>(
      hooks);
  hooks.clReleaseCommandQueue = releaseQueue;
}

}  // namespace twofold::opencl
