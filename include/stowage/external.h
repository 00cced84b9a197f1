/* Memory shared with other APIs and processes. It needs Vulkan 1.1, and never moves. Any thread.
 * Handle kinds not covered here go through stow_allocation_desc::memory_next. */
#ifndef STOWAGE_EXTERNAL_H
#define STOWAGE_EXTERNAL_H

#include <stowage/memory.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A new file descriptor, which the caller owns, for the whole VkDeviceMemory in which an exportable
 * allocation lies. The importer needs `*memory_size`, and the allocation's offset and memory type.
 * Errors: STALE_ID, INVALID_ARGUMENT (not exportable as that type), UNSUPPORTED, DRIVER. */
STOW_API stow_result stow_export_fd(stow_context *context, stow_allocation allocation,
                                    VkExternalMemoryHandleTypeFlagBits handle_type, int *fd,
                                    VkDeviceSize *memory_size);

typedef struct stow_import_desc {
    /* Opaque fd, dma-buf, host allocation or mapped foreign memory. */
    VkExternalMemoryHandleTypeFlagBits handle_type;
    /* For the two descriptor kinds. Set to -1 once the driver owns the descriptor, which can happen
     * even if the call then fails; otherwise it is still the caller's to close. */
    int *fd;
    /* For the two host kinds. It and `size` are multiples of minImportedHostPointerAlignment, and
     * it must outlive the allocation. */
    void *host_pointer;
    /* Of the whole memory. For an opaque fd, as exported. */
    VkDeviceSize size;
    /* Allowed types; zero is all. For an opaque fd, exactly the exporter's. */
    uint32_t memory_type_bits;
    /* At most one, if the exported memory was dedicated to an identical resource. It is bound. */
    VkBuffer dedicated_buffer;
    VkImage dedicated_image;
} stow_import_desc;

/* Wraps external memory as an allocation, which the caller binds and frees like any other. `desc`
 * may be NULL. Errors: as stow_allocate. */
STOW_API stow_result stow_import(stow_context *context, const stow_import_desc *source,
                                 const stow_allocation_desc *desc, stow_allocation_info *info);

#ifdef __cplusplus
}
#endif
#endif
