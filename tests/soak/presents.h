/* Destruction that waits for presents. For the main thread. */
#ifndef TESTS_SOAK_PRESENTS_H
#define TESTS_SOAK_PRESENTS_H

#include "soak/episode.h"

void present_and_retire(void);

#endif
