/* What a program can ask of the `twofold run` or `twofold watch` that it runs under. Outside one,
 * nothing is protected, and these say so or do nothing. The preloaded library has them too, so a
 * script finds them without libtwofold. They are safe for several threads, and concern neither
 * other processes nor the program's own Sessions. docs/python.md explains their rules. */
#ifndef TWOFOLD_PROCESS_C_H
#define TWOFOLD_PROCESS_C_H

/* NOLINTBEGIN(readability-identifier-naming, modernize-use-using, performance-enum-size): C */
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum twofold_mode { TWOFOLD_OUTSIDE, TWOFOLD_RUN, TWOFOLD_WATCH } twofold_mode;

twofold_mode twofold_current_mode(void);

/* Waits until the launches or samples so far are compared, as far as they can be now. */
void twofold_take_verdicts(void);

/* This process's run record so far, as JSON. Give it to `free`. Null outside Twofold. */
char* twofold_process_record(void);

/* Faults that are found from now on carry this name, such as "4812". Null takes it away. */
void twofold_set_step(const char* name);

/* `fault` is an entry of the record's `faults.events`, as JSON, and lasts only for the call. */
typedef void (*twofold_fault_callback)(const char* fault, void* data);

/* Has the function called after each fault, on a thread of Twofold's. It must not use the device.
 * If the fault ends the process, it gets two seconds. Null takes it away. The calls of the earlier
 * function that are still due get two seconds too, and none begins after this returns. */
void twofold_on_fault(twofold_fault_callback callback, void* data);

typedef enum twofold_region { TWOFOLD_UNPROTECTED, TWOFOLD_PROTECTED } twofold_region;

/* Under `twofold run`, the launches of all threads run once while an unprotected region is open and
 * no protected one is. The record lists them as `outside_region`. */
void twofold_begin_region(twofold_region kind);
void twofold_end_region(twofold_region kind);

/* A protected region of one thread, within which a mismatch does not end the process. The thread
 * may get wrong data there, so it must use no result before the block's outcome is known. */
typedef struct twofold_block twofold_block;

typedef enum twofold_outcome {
  /* Every launch was protected, and the replicas agreed or the fault was recovered. */
  TWOFOLD_CHECKED,
  /* The same, but some launches ran once. */
  TWOFOLD_PARTLY_CHECKED,
  /* No launch was protected, or some have no verdict. So it is outside `twofold run`. */
  TWOFOLD_UNCHECKED,
  /* Discard the results. The work may be repeated, since any lasting damage would show again. */
  TWOFOLD_MISMATCH,
  /* Discard the results. Any data on the device may be wrong in both replicas alike. Until
   * twofold_memory_restored, every block ends so, and a thread that was not told and uses the
   * device outside a block ends the process. */
  TWOFOLD_MEMORY_SUSPECT
} twofold_outcome;

/* End it on the same thread. Null, which can be ended too, outside Twofold. */
twofold_block* twofold_begin_checked(void);
twofold_outcome twofold_end_checked(twofold_block* block);

/* Promises that all data on the device has been written anew or discarded, since the calling thread
 * got TWOFOLD_MEMORY_SUSPECT. */
void twofold_memory_restored(void);

/* Promises that nothing writes this CUDA memory until it is freed, so that both replicas can read
 * one copy. That happens for each allocation of 1 MiB or more that the promises so far cover whole.
 * It becomes read-only: a kernel that writes it fails, and a copy into it stops the program.
 *
 * Waits for the device. Gives the size of the allocations that this call has made so. */
size_t twofold_share(const void* memory, size_t bytes);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(readability-identifier-naming, modernize-use-using, performance-enum-size) */

#endif
