#include "soak/options.h"

#include "base/compiler.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <stowage/sim_profile.h>
#include <string.h>

soak_options options = {.seed = 1, .threads = 4, .episodes = USUAL_EPISODES, .profile = "discrete"};

static const char usage[] =
    "Usage: stowage_soak [--seed N] [--operations N | --seconds N] [--threads 1..32]\n"
    "                    [--episodes N] [--only-episode N]\n"
    "                    [--profile NAME | --device gpu [--validation]]\n"
    "                    [--plant barrier|flush|early-free|copy|creep]\n";

static bool read_number(const char *text, uint64_t *number)
{
    errno = 0;
    *number = strtoull(text, NULL, 10);
    return *text && !text[strspn(text, "0123456789")] && !errno;
}

static bool read_option(const char *name, const char *value)
{
    static const struct {
        const char *name;
        uint64_t *number;
    } numbers[] = {{"--seed", &options.seed},         {"--operations", &options.operations},
                   {"--seconds", &options.seconds},   {"--threads", &options.threads},
                   {"--episodes", &options.episodes}, {"--only-episode", &options.only_episode}};
    static const char *const plants[PLANTS] = {"none",       "barrier", "flush",
                                               "early-free", "copy",    "creep"};
    for (size_t at = 0; at < STW_COUNT_OF(numbers); at++)
        if (strcmp(name, numbers[at].name) == 0)
            return read_number(value, numbers[at].number);
    if (strcmp(name, "--profile") == 0) {
        stow_sim_profile profile;
        options.profile = value;
        return stow_sim_profile_builtin(value, &profile);
    }
    if (strcmp(name, "--device") == 0) {
        options.gpu = strcmp(value, "gpu") == 0;
        return options.gpu || strcmp(value, "sim") == 0;
    }
    for (options.plant = 0; options.plant < PLANTS; options.plant++)
        if (strcmp(value, plants[options.plant]) == 0)
            return strcmp(name, "--plant") == 0;
    return false;
}

bool read_options(char **arguments)
{
    options.arguments = arguments;
    for (; *arguments; arguments++) {
        const char *name = *arguments;
        if (strcmp(name, "--validation") == 0) {
            options.validation = true;
        } else if (!*++arguments || !read_option(name, *arguments)) {
            fprintf(stderr, "%s: unknown option, or a missing or wrong value\n%s", name, usage);
            return false;
        }
    }
    if (!options.operations && !options.seconds)
        options.operations = 1000000;
    const bool valid = !(options.operations && options.seconds) && options.threads >= 1 &&
                       options.threads <= MOST_THREADS && options.episodes >= 1 &&
                       options.episodes <= INT32_MAX && options.seconds <= UINT32_MAX &&
                       options.only_episode <= INT32_MAX && (options.gpu || !options.validation);
    if (!valid)
        fprintf(stderr, "These options are out of range or do not go together\n%s", usage);
    return valid;
}
