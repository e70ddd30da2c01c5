#include <twofold/partitions.h>
#include <twofold/partitions_c.h>

// NOLINTBEGIN(readability-identifier-naming): C's names
struct twofold_partitions {
  twofold::Partitions partitions;
};

namespace {

class FunctionFailed : public twofold::Error {
 public:
  using Error::Error;
};

thread_local std::string lastError;

template <class Action>
twofold_status statusOf(Action action) {
  const auto fail = [](twofold_status status, const std::exception& error) {
    lastError = error.what();
    return status;
  };
  try {
    action();
    lastError.clear();
    return TWOFOLD_OK;
  } catch (const twofold::FaultDetected& error) {
    return fail(TWOFOLD_FAULT_DETECTED, error);
  } catch (const twofold::UsageError& error) {
    return fail(TWOFOLD_USAGE_ERROR, error);
  } catch (const FunctionFailed& error) {
    return fail(TWOFOLD_FUNCTION_FAILED, error);
  } catch (const std::exception& error) {
    return fail(TWOFOLD_DRIVER_ERROR, error);
  }
}

twofold_status create(twofold::Partitions (*open)(void*), void* queue,
                      twofold_partitions** created) {
  return statusOf([&] {
    if (!created) throw twofold::UsageError("there is no place for the result");
    *created = nullptr;
    *created = std::make_unique<twofold_partitions>(twofold_partitions{open(queue)}).release();
  });
}

}  // namespace

twofold_status twofold_partitions_on_cuda(void* stream, twofold_partitions** created) {
  return create(twofold::Partitions::onCuda, stream, created);
}

twofold_status twofold_partitions_on_opencl(void* queue, twofold_partitions** created) {
  return create(twofold::Partitions::onOpenCl, queue, created);
}

twofold_status twofold_partitions_run(twofold_partitions* partitions,
                                      const twofold_operand* operands, size_t count,
                                      twofold_enqueue enqueue, void* data) {
  return statusOf([&] {
    if (!partitions || !operands || !enqueue) throw twofold::UsageError("an argument is null");
    std::vector<twofold::Operand> named;
    for (const twofold_operand& operand : std::span(operands, count)) {
      named.push_back({operand.memory, operand.bytes, operand.output != 0});
    }
    partitions->partitions.run(named, [&](const twofold::Replica& replica) {
      if (const int result = enqueue(replica.index, replica.queue, replica.buffers.data(), data)) {
        throw FunctionFailed("the function returned " + std::to_string(result));
      }
    });
  });
}

void twofold_partitions_destroy(twofold_partitions* partitions) {
  const std::unique_ptr<twofold_partitions> owned(partitions);
}

const char* twofold_last_error(void) { return lastError.c_str(); }
// NOLINTEND(readability-identifier-naming)
