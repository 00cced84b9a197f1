/* Exported and imported memory. A descriptor is a real one, for a sparse temporary file that starts
 * with a header, so it can be closed, and imported by another simulated device or process. */
#include "memory.h"

#include "base/pages.h"

#define FD_TYPES                                                                                   \
    (VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT | VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT)
#define HOST_TYPES                                                                                 \
    (VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT |                                      \
     VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_MAPPED_FOREIGN_MEMORY_BIT_EXT)
#define HEADER_MARK UINT64_C(0x6567617763746f73)
#define HEADER_ROOM STOW_KIB(64)

typedef struct shared_header {
    uint64_t mark;
    VkDeviceSize size;
    uint32_t type;
    uint32_t dedicated;
} shared_header;

static bool is_one_of(VkExternalMemoryHandleTypeFlagBits type, VkFlags allowed)
{
    return stw_is_power_of_two((VkFlags)type) && (VkFlags)type & allowed;
}

static shared_header header_for(const sim_memory *memory)
{
    return (shared_header){HEADER_MARK, memory->info.size, memory->info.type,
                           memory->info.dedicated_buffer || memory->info.dedicated_image};
}

static bool read_header(int descriptor, shared_header *header)
{
    void *pages = stw_shared_pages_map(descriptor, HEADER_ROOM);
    if (!pages)
        return false;
    memcpy(header, pages, sizeof *header);
    stw_pages_release(pages, HEADER_ROOM);
    return header->mark == HEADER_MARK;
}

static bool map_shared(sim_memory *memory, int descriptor)
{
    const uint64_t size = HEADER_ROOM + memory->info.size;
    uint8_t *pages = stw_shared_pages_map(descriptor, size);
    if (pages)
        memory->device = (sim_store){pages + HEADER_ROOM, pages, size};
    return pages != NULL;
}

static VkResult make_exportable(sim_memory *memory)
{
    memory->descriptor = stw_shared_pages_create(HEADER_ROOM + memory->info.size);
    if (memory->descriptor < 0 || !map_shared(memory, memory->descriptor))
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    const shared_header header = header_for(memory);
    memcpy(memory->device.pages, &header, sizeof header);
    return VK_SUCCESS;
}

static VkResult import_fd(stow_sim *sim, sim_memory *memory, const VkImportMemoryFdInfoKHR *import)
{
    SIM_REQUIRE_FEATURE(sim, EXTERNAL_MEMORY_FD);
    shared_header exported;
    if (!SIM_CHECK(sim, is_one_of(import->handleType, FD_TYPES), EXTERNAL_HANDLE_TYPE,
                   "handle type 0x%x is not a descriptor", (unsigned)import->handleType) ||
        !read_header(import->fd, &exported))
        return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    const shared_header asked = header_for(memory);
    const bool matches = import->handleType == VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
                             ? memcmp(&asked, &exported, sizeof asked) == 0
                             : asked.size <= exported.size;
    if (!SIM_CHECK(sim, matches, EXTERNAL_IMPORT,
                   "%" PRIu64 " bytes of type %u%s are imported, but %" PRIu64
                   " of type %u%s were exported",
                   asked.size, asked.type, asked.dedicated ? ", dedicated," : "", exported.size,
                   exported.type, exported.dedicated ? ", dedicated," : "") ||
        !map_shared(memory, import->fd))
        return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    memory->descriptor = import->fd;
    memory->info.import_type = (VkFlags)import->handleType;
    return VK_SUCCESS;
}

/* The types that have all of `required`, and none of the flags that need opting in. */
static uint32_t plain_types(const stow_sim *sim, VkMemoryPropertyFlags required)
{
    const VkMemoryPropertyFlags special = VK_MEMORY_PROPERTY_PROTECTED_BIT |
                                          VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT |
                                          VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD;
    uint32_t bits = 0;
    for (uint32_t type = 0; type < sim->profile.memory.memoryTypeCount; type++)
        if ((sim->profile.memory.memoryTypes[type].propertyFlags & (required | special)) ==
            required)
            bits |= 1U << type;
    return bits;
}

static uint32_t host_pointer_types(const stow_sim *sim)
{
    return plain_types(sim,
                       VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
}

static bool check_host_pointer(stow_sim *sim, VkExternalMemoryHandleTypeFlagBits type,
                               const void *pointer, VkDeviceSize size)
{
    const uint64_t alignment = sim->profile.limits.min_imported_host_pointer_alignment;
    return SIM_CHECK(sim, is_one_of(type, HOST_TYPES), EXTERNAL_HANDLE_TYPE,
                     "handle type 0x%x is not a host pointer", (unsigned)type) &&
           SIM_CHECK(sim, pointer && ((uintptr_t)pointer | size) % alignment == 0, EXTERNAL_IMPORT,
                     "the pointer %p or the size is not a multiple of %" PRIu64, pointer,
                     alignment);
}

static VkResult import_pointer(stow_sim *sim, sim_memory *memory,
                               const VkImportMemoryHostPointerInfoEXT *import)
{
    SIM_REQUIRE_FEATURE(sim, EXTERNAL_MEMORY_HOST);
    if (!check_host_pointer(sim, import->handleType, import->pHostPointer, memory->info.size) ||
        !SIM_CHECK(sim, host_pointer_types(sim) >> memory->info.type & 1, EXTERNAL_IMPORT,
                   "type %u cannot hold a host pointer", memory->info.type) ||
        !SIM_CHECK(sim, !header_for(memory).dedicated, EXTERNAL_IMPORT,
                   "a host pointer cannot be dedicated"))
        return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    memory->device.bytes = import->pHostPointer;
    memory->info.import_type = (VkFlags)import->handleType;
    return VK_SUCCESS;
}

VkResult stw_sim_share_memory(stow_sim *sim, sim_memory *memory, const VkMemoryAllocateInfo *info)
{
    const VkExportMemoryAllocateInfo *exported = SIM_CHAINED(info, EXPORT_MEMORY_ALLOCATE_INFO);
    const VkImportMemoryFdInfoKHR *fd = SIM_CHAINED(info, IMPORT_MEMORY_FD_INFO_KHR);
    const VkImportMemoryHostPointerInfoEXT *pointer =
        SIM_CHAINED(info, IMPORT_MEMORY_HOST_POINTER_INFO_EXT);
    memory->info.export_types = exported ? exported->handleTypes : 0;
    if (fd && fd->handleType)
        return import_fd(sim, memory, fd);
    if (pointer && pointer->handleType)
        return import_pointer(sim, memory, pointer);
    if (!(memory->info.export_types & FD_TYPES))
        return VK_SUCCESS;
    SIM_REQUIRE_FEATURE(sim, EXTERNAL_MEMORY_FD);
    return make_exportable(memory);
}

static VkResult export_fd(stow_sim *sim, const VkMemoryGetFdInfoKHR *info, int *fd)
{
    const sim_memory *memory = SIM_FIND(sim, DEVICE_MEMORY, info->memory);
    if (!memory ||
        !SIM_CHECK(sim, is_one_of(info->handleType, memory->info.export_types & FD_TYPES),
                   EXTERNAL_HANDLE_TYPE, "%s was not made exportable as type 0x%x",
                   SIM_LABEL(memory), (unsigned)info->handleType))
        return SIM_REFUSED;
    *fd = stw_shared_pages_duplicate(memory->descriptor);
    return *fd >= 0 ? VK_SUCCESS : VK_ERROR_TOO_MANY_OBJECTS;
}

static VKAPI_ATTR VkResult VKAPI_CALL get_fd(VkDevice device, const VkMemoryGetFdInfoKHR *info,
                                             int *fd)
{
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER(sim, vkGetMemoryFdKHR);
    return stw_sim_leave(sim, fault ? fault : export_fd(sim, info, fd));
}

static VKAPI_ATTR VkResult VKAPI_CALL get_fd_properties(VkDevice device,
                                                        VkExternalMemoryHandleTypeFlagBits type,
                                                        int fd, VkMemoryFdPropertiesKHR *properties)
{
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER(sim, vkGetMemoryFdPropertiesKHR);
    if (fault)
        return stw_sim_leave(sim, fault);
    shared_header header;
    if (!SIM_CHECK(sim, type == VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT,
                   EXTERNAL_HANDLE_TYPE, "only a dma-buf has properties, not type 0x%x",
                   (unsigned)type) ||
        !read_header(fd, &header))
        return stw_sim_leave(sim, VK_ERROR_INVALID_EXTERNAL_HANDLE);
    properties->memoryTypeBits = plain_types(sim, 0);
    return stw_sim_leave(sim, VK_SUCCESS);
}

static VKAPI_ATTR VkResult VKAPI_CALL
get_pointer_properties(VkDevice device, VkExternalMemoryHandleTypeFlagBits type,
                       const void *pointer, VkMemoryHostPointerPropertiesEXT *properties)
{
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER(sim, vkGetMemoryHostPointerPropertiesEXT);
    if (fault)
        return stw_sim_leave(sim, fault);
    if (!check_host_pointer(sim, type, pointer, 0))
        return stw_sim_leave(sim, VK_ERROR_INVALID_EXTERNAL_HANDLE);
    properties->memoryTypeBits = host_pointer_types(sim);
    return stw_sim_leave(sim, VK_SUCCESS);
}

void stw_sim_add_external(sim_functions *table)
{
    table->vkGetMemoryFdKHR = get_fd;
    table->vkGetMemoryFdPropertiesKHR = get_fd_properties;
    table->vkGetMemoryHostPointerPropertiesEXT = get_pointer_properties;
}
