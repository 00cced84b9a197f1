/* How the driver is called, and what comes of its refusals. The allocator gets stand-ins for a few
 * of the simulated device's functions. */
#include "rig.h"

#include "base/clock.h"
#include "base/thread.h"

enum {
    MOST_MAPPINGS = 256,
    THREADS = 4
};

typedef struct mapping {
    VkDeviceMemory memory;
    VkDeviceSize size;
} mapping;

static struct {
    rig *rig;
    /* vkMapMemory fails where it would bring `mapped` above this. */
    VkDeviceSize address_space;
    VkDeviceSize mapped;
    mapping mappings[MOST_MAPPINGS];
    uint32_t map_calls;
    /* What vkAllocateMemory and vkMapMemory return in one memory type. */
    uint32_t bad_type;
    VkResult allocation_result;
    VkResult map_result;
    /* Binds, maps and unmaps that are under way, and how many began beside another. */
    stw_atomic_u32 calls;
    stw_atomic_u32 overlaps;
    /* Each of those lasts this long. */
    uint64_t call_ns;
} driver;

static void linger(void)
{
    if (stw_fetch_add(&driver.calls, 1))
        stw_fetch_add(&driver.overlaps, 1);
    if (driver.call_ns)
        stw_sleep_ns(driver.call_ns);
    stw_fetch_sub(&driver.calls, 1);
}

static mapping *find_mapping(VkDeviceMemory memory)
{
    for (mapping *at = driver.mappings; at < driver.mappings + MOST_MAPPINGS; at++)
        if (at->memory == memory)
            return at;
    return NULL;
}

static void forget_mapping(VkDeviceMemory memory)
{
    mapping *found = find_mapping(memory);
    if (!found)
        return;
    driver.mapped -= found->size;
    *found = (mapping){0};
}

static VKAPI_ATTR VkResult VKAPI_CALL allocate(VkDevice device, const VkMemoryAllocateInfo *info,
                                               const VkAllocationCallbacks *callbacks,
                                               VkDeviceMemory *memory)
{
    if (info->memoryTypeIndex == driver.bad_type && driver.allocation_result)
        return driver.allocation_result;
    return VK(driver.rig, vkAllocateMemory)(device, info, callbacks, memory);
}

static VKAPI_ATTR void VKAPI_CALL free_memory(VkDevice device, VkDeviceMemory memory,
                                              const VkAllocationCallbacks *callbacks)
{
    forget_mapping(memory);
    VK(driver.rig, vkFreeMemory)(device, memory, callbacks);
}

static VKAPI_ATTR VkResult VKAPI_CALL map(VkDevice device, VkDeviceMemory memory,
                                          VkDeviceSize offset, VkDeviceSize size,
                                          VkMemoryMapFlags flags, void **data)
{
    linger();
    stow_sim_memory_info info;
    assert_true(stow_sim_get_memory(driver.rig->sim, memory, &info));
    driver.map_calls++;
    if (info.type == driver.bad_type && driver.map_result)
        return driver.map_result;
    if (info.size > driver.address_space - driver.mapped)
        return VK_ERROR_MEMORY_MAP_FAILED;
    mapping *unused = find_mapping(VK_NULL_HANDLE);
    assert_non_null(unused);
    *unused = (mapping){memory, info.size};
    driver.mapped += info.size;
    return VK(driver.rig, vkMapMemory)(device, memory, offset, size, flags, data);
}

static VKAPI_ATTR void VKAPI_CALL unmap(VkDevice device, VkDeviceMemory memory)
{
    linger();
    forget_mapping(memory);
    VK(driver.rig, vkUnmapMemory)(device, memory);
}

static VKAPI_ATTR VkResult VKAPI_CALL bind_buffer(VkDevice device, VkBuffer buffer,
                                                  VkDeviceMemory memory, VkDeviceSize offset)
{
    linger();
    return VK(driver.rig, vkBindBufferMemory)(device, buffer, memory, offset);
}

/* False unless the device is the simulated one of this name. */
static bool stand_in_on(rig *r, const char *profile)
{
    if (!r->sim || strcmp(r->profile->name, profile) != 0)
        return false;
    rig_stop(r);
    memset(&driver, 0, sizeof driver);
    driver.rig = r;
    driver.address_space = UINT64_MAX;
    r->functions.vkAllocateMemory = allocate;
    r->functions.vkFreeMemory = free_memory;
    r->functions.vkMapMemory = map;
    r->functions.vkUnmapMemory = unmap;
    r->functions.vkBindBufferMemory = bind_buffer;
    rig_restart(r);
    return true;
}

static VmaAllocationCreateInfo automatic(VmaAllocationCreateFlags flags)
{
    return (VmaAllocationCreateInfo){.flags = flags, .usage = VMA_MEMORY_USAGE_AUTO};
}

static void any_refusal_goes_on_to_the_next_type(rig *r)
{
    static const VkResult refusals[][2] = {
        {VK_ERROR_OUT_OF_HOST_MEMORY, VK_SUCCESS}, {VK_ERROR_OUT_OF_DEVICE_MEMORY, VK_SUCCESS},
        {VK_ERROR_TOO_MANY_OBJECTS, VK_SUCCESS},   {VK_ERROR_UNKNOWN, VK_SUCCESS},
        {VK_SUCCESS, VK_ERROR_MEMORY_MAP_FAILED},  {VK_SUCCESS, VK_ERROR_OUT_OF_HOST_MEMORY}};
    for (size_t at = 0; at < 2 * STW_COUNT_OF(refusals) && stand_in_on(r, "discrete"); at++) {
        const VmaAllocationCreateInfo info =
            automatic(MAPPED | SEQUENTIAL | (at % 2 ? DEDICATED : 0));
        const VkBufferCreateInfo shape = buffer_info(256);
        assert_success(
            vmaFindMemoryTypeIndexForBufferInfo(r->vma, &shape, &info, &driver.bad_type));
        driver.allocation_result = refusals[at / 2][0];
        driver.map_result = refusals[at / 2][1];
        resource made = make_buffer(r, 256, info);
        assert_int_not_equal(made.info.memoryType, driver.bad_type);
        assert_non_null(made.info.pMappedData);
        destroy(r, &made);
    }
}

static void nothing_is_mapped_unasked(rig *r)
{
    if (!stand_in_on(r, "unified"))
        return;
    const uint32_t type = type_for(r, VMA_MEMORY_USAGE_CPU_ONLY);
    VmaPool pools[2];
    for (size_t at = 0; at < STW_COUNT_OF(pools); at++) {
        const VmaPoolCreateInfo info = {.memoryTypeIndex = type, .blockSize = STOW_MIB(at)};
        assert_success(vmaCreatePool(r->vma, &info, &pools[at]));
    }
    const VmaAllocationCreateInfo infos[] = {automatic(0),
                                             automatic(SEQUENTIAL),
                                             automatic(RANDOM | DEDICATED),
                                             {.usage = VMA_MEMORY_USAGE_CPU_ONLY},
                                             {.pool = pools[0]},
                                             {.pool = pools[1]}};
    for (size_t at = 0; at < STW_COUNT_OF(infos); at++) {
        resource made = make_buffer(r, 256, infos[at]);
        destroy(r, &made);
    }
    assert_int_equal(driver.map_calls, 0);
    vmaDestroyPool(r->vma, pools[0]);
    vmaDestroyPool(r->vma, pools[1]);
}

/* There is address space for one of the buffers at a time. */
static void what_is_unmapped_gives_its_address_space_back(rig *r)
{
    if (!stand_in_on(r, "unified"))
        return;
    const VkDeviceSize size = STOW_MIB(4);
    driver.address_space = size;
    resource made[5];
    for (uint32_t at = 0; at < STW_COUNT_OF(made); at++)
        made[at] = make_buffer(r, size, automatic(RANDOM | DEDICATED));
    for (uint32_t at = 0; at < 2 * STW_COUNT_OF(made); at++) {
        const uint32_t number = at % STW_COUNT_OF(made);
        uint32_t *data;
        void *refused;
        assert_success(vmaMapMemory(r->vma, made[number].allocation, (void **)&data));
        assert_vk(vmaMapMemory(r->vma, made[(at + 1) % STW_COUNT_OF(made)].allocation, &refused),
                  VK_ERROR_MEMORY_MAP_FAILED);
        if (at != number)
            assert_int_equal(*data, number);
        *data = at;
        assert_success(vmaFlushAllocation(r->vma, made[number].allocation, 0, VK_WHOLE_SIZE));
        vmaUnmapMemory(r->vma, made[number].allocation);
    }
    resource lasting = make_buffer(r, size, automatic(RANDOM | MAPPED | DEDICATED));
    assert_int_equal(lasting.info.memoryType, made[0].info.memoryType);
    destroy(r, &lasting);
    for (uint32_t at = 0; at < STW_COUNT_OF(made); at++)
        destroy(r, &made[at]);
}

typedef struct binder {
    stw_thread thread;
    VmaAllocation allocation;
    uint32_t failures;
} binder;

static void bind_and_map(void *argument)
{
    binder *self = argument;
    VmaAllocator vma = driver.rig->vma;
    const VkBufferCreateInfo shape = buffer_info(256);
    for (int round = 0; round < 20; round++) {
        VkBuffer buffer;
        void *data;
        self->failures += vmaCreateAliasingBuffer(vma, self->allocation, &shape, &buffer) != 0;
        vmaDestroyBuffer(vma, buffer, NULL);
        self->failures += vmaMapMemory(vma, self->allocation, &data) != 0;
        vmaUnmapMemory(vma, self->allocation);
    }
}

static void binds_and_maps_of_one_block_never_overlap(rig *r)
{
    if (!stand_in_on(r, "unified"))
        return;
    resource made[THREADS];
    binder binders[THREADS] = {0};
    for (size_t at = 0; at < THREADS; at++) {
        made[at] = make_buffer(r, 256, automatic(RANDOM));
        assert_true(made[at].info.deviceMemory == made[0].info.deviceMemory);
        vmaDestroyBuffer(r->vma, made[at].buffer, NULL);
        binders[at].allocation = made[at].allocation;
    }
    driver.call_ns = 100000;
    for (size_t at = 0; at < THREADS; at++)
        assert_true(stw_thread_start(&binders[at].thread, bind_and_map, &binders[at]));
    for (size_t at = 0; at < THREADS; at++)
        stw_thread_join(&binders[at].thread);
    for (size_t at = 0; at < THREADS; at++) {
        assert_int_equal(binders[at].failures, 0);
        vmaFreeMemory(r->vma, binders[at].allocation);
    }
    assert_int_equal(stw_load(&driver.overlaps), 0);
}

#ifdef DROP_IN
/* Mapping and unmapping in every frame costs no driver call, where the address space is there. */
static void idle_mappings_are_kept_within_the_address_space(rig *r)
{
    if (!stand_in_on(r, "unified"))
        return;
    const bool narrow = sizeof(void *) == sizeof(uint32_t);
    resource made[5];
    for (size_t at = 0; at < STW_COUNT_OF(made); at++)
        made[at] = make_buffer(r, STOW_MIB(64), automatic(SEQUENTIAL | DEDICATED));
    for (size_t at = 0; at < 3 * STW_COUNT_OF(made); at++) {
        void *data;
        assert_success(vmaMapMemory(r->vma, made[at / 3].allocation, &data));
        vmaUnmapMemory(r->vma, made[at / 3].allocation);
        assert_true(!narrow || driver.mapped <= STOW_MIB(256));
    }
    assert_int_equal(driver.map_calls, STW_COUNT_OF(made) + narrow);
    for (size_t at = 0; at < STW_COUNT_OF(made); at++)
        destroy(r, &made[at]);
}

/* An allocation that holds its own number, and how often the program has it mapped. */
typedef struct tenant {
    VmaAllocation allocation;
    uint32_t maps;
} tenant;

static uint32_t *map_tenant(rig *r, VmaAllocation allocation)
{
    void *data;
    assert_success(vmaMapMemory(r->vma, allocation, &data));
    assert_non_null(data);
    return data;
}

static void defragment_by_mapping(rig *r, VmaPool pool, uint64_t *seed, uint32_t *moved)
{
    VmaDefragmentationContext job;
    VmaDefragmentationPassMoveInfo pass;
    assert_success(vmaBeginDefragmentation(r->vma, &(VmaDefragmentationInfo){.pool = pool}, &job));
    while (vmaBeginDefragmentationPass(r->vma, job, &pass) == VK_INCOMPLETE) {
        assert_non_null(pass.pMoves);
        for (uint32_t at = 0; at < pass.moveCount; at++) {
            VmaDefragmentationMove *move = &pass.pMoves[at];
            *map_tenant(r, move->dstTmpAllocation) = *map_tenant(r, move->srcAllocation);
            vmaUnmapMemory(r->vma, move->dstTmpAllocation);
            vmaUnmapMemory(r->vma, move->srcAllocation);
            if (!random_below(seed, 8))
                move->operation = VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE;
            else
                ++*moved;
        }
        vmaEndDefragmentationPass(r->vma, job, &pass);
    }
    vmaEndDefragmentation(r->vma, job, NULL);
}

static void change_tenant(rig *r, VmaPool pool, tenant *subject, uint32_t number, uint64_t *seed)
{
    const VkMemoryRequirements needs = {STOW_KIB(300), 256, UINT32_MAX};
    const uint64_t choice = random_below(seed, 4);
    if (!subject->allocation) {
        const VmaAllocationCreateInfo info = {.flags = pool && !choice ? MAPPED : 0,
                                              .usage = VMA_MEMORY_USAGE_CPU_ONLY,
                                              .pool = pool};
        assert_success(vmaAllocateMemory(r->vma, &needs, &info, &subject->allocation, NULL));
        *map_tenant(r, subject->allocation) = number;
        subject->maps = 1;
    } else if (choice == 0) {
        assert_int_equal(*map_tenant(r, subject->allocation), number);
        subject->maps++;
    } else if (choice == 1 && subject->maps) {
        assert_int_equal(*(uint32_t *)info_of(r, subject->allocation).pMappedData, number);
        vmaUnmapMemory(r->vma, subject->allocation);
        subject->maps--;
    } else {
        vmaFreeMemory(r->vma, subject->allocation);
        *subject = (tenant){0};
    }
}

/* A refused map makes the allocator end every mapping that it can. Only blocks in which something
 * is mapped may then stay so, and they must. */
static void check_what_stays_mapped(rig *r, const tenant *tenants, size_t count)
{
    resource other = make_buffer(r, 256, automatic(RANDOM | DEDICATED));
    void *data;
    driver.bad_type = other.info.memoryType;
    driver.map_result = VK_ERROR_MEMORY_MAP_FAILED;
    assert_vk(vmaMapMemory(r->vma, other.allocation, &data), VK_ERROR_MEMORY_MAP_FAILED);
    driver.map_result = VK_SUCCESS;
    destroy(r, &other);

    bool needed[MOST_MAPPINGS] = {0};
    for (size_t at = 0; at < count; at++) {
        if (!tenants[at].allocation)
            continue;
        const VmaAllocationInfo info = info_of(r, tenants[at].allocation);
        assert_true(info.pMappedData || !tenants[at].maps);
        if (!info.pMappedData)
            continue;
        const mapping *found = find_mapping(info.deviceMemory);
        assert_non_null(found);
        assert_int_equal(*(uint32_t *)info.pMappedData, at);
        needed[found - driver.mappings] = true;
    }
    for (size_t at = 0; at < MOST_MAPPINGS; at++)
        assert_int_equal(driver.mappings[at].memory != VK_NULL_HANDLE, needed[at]);
}

/* In the default pools, a pool of Stowage's, and one that carves its own blocks. */
static void mappings_follow_maps_frees_and_moves(rig *r)
{
    for (uint64_t kind = 0; kind < 3 && stand_in_on(r, "unified"); kind++) {
        const VmaPoolCreateInfo info = {.memoryTypeIndex = type_for(r, VMA_MEMORY_USAGE_CPU_ONLY),
                                        .blockSize = kind == 2 ? STOW_MIB(1) : 0};
        VmaPool pool = NULL;
        if (kind)
            assert_success(vmaCreatePool(r->vma, &info, &pool));
        tenant tenants[64] = {0};
        uint64_t seed = kind;
        uint32_t moved = 0;
        for (int step = 1; step <= 2000; step++) {
            const uint32_t number = (uint32_t)random_below(&seed, STW_COUNT_OF(tenants));
            change_tenant(r, pool, &tenants[number], number, &seed);
            if (step % 100 == 0)
                defragment_by_mapping(r, pool, &seed, &moved);
            if (step % 20 == 0)
                check_what_stays_mapped(r, tenants, STW_COUNT_OF(tenants));
        }
        assert_true(moved > 0);
        for (size_t at = 0; at < STW_COUNT_OF(tenants); at++)
            vmaFreeMemory(r->vma, tenants[at].allocation);
        check_what_stays_mapped(r, tenants, 0);
        vmaDestroyPool(r->vma, pool);
    }
}
#endif

const promise driver_promises[] = {PROMISE(any_refusal_goes_on_to_the_next_type),
                                   PROMISE(nothing_is_mapped_unasked),
                                   PROMISE(what_is_unmapped_gives_its_address_space_back),
                                   PROMISE(binds_and_maps_of_one_block_never_overlap),
#ifdef DROP_IN
                                   PROMISE(idle_mappings_are_kept_within_the_address_space),
                                   PROMISE(mappings_follow_maps_frees_and_moves),
#endif
                                   {0}};
