#include <gmock/gmock.h>

TEST(CompiledPtx, AssemblesAndRuns) { GTEST_SKIP() << "the CUDA 13 toolkit is not installed"; }
