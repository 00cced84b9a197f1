/* Address space straight from the system. It reads as zero, and takes memory only where touched. */
#ifndef STW_BASE_PAGES_H
#define STW_BASE_PAGES_H

#include <stdint.h>

/* NULL if the system refuses. */
void *stw_pages_reserve(uint64_t size);
/* For pages from either source, with their size. Accepts NULL. */
void stw_pages_release(void *pages, uint64_t size);

/* Pages that a file descriptor carries between processes. Where the platform has no such thing,
 * as on any failure, these give -1 or NULL. */
int stw_shared_pages_create(uint64_t size);
int stw_shared_pages_duplicate(int descriptor);
/* Maps the first `size` bytes, if there are as many. The mapping outlives the descriptor. */
void *stw_shared_pages_map(int descriptor, uint64_t size);
void stw_shared_pages_close(int descriptor);

#endif
