/* What changes around the program from frame to frame: budgets, caps, failures and the GPU's lag.
 * Main thread only. */
#ifndef TESTS_SOAK_WEATHER_H
#define TESTS_SOAK_WEATHER_H

void change_weather(void);
void calm_weather(void);

#endif
