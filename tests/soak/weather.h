/* What changes around the program from frame to frame: budgets, caps, failures and the GPU's lag.
 * Main thread only. */
#ifndef TESTS_SOAK_WEATHER_H
#define TESTS_SOAK_WEATHER_H

#include <stdbool.h>
#include <stdint.h>

/* At a round's start, in each of its frames, and at its end. */
void start_weather(uint32_t round);
void change_weather(void);
void calm_weather(void);

/* Whether frames now fail to get an image, and so are abandoned before any flush. */
bool is_minimised(void);
/* Whether the round has a famine that is not over yet. */
bool awaits_famine(void);

#endif
