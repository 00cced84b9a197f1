/* One Vulkan device, real or simulated. */
#ifndef CONSUMER_DEVICE_H
#define CONSUMER_DEVICE_H

#include <stdio.h>
#include <stdlib.h>
#include <stowage/context.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition);                        \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

stow_desc open_device(void);
void close_device(const stow_desc *desc);

#ifdef __cplusplus
}
#endif
#endif
