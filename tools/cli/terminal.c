#include "cli/terminal.h"

#ifdef _WIN32
#include <io.h>

bool stw_is_terminal(FILE *stream)
{
    return _isatty(_fileno(stream));
}
#else
#include <unistd.h>

bool stw_is_terminal(FILE *stream)
{
    return isatty(fileno(stream));
}
#endif
