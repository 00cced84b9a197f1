#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include <stdbool.h>
#include <stdio.h>

/* Whether somebody is watching the stream, as opposed to a file or pipe receiving it. */
bool stw_is_terminal(FILE *stream);

#endif
