#include "device/opencl/queue.h"

#include "support/state_lock.h"

namespace twofold::opencl {
namespace {

cl_mem handleOf(Memory& memory) { return static_cast<OpenClMemory&>(memory).get(); }

}  // namespace

OpenClQueue::OpenClQueue(std::shared_ptr<OpenClDevice> device, QueueHandle handle)
    : device_(std::move(device)),
      api_(&device_->api()),
      handle_(std::move(handle)),
      properties_(query<cl_command_queue_properties>(api_->clGetCommandQueueInfo, handle_.get(),
                                                     CL_QUEUE_PROPERTIES)) {}

void OpenClQueue::beginSpan(std::span<const cl_event> waitList, bool wantEvents) {
  spanWaitList_ = waitList;
  spanWantsEvents_ = wantEvents;
}

OpenClQueue::SpanEvents OpenClQueue::endSpan() {
  beginSpan({}, false);
  return std::exchange(span_, {});
}

template <class Call>
EventHandle OpenClQueue::enqueue(const char* name, Purpose purpose, bool needEvent, Call call) {
  const bool inSpan = purpose == Purpose::Work;
  // Events cost time, so an in-order queue makes none that nobody wants.
  const bool wantEvent = needEvent || outOfOrder() || (inSpan && spanWantsEvents_);
  if (!wantEvent && spanWaitList_.empty() && dependencies_.empty()) {
    check(call(cl_uint{0}, nullptr, nullptr), name);
    return {};
  }
  std::vector<cl_event> waitList;
  if (inSpan) waitList.assign(spanWaitList_.begin(), spanWaitList_.end());
  for (const EventHandle& dependency : dependencies_) waitList.push_back(dependency.get());
  cl_event created = nullptr;
  check(call(static_cast<cl_uint>(waitList.size()), waitList.empty() ? nullptr : waitList.data(),
             wantEvent ? &created : nullptr),
        name);
  EventHandle event(*api_, created);
  dependencies_.clear();
  if (outOfOrder()) dependencies_.push_back(event);
  if (inSpan) spanWaitList_ = {};
  if (inSpan && spanWantsEvents_) {
    if (!span_.first) span_.first = event;
    span_.last = event;
    span_.all.push_back(event);
  }
  return event;
}

cl_int OpenClQueue::enqueueKernel(cl_command_queue queue, cl_kernel kernel, const Grid& grid,
                                  cl_uint waits, const cl_event* waitList, cl_event* event) const {
  return api_->clEnqueueNDRangeKernel(
      queue, kernel, grid.dimensions, grid.offset == Extent{} ? nullptr : grid.offset.data(),
      grid.global.data(), grid.local ? grid.local->data() : nullptr, waits, waitList, event);
}

void OpenClQueue::launch(DeviceKernel& kernel, const DeviceArguments& arguments, const Grid& grid) {
  cl_kernel ready = static_cast<OpenClKernel&>(kernel).withArguments(arguments);
  enqueue("clEnqueueNDRangeKernel", Purpose::Work, false,
          [&](auto... events) { return enqueueKernel(handle_.get(), ready, grid, events...); });
}

// Out of order, a marker with no wait list waits for every earlier command, also for one that the
// program is holding back. A fill waits only for what any command would.
EventHandle OpenClQueue::mark(Purpose purpose) {
  const cl_uint zero = 0;
  if (outOfOrder() && !scratch_) scratch_ = device_->allocate(sizeof zero, {});
  EventHandle marker = enqueue("marking a queue", purpose, true, [&](auto... events) {
    if (!outOfOrder()) return api_->clEnqueueMarkerWithWaitList(handle_.get(), events...);
    return api_->clEnqueueFillBuffer(handle_.get(), handleOf(*scratch_), &zero, sizeof zero, 0,
                                     sizeof zero, events...);
  });
  api_->clFlush(handle_.get());
  return marker;
}

EventHandle OpenClQueue::fork() {
  if (!device_->hasPartitions()) throw DriverError("the device has no partitions");
  if (!partitionQueues_[0]) partitionQueues_ = device_->createPartitionQueues();
  return mark(Purpose::Work);
}

void OpenClQueue::forkToPartitions(const std::function<void(size_t, void*)>& fill) {
  const EventHandle marker = fork();
  cl_event start = marker.get();
  for (const size_t partition : {1U, 0U}) {
    cl_command_queue queue = partitionQueues_.at(partition).get();
    check(api_->clEnqueueMarkerWithWaitList(queue, 1, &start, nullptr),
          "clEnqueueMarkerWithWaitList");
    fill(partition, queue);
    cl_event done = nullptr;
    check(api_->clEnqueueMarkerWithWaitList(queue, 0, nullptr, &done),
          "clEnqueueMarkerWithWaitList");
    dependencies_.emplace_back(*api_, done);
    api_->clFlush(queue);
  }
}

void OpenClQueue::launchOnPartitions(DeviceKernel& kernel,
                                     const std::array<DeviceArguments, 2>& arguments,
                                     const Grid& grid) {
  const EventHandle marker = fork();
  cl_event start = marker.get();
  for (const size_t replica : {1U, 0U}) {
    cl_command_queue queue = partitionQueues_.at(replica).get();
    cl_kernel ready = static_cast<OpenClKernel&>(kernel).withArguments(arguments.at(replica));
    cl_event done = nullptr;
    check(enqueueKernel(queue, ready, grid, 1, &start, &done), "clEnqueueNDRangeKernel");
    dependencies_.emplace_back(*api_, done);
    if (spanWantsEvents_) span_.all.push_back(dependencies_.back());
    api_->clFlush(queue);
  }
}

void OpenClQueue::zero(Memory& memory, size_t offset, size_t size) {
  const cl_uint zero = 0;
  const size_t pattern = (offset | size) % sizeof zero == 0 ? sizeof zero : 1;
  enqueue("clEnqueueFillBuffer", Purpose::Work, false, [&](auto... events) {
    return api_->clEnqueueFillBuffer(handle_.get(), handleOf(memory), &zero, pattern, offset, size,
                                     events...);
  });
}

void OpenClQueue::copy(Memory& from, size_t fromOffset, Memory& to, size_t toOffset, size_t size) {
  enqueue("clEnqueueCopyBuffer", Purpose::Work, false, [&](auto... events) {
    return api_->clEnqueueCopyBuffer(handle_.get(), handleOf(from), handleOf(to), fromOffset,
                                     toOffset, size, events...);
  });
}

std::function<bool()> OpenClQueue::watchEnd() {
  const EventHandle marker = mark(Purpose::Housekeeping);
  return [api = api_, marker] {
    return query<cl_int>(api->clGetEventInfo, marker.get(), CL_EVENT_COMMAND_EXECUTION_STATUS) <=
           CL_COMPLETE;
  };
}

void OpenClQueue::waitFor(Queue& other) {
  cl_command_queue queue = static_cast<OpenClQueue&>(other).handle_.get();
  if (queue == handle_.get() && !outOfOrder()) return;
  // Only a call that the driver refused can seem to have used our memory from another context.
  const auto contextOf = [&](cl_command_queue handle) {
    return query<cl_context>(api_->clGetCommandQueueInfo, handle, CL_QUEUE_CONTEXT);
  };
  if (contextOf(queue) != contextOf(handle_.get())) return;
  cl_event marker = nullptr;
  check(api_->clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker),
        "clEnqueueMarkerWithWaitList");
  dependencies_.emplace_back(*api_, marker);
  api_->clFlush(queue);
}

// The dependencies stay, for the commands that other threads enqueue during the wait.
template <class Call>
void OpenClQueue::transfer(const char* name, Call call) const {
  const std::vector<EventHandle> dependencies = dependencies_;
  std::vector<cl_event> waitList;
  waitList.reserve(dependencies.size());
  for (const EventHandle& dependency : dependencies) waitList.push_back(dependency.get());
  const Unlocked unlocked;
  check(call(static_cast<cl_uint>(waitList.size()), waitList.empty() ? nullptr : waitList.data(),
             nullptr),
        name);
}

void OpenClQueue::read(Memory& memory, size_t offset, std::span<std::byte> bytes) {
  transfer("clEnqueueReadBuffer", [&](auto... events) {
    return api_->clEnqueueReadBuffer(handle_.get(), handleOf(memory), CL_TRUE, offset, bytes.size(),
                                     bytes.data(), events...);
  });
}

void OpenClQueue::write(Memory& memory, size_t offset, std::span<const std::byte> bytes) {
  transfer("clEnqueueWriteBuffer", [&](auto... events) {
    return api_->clEnqueueWriteBuffer(handle_.get(), handleOf(memory), CL_TRUE, offset,
                                      bytes.size(), bytes.data(), events...);
  });
}

void OpenClQueue::finish() {
  const std::vector<EventHandle> dependencies = dependencies_;
  const Unlocked unlocked;
  for (const EventHandle& dependency : dependencies) {
    cl_event event = dependency.get();
    check(api_->clWaitForEvents(1, &event), "clWaitForEvents");
  }
  check(api_->clFinish(handle_.get()), "clFinish");
}

}  // namespace twofold::opencl
