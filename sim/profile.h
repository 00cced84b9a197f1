/* What the files that make, check and read profiles share. */
#ifndef STW_SIM_PROFILE_H
#define STW_SIM_PROFILE_H

#include "base/bits.h"
#include "base/host.h"

#include <stowage/sim_profile.h>

/* JSON numbers are exact up to here, and sums of sizes cannot overflow. 8 PiB. */
#define SIM_LARGEST_SIZE (UINT64_C(1) << 53)
/* VK_MEMORY_HEAP_TILE_MEMORY_BIT_QCOM, which older headers lack. */
#define SIM_TILE_HEAP_BIT 0x8U

typedef struct sim_limit {
    const char *name;
    size_t offset;
    uint64_t worst;
    bool is_alignment;
} sim_limit;

#define SIM_LIMIT_COUNT (sizeof(stow_sim_limits) / sizeof(uint64_t))
extern const sim_limit stw_sim_limits[SIM_LIMIT_COUNT];

static inline uint64_t *stw_sim_limit_in(stow_sim_limits *limits, const sim_limit *limit)
{
    return (uint64_t *)(void *)((char *)limits + limit->offset);
}

/* Each list names bits from the lowest, or values from zero, and ends with NULL. */
extern const char *const stw_sim_heap_flags[];
extern const char *const stw_sim_type_flags[];
extern const char *const stw_sim_queue_flags[];
extern const char *const stw_sim_device_types[];

/* A long name is cut between characters, and each byte that is not UTF-8 becomes a question mark.
 */
void stw_sim_profile_set_name(stow_sim_profile *profile, const char *name);

/* What is wrong with a profile, and where in its JSON. */
typedef struct sim_flaw {
    /* A key of the top object, or NULL. */
    const char *section;
    /* Within that, a key, or else an index. */
    const char *key;
    size_t index;
    char cause[256];
} sim_flaw;

/* Notes the cause and yields false. */
STW_PRINTF(2, 3) bool stw_sim_flawed(sim_flaw *flaw, const char *format, ...);

/* Replaces a profile's zeros by their defaults, and says whether it is sound. */
bool stw_sim_profile_settle(stow_sim_profile *profile, sim_flaw *flaw);

/* Whether one of vulkaninfo's headings stands alone on a line, as it never does in JSON. */
bool stw_sim_is_vulkaninfo(const char *text, size_t size);
/* As stow_sim_profile_parse, for such text. `host` and `source` are not NULL. */
stow_result stw_sim_profile_from_vulkaninfo(const stow_host *host, const char *source,
                                            const char *text, size_t size,
                                            stow_sim_profile *profile);

#endif
