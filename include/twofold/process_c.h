/* What a program can tell the `twofold run` that it runs under. Outside one, these do nothing. The
 * preloaded library has them too, so a script finds them without libtwofold. */
#ifndef TWOFOLD_PROCESS_C_H
#define TWOFOLD_PROCESS_C_H

/* NOLINTBEGIN(readability-identifier-naming): C */
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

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
/* NOLINTEND(readability-identifier-naming) */

#endif
