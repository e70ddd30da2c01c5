/* twofold::Partitions for C. partitions.h describes each call. */
#ifndef TWOFOLD_PARTITIONS_C_H
#define TWOFOLD_PARTITIONS_C_H

/* NOLINTBEGIN(readability-identifier-naming, performance-enum-size): C */
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum {
  TWOFOLD_OK = 0,
  TWOFOLD_FAULT_DETECTED = 1,
  TWOFOLD_USAGE_ERROR = 2,
  TWOFOLD_DRIVER_ERROR = 3,
  /* The caller's function returned something other than 0. */
  TWOFOLD_FUNCTION_FAILED = 4
} twofold_status;

typedef struct {
  void* memory;
  size_t bytes;
  int output;
} twofold_operand;

typedef struct twofold_partitions twofold_partitions;
typedef int (*twofold_enqueue)(size_t replica, void* queue, void* const* buffers, void* data);

twofold_status twofold_partitions_on_cuda(void* stream, twofold_partitions** created);
twofold_status twofold_partitions_on_opencl(void* queue, twofold_partitions** created);
twofold_status twofold_partitions_run(twofold_partitions* partitions,
                                      const twofold_operand* operands, size_t count,
                                      twofold_enqueue enqueue, void* data);
void twofold_partitions_destroy(twofold_partitions* partitions);

/* Why this thread's last call failed. Valid until its next one. */
const char* twofold_last_error(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(readability-identifier-naming, performance-enum-size) */

#endif
