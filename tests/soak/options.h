#ifndef TESTS_SOAK_OPTIONS_H
#define TESTS_SOAK_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

enum {
    MOST_THREADS = 32,
    /* Enough for every kind of episode to come up. */
    USUAL_EPISODES = 12
};

/* A fault that the soak causes on purpose, to show that it would be caught. */
typedef enum plant {
    PLANT_NONE,
    PLANT_BARRIER,
    PLANT_FLUSH,
    PLANT_EARLY_FREE,
    PLANT_COPY,
    PLANT_CREEP,
    PLANTS
} plant;

typedef struct soak_options {
    uint64_t seed;
    /* One of these two is zero. */
    uint64_t operations;
    uint64_t seconds;
    uint64_t threads;
    uint64_t episodes;
    /* Counts from 1. Zero runs them all. */
    uint64_t only_episode;
    const char *profile;
    bool gpu;
    bool validation;
    plant plant;
    /* As given, up to a NULL. */
    char **arguments;
} soak_options;

extern soak_options options;

/* Fills in `options`. False after a message. */
bool read_options(char **arguments);

#endif
