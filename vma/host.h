/* Host memory through VkAllocationCallbacks. */
#ifndef STW_VMA_HOST_H
#define STW_VMA_HOST_H

#include "api.h"
#include "base/host.h"

/* The first member of an object that allocates. */
typedef struct stw_vma_host {
    stow_host host;
    /* NULL, or the address of `callbacks_copy`. */
    const VkAllocationCallbacks *callbacks;
    VkAllocationCallbacks callbacks_copy;
    stow_host given;
} stw_vma_host;

/* A zeroed object of `size` bytes that begins with its host, or NULL. `callbacks` may be NULL. */
void *stw_vma_object_create(const VkAllocationCallbacks *callbacks, const stow_host *given,
                            size_t size);
void stw_vma_object_destroy(stw_vma_host *object, size_t size);

#endif
