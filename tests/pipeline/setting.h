/* What the tests on the fake driver start from: a program that can be run again and again. */
#ifndef TESTS_PIPELINE_SETTING_H
#define TESTS_PIPELINE_SETTING_H

#include "fake_driver.h"
#include "support/scratch.h"
#include "support/test.h"
#include "support/test_host.h"

#include <stdio.h>
#include <string.h>

#define FILE_HEADER_SIZE 80
/* The driver's data for this many pipelines. */
#define DATA_SIZE(count) (FAKE_HEADER_SIZE + (count)*FAKE_ENTRY_SIZE)

extern test_host host;
extern fake_driver fake;
/* Its directory is "cache", in the scratch folder. */
extern stow_pipelines_desc desc;
/* From start to stop. */
extern stow_pipelines *pipelines;
/* The last run's file. */
extern char cache_path[STW_PATH_SIZE];

int set_up(void **state);
/* Stops the program if it is running. */
int tear_down(void **state);
#define SETTING_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

/* Also clears the counts of messages and of the driver's work. */
void start(void);
/* Checks that nothing leaked and that the driver's rules were kept. */
void stop(void);
/* The compute pipeline with this number. Any thread. */
stow_result get_numbered(uint32_t number, VkPipeline *pipeline);
void use_pipelines(uint32_t first, uint32_t count);
/* Starts, waits for any load, uses these pipelines and stops. Returns the statistics at the end. */
stow_pipelines_stats run(uint32_t first, uint32_t count);
stow_pipelines_stats pipeline_stats(void);
void await_load(void);

#endif
