/* Vulkan allows each type of struct once in a chain, and the caller's chain is const. So to merge,
 * its structs are copied as far as their sizes are known, and the copies are edited. */
#include "vulkan/chain.h"

#include "vulkan/device.h"

#include <string.h>

/* The shapes of the structs that only a platform's own header declares. */
typedef struct win32_import {
    VkBaseInStructure header;
    VkExternalMemoryHandleTypeFlagBits handle_type;
    void *handle;
    const void *name;
} win32_import;

typedef struct win32_export {
    VkBaseInStructure header;
    const void *attributes;
    uint32_t access;
    const void *name;
} win32_export;

typedef struct hardware_buffer_import {
    VkBaseInStructure header;
    const void *buffer;
} hardware_buffer_import;

/* The structs that can be copied: each one's type, its shape, and its member in `memory_chain`. */
#define KNOWN_STRUCTS(X)                                                                           \
    X(MEMORY_ALLOCATE_FLAGS_INFO, VkMemoryAllocateFlagsInfo, flags)                                \
    X(MEMORY_PRIORITY_ALLOCATE_INFO_EXT, VkMemoryPriorityAllocateInfoEXT, priority)                \
    X(MEMORY_DEDICATED_ALLOCATE_INFO, VkMemoryDedicatedAllocateInfo, dedicated)                    \
    X(MEMORY_OPAQUE_CAPTURE_ADDRESS_ALLOCATE_INFO, VkMemoryOpaqueCaptureAddressAllocateInfo,       \
      capture)                                                                                     \
    X(EXPORT_MEMORY_ALLOCATE_INFO, VkExportMemoryAllocateInfo, exported)                           \
    X(EXPORT_MEMORY_WIN32_HANDLE_INFO_KHR, win32_export, win32_rights)                             \
    X(IMPORT_MEMORY_WIN32_HANDLE_INFO_KHR, win32_import, win32_handle)                             \
    X(IMPORT_MEMORY_FD_INFO_KHR, VkImportMemoryFdInfoKHR, fd)                                      \
    X(IMPORT_MEMORY_HOST_POINTER_INFO_EXT, VkImportMemoryHostPointerInfoEXT, host_pointer)         \
    X(IMPORT_ANDROID_HARDWARE_BUFFER_INFO_ANDROID, hardware_buffer_import, hardware_buffer)

/* A chain taken apart. A member that is not in it is all zero. */
typedef struct memory_chain {
#define MEMBER(type, Shape, member) Shape member;
    KNOWN_STRUCTS(MEMBER)
    /* The caller's chain from its first unknown struct on. Members that lie there are copied too,
     * but the driver is given the originals. */
    const void *tail;
} memory_chain;

static const struct {
    VkStructureType type;
    size_t size;
    size_t offset;
} known_structs[] = {
#define ROW(type, Shape, member)                                                                   \
    {VK_STRUCTURE_TYPE_##type, sizeof(Shape), offsetof(memory_chain, member)},
    KNOWN_STRUCTS(ROW)};

/* Copied out, since C lets no struct be read through a pointer to another. */
static VkBaseInStructure header_of(const void *link)
{
    VkBaseInStructure header;
    memcpy(&header, link, sizeof header);
    return header;
}

const void *stw_find_in_chain(const void *chain, VkStructureType type)
{
    while (chain && header_of(chain).sType != type)
        chain = header_of(chain).pNext;
    return chain;
}

static memory_chain take_apart(const void *memory_next)
{
    memory_chain chain = {0};
    for (const void *link = memory_next; link; link = header_of(link).pNext) {
        size_t at = 0;
        while (at < STW_COUNT_OF(known_structs) && known_structs[at].type != header_of(link).sType)
            at++;
        if (at < STW_COUNT_OF(known_structs))
            memcpy((char *)&chain + known_structs[at].offset, link, known_structs[at].size);
        else if (!chain.tail)
            chain.tail = link;
    }
    return chain;
}

static const void *prepend(void *link, const void *next)
{
    memcpy((char *)link + offsetof(VkBaseInStructure, pNext), &next, sizeof next);
    return link;
}

static const void *put_together(memory_chain *chain)
{
    const void *head = chain->tail;
    for (size_t at = 0; at < STW_COUNT_OF(known_structs); at++) {
        void *member = (char *)chain + known_structs[at].offset;
        if (header_of(member).sType && !stw_find_in_chain(chain->tail, known_structs[at].type))
            head = prepend(member, head);
    }
    return head;
}

static stw_chain_facts facts_of(const memory_chain *chain)
{
    stw_chain_facts facts = {.export_types = chain->exported.handleTypes,
                             .import_type =
                                 (VkFlags)(chain->win32_handle.handle_type | chain->fd.handleType |
                                           chain->host_pointer.handleType),
                             .hardware_buffer = chain->hardware_buffer.buffer,
                             .dedicated_buffer = chain->dedicated.buffer,
                             .dedicated_image = chain->dedicated.image};
    if (facts.hardware_buffer)
        facts.import_type |= STW_HARDWARE_BUFFER;
    return facts;
}

stw_chain_facts stw_read_memory_chain(const void *memory_next)
{
    const memory_chain chain = take_apart(memory_next);
    return facts_of(&chain);
}

/* Adds Stowage's terms to the caller's. Returns the name of a struct that had to change and lies in
 * the tail, or NULL. */
static const char *merge(memory_chain *chain, const stw_memory_terms *terms)
{
    const char *stuck = NULL;
    if (terms->priority > 0 && !chain->priority.sType) {
        chain->priority.sType = VK_STRUCTURE_TYPE_MEMORY_PRIORITY_ALLOCATE_INFO_EXT;
        chain->priority.priority = terms->priority;
    }
    if (terms->device_address && !(chain->flags.flags & VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)) {
        chain->flags.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO;
        chain->flags.flags |= VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT;
        if (stw_find_in_chain(chain->tail, chain->flags.sType))
            stuck = "VkMemoryAllocateFlagsInfo";
    }
    if (terms->export_types & ~chain->exported.handleTypes) {
        chain->exported.sType = VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO;
        chain->exported.handleTypes |= terms->export_types;
        if (stw_find_in_chain(chain->tail, chain->exported.sType))
            stuck = "VkExportMemoryAllocateInfo";
    }
    if ((terms->buffer || terms->image) && !chain->dedicated.buffer && !chain->dedicated.image) {
        chain->dedicated.sType = VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO;
        chain->dedicated.buffer = terms->buffer;
        chain->dedicated.image = terms->image;
        if (stw_find_in_chain(chain->tail, chain->dedicated.sType))
            stuck = "VkMemoryDedicatedAllocateInfo";
    }
    return stuck;
}

stow_result stw_check_memory_chain(const stow_host *host, const stw_memory_terms *terms)
{
    memory_chain chain = take_apart(terms->memory_next);
    if (terms->import && facts_of(&chain).import_type)
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT,
                        "memory has one import, and both stow_import and memory_next name one");
    const char *stuck = merge(&chain, terms);
    if (stuck)
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT,
                        "Stowage has to add to the %s in memory_next, and cannot copy the struct "
                        "of sType %d that comes before it; put that one last",
                        stuck, (int)header_of(chain.tail).sType);
    if ((terms->buffer || terms->image) &&
        (chain.dedicated.buffer != terms->buffer || chain.dedicated.image != terms->image))
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT,
                        "memory_next dedicates the memory to another resource than it is for");
    return STOW_OK;
}

VkResult stw_allocate_memory(const stw_device *device, const stw_memory_terms *terms,
                             VkDeviceMemory *memory)
{
    memory_chain chain = take_apart(terms->memory_next);
    merge(&chain, terms);
    VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                 .pNext = put_together(&chain),
                                 .allocationSize = terms->size,
                                 .memoryTypeIndex = terms->type};
    if (terms->import)
        info.pNext = prepend(terms->import, info.pNext);
    /* The size of a new hardware buffer for an image is Android's to choose. */
    if (chain.exported.handleTypes & STW_HARDWARE_BUFFER && chain.dedicated.image &&
        !terms->import && !facts_of(&chain).import_type)
        info.allocationSize = 0;
    return device->vk.AllocateMemory(device->handle, &info, device->allocator, memory);
}
