#ifndef BENCH_LARGE_UPLOADS_H
#define BENCH_LARGE_UPLOADS_H

#include "device.h"

/* The second half of the uploads section. */
void bench_large_uploads(bench_device *device);

#endif
