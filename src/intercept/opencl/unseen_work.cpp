#include "intercept/opencl/unseen_work.h"

#include "intercept/opencl/interceptor.h"

namespace twofold::opencl {
namespace {

// The command may block, so it comes after this and without the lock.
void giveUpAllBuffers(const QueueEntry& queue) {
  const std::scoped_lock lock(queue.context->mutex);
  queue.context->settle();
  queue.stream->access(allBuffersOf(*queue.context), nullptr);
}

void list(const QueueEntry& queue, const std::string& name) {
  const std::scoped_lock lock(queue.context->mutex);
  const Reason reason = unseenWork();
  queue.protector->dispatcher().admitUnprotected(name, reason);
  queue.protector->createKernel(name, reason)->unprotectedTally(reason).countLaunch();
}

}  // namespace

void runMemoryCommand(const InterposedCall& call) {
  if (const auto queue = interceptor().queueFor(static_cast<cl_command_queue>(call.firstArgument)))
    giveUpAllBuffers(*queue);
  call.proceed();
}

void runUnseenWork(const InterposedCall& call) {
  std::vector<std::shared_ptr<QueueEntry>> queues;
  if (Interceptor::hasStarted()) {
    // A command takes its queue first. Nothing is known of any other function.
    const auto named = interceptor().queues.find(static_cast<cl_command_queue>(call.firstArgument));
    queues = named ? std::vector{named} : interceptor().queues.entries();
  }
  if (queues.empty()) {
    // There is no device under which it could be listed.
    processRun()->journal->addGap("the program called " + call.name + ": " + unseenWork().text);
  } else {
    list(*queues.front(), call.name);
  }
  for (const auto& queue : queues) giveUpAllBuffers(*queue);
  call.proceed();
}

}  // namespace twofold::opencl
