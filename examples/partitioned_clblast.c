/* A CLBlast matrix product on two halves of a CPU, through the C interface: once clean, and once
 * with one replica's result disturbed. */
#include <clblast_c.h>
#include <stdio.h>
#include <stdlib.h>
#include <twofold/partitions_c.h>

enum { kSide = 64, kCells = kSide * kSide, kSkipped = 77 };

static int multiply(size_t replica, void* queue, void* const* buffers, void* disturb) {
  cl_command_queue own = queue;
  const float alpha = replica == 1 && *(int*)disturb ? 1.0001F : 1.0F;
  return CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, kSide, kSide,
                      kSide, alpha, buffers[0], 0, kSide, buffers[1], 0, kSide, 0.0F, buffers[2], 0,
                      kSide, &own, NULL);
}

static int fail(const char* what) {
  fprintf(stderr, "%s: %s\n", what, twofold_last_error());
  return 1;
}

static cl_device_id findCpu(void) {
  cl_platform_id platforms[8];
  cl_uint count = 0;
  cl_device_id device = NULL;
  clGetPlatformIDs(8, platforms, &count);
  for (cl_uint index = 0; index < count && index < 8 && !device; ++index) {
    clGetDeviceIDs(platforms[index], CL_DEVICE_TYPE_CPU, 1, &device, NULL);
  }
  return device;
}

int main(void) {
  setenv("POCL_AFFINITY", "1", 0);
  cl_device_id device = findCpu();
  if (!device) {
    puts("there is no OpenCL CPU device");
    return kSkipped;
  }
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  static float values[kCells];
  for (int cell = 0; cell < kCells; ++cell) values[cell] = 0.5F;
  twofold_operand operands[3];
  for (int index = 0; index < 3; ++index) {
    operands[index] = (twofold_operand){
        clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL), sizeof values,
        index == 2};
  }

  twofold_partitions* partitions = NULL;
  if (twofold_partitions_on_opencl(queue, &partitions) != TWOFOLD_OK) return fail("no partitions");
  int disturb = 0;
  if (twofold_partitions_run(partitions, operands, 3, multiply, &disturb) != TWOFOLD_OK)
    return fail("the clean product failed");
  clEnqueueReadBuffer(queue, operands[2].memory, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL);
  for (int cell = 0; cell < kCells; ++cell) {
    if (values[cell] != 0.25F * kSide) return fail("the clean product is wrong");
  }
  puts("the clean product is checked and right");

  disturb = 1;
  if (twofold_partitions_run(partitions, operands, 3, multiply, &disturb) != TWOFOLD_FAULT_DETECTED)
    return fail("the disturbed product passed");
  puts(twofold_last_error());
  twofold_partitions_destroy(partitions);
  return 0;
}
