/* Profiles from the text that vulkaninfo prints, in the forms that its versions and people give it.
 */
#include "support/test.h"
#include "support/test_host.h"

#include <stdio.h>
#include <stowage/sim_profile.h>
#include <string.h>

#define BANNER "==========\nVULKANINFO\n==========\n\nVulkan Instance Version: 1.3.280\n\n"

#define IDENTITY(type, name)                                                                       \
    "GPU0:\nVkPhysicalDeviceProperties:\n---------------------------\n"                            \
    "\tapiVersion        = 1.3.280 (4206872)\n"                                                    \
    "\tvendorID          = 0x10de\n"                                                               \
    "\tdeviceType        = " type "\n"                                                             \
    "\tdeviceName        = " name "\n\n"                                                           \
    "VkPhysicalDeviceLimits:\n-----------------------\n"                                           \
    "\tmaxMemoryAllocationCount = 4096\n"                                                          \
    "\tbufferImageGranularity   = 0x00000400\n"                                                    \
    "\tmaxComputeWorkGroupCount: count = 3\n\t\t65535\n\n"                                         \
    "VkPhysicalDeviceLayeredApiPropertiesKHR:\n\tdeviceName = Beneath\n"                           \
    "VkPhysicalDeviceMaintenance3Properties:\n\tmaxMemoryAllocationSize = 0xffe00000\n\n"

#define NEW_QUEUES                                                                                 \
    "VkQueueFamilyProperties:\n========================\n"                                         \
    "\tqueueProperties[0]:\n\t-------------------\n"                                               \
    "\t\tminImageTransferGranularity = (1,1,1)\n"                                                  \
    "\t\tqueueCount                  = 16\n"                                                       \
    "\t\tqueueFlags = QUEUE_GRAPHICS_BIT | QUEUE_COMPUTE_BIT | QUEUE_TRANSFER_BIT\n"               \
    "\t\tVkQueueFamilyGlobalPriorityProperties:\n\t\t\tpriorityCount = 1\n\n"                      \
    "\tqueueProperties[1]:\n\t-------------------\n"                                               \
    "\t\tminImageTransferGranularity = (16,16,8)\n"                                                \
    "\t\tqueueCount                  = 2\n"                                                        \
    "\t\tqueueFlags                  = QUEUE_TRANSFER | QUEUE_SPARSE_BINDING\n\n"

#define NEW_MEMORY                                                                                 \
    "VkPhysicalDeviceMemoryProperties:\n=================================\n"                       \
    "memoryHeaps: count = 2\n"                                                                     \
    "\tmemoryHeaps[0]:\n"                                                                          \
    "\t\tsize   = 8589934592 (0x200000000) (8.00 GiB)\n"                                           \
    "\t\tbudget = 1024 (0x00000400) (1.00 KiB)\n"                                                  \
    "\t\tflags: count = 1\n\t\t\tMEMORY_HEAP_DEVICE_LOCAL_BIT\n"                                   \
    "\tmemoryHeaps[1]:\n"                                                                          \
    "\t\tsize   = 268435456 (0x10000000) (256.00 MiB)\n"                                           \
    "\t\tflags:\n\t\t\tNone\n"                                                                     \
    "memoryTypes: count = 2\n"                                                                     \
    "\tmemoryTypes[0]:\n\t\theapIndex     = 0\n"                                                   \
    "\t\tpropertyFlags = 0x0001: count = 1\n\t\t\tMEMORY_PROPERTY_DEVICE_LOCAL_BIT\n"              \
    "\t\tusable for:\n\t\t\tIMAGE_TILING_OPTIMAL:\n\t\t\t\tcolor images\n"                         \
    "\tmemoryTypes[1]:\n\t\theapIndex     = 1\n"                                                   \
    "\t\tpropertyFlags = 0x000e: count = 3\n"

/* Versions 1.0 and 1.1 list the types first. */
#define OLD_QUEUES_AND_MEMORY                                                                      \
    "VkQueueFamilyProperties[0]:\n===========================\n"                                   \
    "\tqueueFlags         = GRAPHICS | COMPUTE | TRANSFER\n\tqueueCount         = 16\n"            \
    "\tminImageTransferGranularity = (1, 1, 1)\n\n"                                                \
    "VkQueueFamilyProperties[1]:\n===========================\n"                                   \
    "\tqueueFlags         = TRANSFER | SPARSE\n\tqueueCount         = 2\n"                         \
    "\tminImageTransferGranularity = (16, 16, 8)\n\n"                                              \
    "VkPhysicalDeviceMemoryProperties:\n=================================\n"                       \
    "\tmemoryTypeCount       = 2\n"                                                                \
    "\tmemoryTypes[0] :\n\t\theapIndex     = 0\n"                                                  \
    "\t\tpropertyFlags = 0x1:\n\t\t\tVK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT\n"                        \
    "\tmemoryTypes[1] :\n\t\theapIndex     = 1\n\t\tpropertyFlags = 0xe:\n\n"                      \
    "\tmemoryHeapCount       = 2\n"                                                                \
    "\tmemoryHeaps[0] :\n\t\tsize          = 8589934592 (0x200000000)\n"                           \
    "\t\tflags:\n\t\t\tVK_MEMORY_HEAP_DEVICE_LOCAL_BIT\n"                                          \
    "\tmemoryHeaps[1] :\n\t\tsize          = 268435456 (0x10000000)\n\t\tflags:\n\t\t\tNone\n"

#define CARD IDENTITY("PHYSICAL_DEVICE_TYPE_DISCRETE_GPU", "Card = 1") NEW_QUEUES NEW_MEMORY
#define CHIP IDENTITY("PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU", "Chip") NEW_MEMORY

static const char as_json[] =
    "{\"name\": \"Card = 1\", \"vendorID\": 4318, \"deviceType\": \"DISCRETE_GPU\","
    " \"heaps\": [{\"size\": 8589934592, \"flags\": [\"DEVICE_LOCAL\"]}, {\"size\": 268435456}],"
    " \"types\": [{\"heap\": 0, \"flags\": [\"DEVICE_LOCAL\"]},"
    "  {\"heap\": 1, \"flags\": [\"HOST_VISIBLE\", \"HOST_COHERENT\", \"HOST_CACHED\"]}],"
    " \"limits\": {\"maxMemoryAllocationCount\": 4096, \"bufferImageGranularity\": 1024,"
    "  \"maxMemoryAllocationSize\": 4292870144, \"maxBufferSize\": 4292870144},"
    " \"queueFamilies\": [{\"flags\": [\"GRAPHICS\", \"COMPUTE\", \"TRANSFER\"], \"count\": 16},"
    "  {\"flags\": [\"TRANSFER\", \"SPARSE_BINDING\"], \"count\": 2,"
    "   \"minImageTransferGranularity\": [16, 16, 8]}]}";

static test_host host;

static stow_result parse(const char *text, size_t size, stow_sim_profile *profile)
{
    test_host_init(&host);
    return stow_sim_profile_parse(&host.host, "report.txt", text, size, profile);
}

static void assert_is_the_card(const char *text, size_t size)
{
    static char texts[2][4096];
    stow_sim_profile profile;
    assert_ok(parse(as_json, strlen(as_json), &profile));
    assert_true(stow_sim_profile_write(&profile, texts[0], sizeof texts[0]) < sizeof texts[0]);
    assert_ok(parse(text, size, &profile));
    stow_sim_profile_write(&profile, texts[1], sizeof texts[1]);
    assert_string_equal(texts[1], texts[0]);
}

#define ASSERT_IS_THE_CARD(literal) assert_is_the_card(literal, sizeof(literal) - 1)

/* The card's report with each `letter` replaced. The result lasts until the next call. */
static const char *rewritten(const char *letter, const char *replacement)
{
    static char text[8192];
    size_t size = 0;
    for (const char *at = BANNER CARD; *at;) {
        const bool found = !strncmp(at, letter, strlen(letter));
        size += (size_t)snprintf(text + size, sizeof text - size, "%.*s",
                                 found ? (int)strlen(replacement) : 1, found ? replacement : at);
        assert_true(size < sizeof text);
        at += found ? strlen(letter) : 1;
    }
    return text;
}

static void old_and_new_versions_agree(void **state)
{
    (void)state;
    ASSERT_IS_THE_CARD(BANNER CARD);
    assert_int_equal(stw_load(&host.warnings), 0);
    ASSERT_IS_THE_CARD("===========\nVULKAN INFO\n===========\n" IDENTITY(
        "DISCRETE_GPU", "Card = 1") OLD_QUEUES_AND_MEMORY);
}

static void what_people_add_changes_nothing(void **state)
{
    (void)state;
    ASSERT_IS_THE_CARD(
        "{crash} on my \"PC\"\nGPU0: my card\ndeviceName = Mine\n"
        "nonCoherentAtomSize = 3\nmemoryHeaps[7]: looks odd\n$ vulkaninfo\n```\n" CARD
        "```\nThanks!");
    /* Another machine's lines above, and a summary below. */
    ASSERT_IS_THE_CARD("It worked on:\n" IDENTITY("DISCRETE_GPU", "Other") BANNER CARD BANNER
                       "Devices:\n========\nGPU0:\n\tdeviceName = Card\n");
    const char *const changes[][2] = {
        {"\n", "\r\n"}, {"\t", "    "}, {"\t", ""}, {"\n", "  \n> "}, {" ", "\xC2\xA0"}};
    for (size_t i = 0; i < STW_COUNT_OF(changes); i++) {
        const char *text = rewritten(changes[i][0], changes[i][1]);
        assert_is_the_card(text, strlen(text));
    }
    static char wide[16384] = "\xFF\xFE";
    const char *narrow = rewritten("\n", "\r\n");
    for (size_t i = 0; narrow[i]; i++)
        wide[2 + 2 * i] = narrow[i];
    assert_is_the_card(wide, 2 + 2 * strlen(narrow));
}

static void the_discrete_gpu_is_taken_and_named(void **state)
{
    (void)state;
    ASSERT_IS_THE_CARD(BANNER CHIP CARD);
    assert_logged(&host, "lists 2 GPUs, and \"Card = 1\" is used");
    /* The others may be cut short. */
    ASSERT_IS_THE_CARD(BANNER CARD IDENTITY("PHYSICAL_DEVICE_TYPE_CPU", "llvmpipe"));
    stow_sim_profile profile;
    const char cut[] = BANNER CHIP IDENTITY("PHYSICAL_DEVICE_TYPE_DISCRETE_GPU", "Card");
    assert_result(parse(cut, strlen(cut), &profile), STOW_ERROR_BAD_DATA);
}

static void a_name_in_a_legacy_code_page_survives_in_json(void **state)
{
    (void)state;
    const char text[] = BANNER IDENTITY("DISCRETE_GPU", "Iris\xAE Xe \xC2\xAE") NEW_MEMORY;
    stow_sim_profile profile;
    assert_ok(parse(text, strlen(text), &profile));
    static char json[4096];
    assert_ok(parse(json, stow_sim_profile_write(&profile, json, sizeof json), &profile));
    assert_string_equal(profile.name, "Iris? Xe \xC2\xAE");
}

static void a_report_that_is_cut_short_is_refused(void **state)
{
    (void)state;
    const char text[] = BANNER CARD;
    const size_t last_flags = (size_t)(strstr(text, "0x000e") - text);
    for (size_t size = strlen(BANNER); size <= last_flags; size++) {
        stow_sim_profile profile;
        assert_result(parse(text, size, &profile), STOW_ERROR_BAD_DATA);
        assert_logged(&host, "report.txt:");
    }
}

static void each_flaw_has_its_line_and_cause(void **state)
{
    (void)state;
    const char *const cases[][3] = {
        {"0x00000400\n", "1,024\n", ":18: bufferImageGranularity cannot be \"1,024\""},
        {"8589934592 ", "8.00 GiB ", ":47: size cannot be \"8.00 GiB"},
        {"memoryHeaps[1]", "memoryHeaps[2]", ":51: memoryHeaps[1] should come next"},
        {"heapIndex     = 0", "", ":63: memoryTypes[0] has no heapIndex"},
        {"heapIndex     = 1", "heapIndex = 2", "type 1 is in heap 2"},
        {"memoryTypes: count = 2", "memoryTypes: count = 3", "memoryTypes[2] is missing"},
        {"\tmemory", "\t", "without --summary"}};
    for (size_t i = 0; i < STW_COUNT_OF(cases); i++) {
        const char *text = rewritten(cases[i][0], cases[i][1]);
        stow_sim_profile profile;
        assert_result(parse(text, strlen(text), &profile), STOW_ERROR_BAD_DATA);
        assert_logged(&host, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_and_new_versions_agree),
        cmocka_unit_test(what_people_add_changes_nothing),
        cmocka_unit_test(a_name_in_a_legacy_code_page_survives_in_json),
        cmocka_unit_test(the_discrete_gpu_is_taken_and_named),
        cmocka_unit_test(a_report_that_is_cut_short_is_refused),
        cmocka_unit_test(each_flaw_has_its_line_and_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
