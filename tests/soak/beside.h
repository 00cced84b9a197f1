/* Work on the side queue that is no part of the frame loop: submits that flush for themselves, and
 * long jobs. For the main thread, and only where every timeline has a semaphore. */
#ifndef TESTS_SOAK_BESIDE_H
#define TESTS_SOAK_BESIDE_H

#include "soak/frames.h"

void open_beside(void);
/* After the context is gone. */
void close_beside(void);

/* Judges the last piece of work, and starts another. */
void work_beside(void);
void finish_beside(void);

#endif
