// An in-order Queue on any OpenCL queue, also on one that the program shares or runs out of order.
#pragma once

#include "device/opencl/device.h"

namespace twofold::opencl {

class OpenClQueue : public Queue {
 public:
  /// The commands of a span.
  struct SpanEvents {
    EventHandle first;
    EventHandle last;
    std::vector<EventHandle> all;
  };

  OpenClQueue(std::shared_ptr<OpenClDevice> device, QueueHandle handle);

  bool profiles() const { return (properties_ & CL_QUEUE_PROFILING_ENABLE) != 0; }
  bool outOfOrder() const { return (properties_ & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0; }

  /// The commands up to endSpan stand for one command of the program, and take its wait list.
  void beginSpan(std::span<const cl_event> waitList, bool wantEvents);
  SpanEvents endSpan();

  void launch(DeviceKernel& kernel, const DeviceArguments& arguments, const Grid& grid) override;
  void launchOnPartitions(DeviceKernel& kernel, const std::array<DeviceArguments, 2>& arguments,
                          const Grid& grid) override;
  void forkToPartitions(const std::function<void(size_t, void*)>& fill) override;
  void zero(Memory& memory, size_t offset, size_t size) override;
  void copy(Memory& from, size_t fromOffset, Memory& to, size_t toOffset, size_t size) override;
  std::function<bool()> watchEnd() override;
  void waitFor(Queue& other) override;
  void read(Memory& memory, size_t offset, std::span<std::byte> bytes) override;
  void write(Memory& memory, size_t offset, std::span<const std::byte> bytes) override;
  void finish() override;

 private:
  enum class Purpose : uint8_t { Work, Housekeeping };

  /// `call` takes the wait list's length, the wait list and the place for the event.
  template <class Call>
  EventHandle enqueue(const char* name, Purpose purpose, bool needEvent, Call call);
  /// The same for a call that blocks.
  template <class Call>
  void transfer(const char* name, Call call) const;
  /// A command that does nothing, and ends when those before it have.
  EventHandle mark(Purpose purpose);
  /// What work on the partitions must wait for.
  EventHandle fork();
  cl_int enqueueKernel(cl_command_queue queue, cl_kernel kernel, const Grid& grid, cl_uint waits,
                       const cl_event* waitList, cl_event* event) const;

  std::shared_ptr<OpenClDevice> device_;
  const Api* api_;
  QueueHandle handle_;
  cl_command_queue_properties properties_;
  std::array<QueueHandle, 2> partitionQueues_;
  std::shared_ptr<Memory> scratch_;
  /// What the next command must wait for, beyond the queue's own order.
  std::vector<EventHandle> dependencies_;
  std::span<const cl_event> spanWaitList_;
  bool spanWantsEvents_ = false;
  SpanEvents span_;
};

}  // namespace twofold::opencl
