// Partitions with plain OpenCL calls in place of a library.
#include <gmock/gmock.h>
#include <twofold/partitions.h>
#include <twofold/partitions_c.h>

#include "device/opencl/device.h"
#include "runtime/check/checker.h"

namespace twofold {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class PartitionsTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!device->hasPartitions()) GTEST_SKIP() << "the device has no partitions";
    // A queue of the whole device, as a program would make it.
    cl_command_queue part =
        static_cast<opencl::OpenClDevice&>(*device).createPartitionQueues()[0].release();
    const opencl::QueueHandle owned(api, part);
    auto* context = opencl::query<cl_context>(api.clGetCommandQueueInfo, part, CL_QUEUE_CONTEXT);
    auto* half = opencl::query<cl_device_id>(api.clGetCommandQueueInfo, part, CL_QUEUE_DEVICE);
    auto* whole = opencl::query<cl_device_id>(api.clGetDeviceInfo, half, CL_DEVICE_PARENT_DEVICE);
    queue = {api, api.clCreateCommandQueue(context, whole, 0, nullptr)};
  }

  std::shared_ptr<Memory> holding(const std::vector<uint32_t>& words) const {
    return device->allocate(words.size() * sizeof(uint32_t), std::as_bytes(std::span(words)));
  }

  void copyWord(const Replica& replica, size_t from) const {
    opencl::check(api.clEnqueueCopyBuffer(static_cast<cl_command_queue>(replica.queue),
                                          static_cast<cl_mem>(replica.buffers[0]),
                                          static_cast<cl_mem>(replica.buffers[1]), 4 * from, 20, 4,
                                          0, nullptr, nullptr),
                  "clEnqueueCopyBuffer");
  }

  const opencl::Api& api = opencl::systemApi();
  std::shared_ptr<Device> device = openDevice("");
  opencl::QueueHandle queue;
  std::shared_ptr<Memory> input = holding({7, 8});
  std::shared_ptr<Memory> output = holding({1, 2, 3, 4, 5, 6});
  std::vector<Operand> operands{{input->handle(), 8}, {output->handle(), 24, true}};
};

TEST_F(PartitionsTest, AMismatchIsLocatedAndTheNextCallIsClean) {
  Partitions partitions = Partitions::onOpenCl(queue.get());
  EXPECT_NE(partitions.units()[0], partitions.units()[1]);
  EXPECT_THAT(
      [&] {
        partitions.run(operands, [&](const Replica& replica) { copyWord(replica, replica.index); });
      },
      ThrowsMessage<FaultDetected>(HasSubstr("operand 1, first within bytes 16-31")));
  partitions.run(operands, [&](const Replica& replica) { copyWord(replica, 1); });
  EXPECT_THAT(readWords(*device->createQueue(), *output, 0, 6), ElementsAre(1, 2, 3, 4, 5, 8));
}

TEST_F(PartitionsTest, CallsAreRecordedAndRecoveredFromACheckpoint) {
  Partitions partitions = Partitions::onOpenCl(queue.get(), {.checkpoint = true});
  int calls = 0;
  // The primary errs once.
  partitions.run(operands,
                 [&](const Replica& replica) { copyWord(replica, ++calls == 2 ? 0 : 1); });
  EXPECT_EQ(calls, 4);
  EXPECT_THAT(readWords(*device->createQueue(), *output, 0, 6), ElementsAre(1, 2, 3, 4, 5, 8));
  const RunRecord record = partitions.record();
  EXPECT_EQ(record.protectedLaunches, 1);
  EXPECT_EQ(record.kernels.at(0).units, partitions.units());
  EXPECT_TRUE(record.faults.at(0).recovered);
  EXPECT_THAT(record.faults.at(0).evidence, ElementsAre("duplicate", "checkpoint"));
}

TEST_F(PartitionsTest, AReplicaThatDoesNothingIsCaughtAlsoWhenItsLastResultWouldFit) {
  Partitions partitions = Partitions::onOpenCl(queue.get());
  partitions.run(operands, [&](const Replica& replica) { copyWord(replica, 0); });
  device->createQueue()->write(*output, 20, std::vector<std::byte>(4));
  EXPECT_THROW(partitions.run(operands,
                              [&](const Replica& replica) {
                                if (replica.index == 0) copyWord(replica, 0);
                              }),
               FaultDetected);
}

TEST_F(PartitionsTest, MisuseIsAnErrorThatNamesTheCause) {
  Partitions partitions = Partitions::onOpenCl(queue.get());
  const auto refuses = [&](const std::vector<Operand>& named, const char* cause) {
    EXPECT_THAT([&] { partitions.run(named, [](const Replica&) {}); },
                ThrowsMessage<UsageError>(HasSubstr(cause)));
  };
  refuses({operands[0]}, "nothing would be checked");
  refuses({operands[1], operands[1]}, "operands 0 and 1 overlap");
  refuses({{nullptr, 4, true}}, "operand 0 is empty");
  EXPECT_THROW(Partitions::onOpenCl(nullptr), UsageError);
}

TEST_F(PartitionsTest, TheCFormReportsTheFunctionsFailure) {
  twofold_partitions* partitions = nullptr;
  ASSERT_EQ(twofold_partitions_on_opencl(queue.get(), &partitions), TWOFOLD_OK);
  const twofold_operand operand{output->handle(), 24, 1};
  EXPECT_EQ(
      twofold_partitions_run(
          partitions, &operand, 1, [](size_t, void*, void* const*, void*) { return -5; }, nullptr),
      TWOFOLD_FUNCTION_FAILED);
  EXPECT_THAT(twofold_last_error(), HasSubstr("-5"));
  twofold_partitions_destroy(partitions);
}

}  // namespace
}  // namespace twofold
