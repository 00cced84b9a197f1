/* Random transfers on random buffers and images, with every readback compared to a shadow copy. */
#ifndef TESTS_TRANSFER_MODEL_H
#define TESTS_TRANSFER_MODEL_H

#include "transfer/shorthand.h"

/* Opens an engine with a tiny ring, takes the steps, and closes it. `compressed` adds the
 * block-compressed formats. */
void run_model(transfers_desc desc, bool compressed, uint64_t seed, uint32_t steps);

#endif
