// Other tests trust the fake driver to compute as a device does, and to notice what a device
// would not forgive. The client's scenarios cover its ordinary use.
#include <cuda.h>
#include <dlfcn.h>
#include <gmock/gmock.h>

#include "failing_calls/failing_calls.h"
#include "support/text.h"

namespace twofold {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

#define ASSERT_OK(call) ASSERT_EQ(call, CUDA_SUCCESS)

constexpr const char* kKernel = R"(
  .version 8.0
  .target sm_90
  .address_size 64
  .entry test(.param .u64 results) {{
    .reg .pred p;
    .reg .b32 r, s, lane;
    .reg .b64 x, out;
    .shared .align 4 .b8 tile[16];
    .local .align 4 .b8 stack[16];
    ld.param.u64 out, [results];
    mov.u32 lane, %laneid;
    mov.u32 r, %ctaid.x;
    mad.wide.u32 out, r, 4, out;
    {};
    setp.eq.u32 p, lane, 5;
    @p st.global.u32 [out], r;
  }})";

class FakeDriver : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(cuInit(0));
    ASSERT_OK(cuDevicePrimaryCtxRetain(&context, 0));
    ASSERT_OK(cuCtxSetCurrent(context));
    ASSERT_OK(cuMemAlloc(&results, 32));
  }
  void TearDown() override { ASSERT_OK(cuDevicePrimaryCtxRelease(0)); }

  /// Runs the code in blocks of one warp. What lane 5 leaves in r is the block's result.
  CUresult run(const std::string& code, unsigned blocks = 1, CUstream stream = nullptr) {
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    void* arguments[] = {&results};
    EXPECT_EQ(cuModuleLoadData(&module, formatted(kKernel, code).c_str()), CUDA_SUCCESS);
    EXPECT_EQ(cuModuleGetFunction(&function, module, "test"), CUDA_SUCCESS);
    EXPECT_EQ(cuLaunchKernel(function, blocks, 1, 1, 32, 1, 1, 0, stream, arguments, nullptr),
              CUDA_SUCCESS);
    return cuCtxSynchronize();
  }

  std::vector<uint32_t> read(size_t count) const {
    std::vector<uint32_t> words(count);
    EXPECT_EQ(cuMemcpyDtoH(words.data(), results, 4 * count), CUDA_SUCCESS);
    return words;
  }

  CUcontext context = nullptr;
  CUdeviceptr results = 0;
};

TEST_F(FakeDriver, ComputesWhatThePtxIsaDefines) {
  const std::pair<const char*, uint32_t> answers[] = {
      {"mul.hi.s32 r, -2, 3", 0xFFFFFFFF},
      {"mul.hi.u32 r, -2, 3", 2},
      {"mul.hi.u64 x, -1, -1; cvt.u32.u64 r, x", 0xFFFFFFFE},
      {"div.s32 r, -7, 2", -3},
      {"rem.s32 r, -7, 2", -1},
      {"add.sat.s32 r, 0x7FFFFFFF, 1", 0x7FFFFFFF},
      {"add.cc.u32 r, -1, 1; addc.u32 r, 5, 0", 6},
      {"sub.cc.u32 r, 0, 1; subc.u32 r, 5, 0", 4},
      {"shr.s32 r, -8, 40", 0xFFFFFFFF},
      {"shl.b32 r, 1, 32", 0},
      {"shf.l.wrap.b32 r, 0x80000000, 1, 33", 3},
      {"shf.r.clamp.b32 r, 7, 9, 40", 9},
      {"bfe.s32 r, 0xF0, 4, 4", 0xFFFFFFFF},
      {"bfi.b32 r, 0, 0xFFF, 4, 4", 0xF0F},
      {"bfind.s32 r, -5", 2},
      {"brev.b32 r, 6", 0x60000000},
      {"prmt.b32 r, 0x33221180, 0x77665544, 0x8741", 0xFF774411},
      {"lop3.b32 r, 0xF0, 0xCC, 0xAA, 0x96", 0x96},
      {"mov.b64 x, {1, 2}; mov.b64 {s, r}, x", 2},
      {"cvt.sat.u8.s32 r, 300", 255},
      {"cvt.rni.s32.f32 r, 2.5", 2},
      {"cvt.rmi.s32.f32 r, -2.5", -3},
      {"cvt.rzi.u32.f32 r, -1.0", 0},
      {"cvt.rz.f32.u32 r, 0xFFFFFFFF", 0x4F7FFFFF},
      {"cvt.rn.f16x2.f32 r, 1.0, -2.0", 0x3C00C000},
      {"add.rp.f32 r, 1.0, 1e-30", 0x3F800001},
      {"mul.ftz.f32 r, 0f00000001, 2.0", 0},
      {"fma.rn.f32 r, 0f3F800001, 0f3F800001, 0fBF800002", 0x28800000},
      {"min.f32 r, 0f7FFFFFFF, 1.0", 0x3F800000},
      {"setp.ltu.f32 p, 0f7FFFFFFF, 1.0; selp.u32 r, 1, 2, p", 1},
      {"setp.lt.f32 p, 0f7FFFFFFF, 1.0; selp.u32 r, 1, 2, p", 2},
      {"st.local.u32 [stack+4], 0x80; cvta.local.u64 x, stack; ld.s8 r, [x+4]", -128},
      {"cvta.shared.u64 x, tile; isspacep.global p, x; selp.u32 r, 1, 2, p", 2},
      {"shfl.sync.up.b32 r, lane, 2, 0, -1", 3},
      {"shfl.sync.down.b32 r, lane, 3, 0x181F, -1", 5},
      {"shfl.sync.idx.b32 r, lane, 1, 0x1C1F, -1", 5},
      {"setp.lt.u32 p, lane, 3; vote.sync.ballot.b32 r, !p, -1", ~7U},
      {"shr.u32 s, lane, 2; match.any.sync.b32 r, s, -1", 0xF0},
      {"redux.sync.add.u32 r, lane, -1", 496},
      {"setp.gt.u32 p, lane, 7; @p exit; activemask.b32 r", 0xFF},
      {"setp.gt.u32 p, lane, 7; @p exit; barrier.red.popc.u32 r, 0, !p", 8}};
  for (const auto& [code, answer] : answers) {
    ASSERT_OK(run(code)) << code;
    EXPECT_THAT(read(1), ElementsAre(answer)) << code;
  }
}

TEST_F(FakeDriver, ExplainsWhatADeviceWouldNotForgive) {
  const std::tuple<const char*, CUresult, const char*> mistakes[] = {
      {"ld.global.u32 r, [out+32]", CUDA_ERROR_ILLEGAL_ADDRESS, "illegal read of 4 bytes"},
      {"st.shared.u32 [tile+16], r", CUDA_ERROR_ILLEGAL_ADDRESS, "illegal write"},
      {"st.local.u32 [stack+16], r", CUDA_ERROR_ILLEGAL_ADDRESS, "illegal write"},
      {"ld.param.u32 r, [results+8]", CUDA_ERROR_ILLEGAL_ADDRESS, "illegal read"},
      {"ld.global.u32 r, [out+2]", CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned"},
      {"trap", CUDA_ERROR_LAUNCH_FAILED, "thread (0,0,0), trap on PTX line 15"},
      {"dp4a.u32.u32 r, r, r, r", CUDA_ERROR_ILLEGAL_INSTRUCTION, "does not know"},
      {"max.relu.s32 r, r, r", CUDA_ERROR_ILLEGAL_INSTRUCTION, "does not know"},
      {"and.b32 s, lane, 1; barrier.sync s", CUDA_ERROR_LAUNCH_TIMEOUT, "deadlock"},
      {"setp.eq.u32 p, lane, 0; @p bar.sync 0; @!p bar.sync 0", CUDA_ERROR_ILLEGAL_INSTRUCTION,
       "divided at an aligned barrier"},
      {"again: bra again", CUDA_ERROR_LAUNCH_TIMEOUT, "step limit"}};
  setenv("FAKE_CUDA_STEP_LIMIT", "100000", 1);
  for (const auto& [code, result, message] : mistakes) {
    testing::internal::CaptureStderr();
    EXPECT_EQ(run(code), result) << code;
    EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr(message)) << code;
    EXPECT_EQ(cuMemAlloc(&results, 4), result) << "the error must stick";
    TearDown();
    SetUp();
  }
  unsetenv("FAKE_CUDA_STEP_LIMIT");
}

TEST_F(FakeDriver, FillsFreshMemoryWithNoise) {
  EXPECT_NE(read(2)[0], read(2)[1]);
  for (const char* code : {"ld.shared.u32 r, [tile]", "ld.local.u32 r, [stack]"}) {
    ASSERT_OK(run(code, 2));
    EXPECT_NE(read(2)[0], read(2)[1]) << code;
  }
}

TEST_F(FakeDriver, KeepsAGreenContextOnItsSms) {
  ASSERT_OK(run("mov.u32 r, %smid", 8));
  EXPECT_THAT(read(8), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));

  CUdevResource all;
  CUdevResource halves[2];
  unsigned count = 2;
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  CUstream stream = nullptr;
  ASSERT_OK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
  ASSERT_OK(cuDevSmResourceSplitByCount(halves, &count, &all, nullptr,
                                        CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING, 4));
  ASSERT_OK(cuDevResourceGenerateDesc(&description, &halves[1], 1));
  ASSERT_OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  ASSERT_OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
  ASSERT_OK(run("mov.u32 r, %smid", 5, stream));
  EXPECT_THAT(read(5), ElementsAre(2, 3, 6, 7, 2));
  ASSERT_OK(cuStreamDestroy(stream));
  ASSERT_OK(cuGreenCtxDestroy(green));
}

TEST_F(FakeDriver, MapsMemoryIntoAHugeReservation) {
  constexpr size_t kGranule = 2 << 20;
  constexpr size_t kReserved = size_t{4} << 40;
  const CUmemLocation device{CU_MEM_LOCATION_TYPE_DEVICE, 0};
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = device};
  const CUmemAccessDesc access{device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr base = 0;
  CUmemGenericAllocationHandle handle = 0;
  ASSERT_OK(cuMemAddressReserve(&base, kReserved, 0, 0, 0));
  EXPECT_EQ(cuMemCreate(&handle, kReserved, &properties, 0), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cuMemCreate(&handle, 4096, &properties, 0), CUDA_ERROR_INVALID_VALUE);
  ASSERT_OK(cuMemCreate(&handle, kGranule, &properties, 0));
  results = base + kReserved / 2;
  ASSERT_OK(cuMemMap(results, kGranule, 0, handle, 0));
  ASSERT_OK(cuMemRelease(handle));
  EXPECT_EQ(cuMemsetD32(results, 7, 1), CUDA_ERROR_INVALID_VALUE);
  ASSERT_OK(cuMemSetAccess(results, kGranule, &access, 1));
  ASSERT_OK(run("mov.u32 r, 9"));
  EXPECT_THAT(read(1), ElementsAre(9));
  EXPECT_EQ(cuMemAddressFree(base, kReserved), CUDA_ERROR_INVALID_VALUE);
  ASSERT_OK(cuMemUnmap(results, kGranule));
  ASSERT_OK(cuMemAddressFree(base, kReserved));
}

TEST_F(FakeDriver, SpoilsACaptureThatIsInterrupted) {
  CUstream stream = nullptr;
  CUgraph graph = nullptr;
  ASSERT_OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  ASSERT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  EXPECT_EQ(cuMemAlloc(&results, 4), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  EXPECT_EQ(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

TEST_F(FakeDriver, HoldsWorkBehindAWaitForAValue) {
  CUstream held = nullptr;
  ASSERT_OK(cuStreamCreate(&held, CU_STREAM_NON_BLOCKING));
  ASSERT_OK(cuMemsetD32(results, 0, 2));
  ASSERT_OK(cuStreamWaitValue32(held, results, 3, CU_STREAM_WAIT_VALUE_GEQ));
  ASSERT_OK(cuMemsetD32Async(results + 4, 7, 1, held));
  EXPECT_EQ(cuStreamQuery(held), CUDA_ERROR_NOT_READY);
  EXPECT_THAT(read(2), ElementsAre(0, 0));
  ASSERT_OK(cuMemsetD32(results, 4, 1));
  ASSERT_OK(cuStreamSynchronize(held));
  EXPECT_THAT(read(2), ElementsAre(4, 7));
}

TEST_F(FakeDriver, FailsTheChosenCallOnceOrFromThenOn) {
  const auto threeCalls = [&] {
    return std::vector{cuMemsetD32(results, 1, 1), cuMemsetD32(results, 2, 1),
                       cuMemsetD32(results, 3, 1)};
  };
  failDriverCall(2, /*lasting=*/false);
  EXPECT_THAT(threeCalls(), ElementsAre(CUDA_SUCCESS, CUDA_ERROR_OUT_OF_MEMORY, CUDA_SUCCESS));
  failDriverCall(2, /*lasting=*/true);
  EXPECT_THAT(threeCalls(),
              ElementsAre(CUDA_SUCCESS, CUDA_ERROR_LAUNCH_FAILED, CUDA_ERROR_LAUNCH_FAILED));
  EXPECT_EQ(driverCallsCounted(), 3U);
  failDriverCall(0, /*lasting=*/false);
  EXPECT_THAT(read(1), ElementsAre(1));
}

TEST_F(FakeDriver, ServesEntryPointsByVersionAndStreamMode) {
  const auto served = [](const char* name, int version, cuuint64_t flags = 0) {
    void* function = &version;
    EXPECT_EQ(cuGetProcAddress(name, &function, version, flags, nullptr), CUDA_SUCCESS);
    return function;
  };
  const auto exported = [](const char* symbol) {
    void* function = dlsym(RTLD_DEFAULT, symbol);
    EXPECT_NE(function, nullptr) << symbol;
    return function;
  };
  EXPECT_EQ(served("cuMemcpyHtoD", 12000), exported("cuMemcpyHtoD_v2"));
  EXPECT_EQ(served("cuMemcpyHtoD", 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM),
            exported("cuMemcpyHtoD_v2_ptds"));
  EXPECT_EQ(served("cuCtxSynchronize", 12000), exported("cuCtxSynchronize"));
  EXPECT_EQ(served("cuCtxSynchronize", 13000), exported("cuCtxSynchronize_v2"));
  EXPECT_EQ(served("cuLaunchKernelEx", 11000), nullptr);
  EXPECT_EQ(served("cuNothing", 13000), nullptr);
}

}  // namespace
}  // namespace twofold
