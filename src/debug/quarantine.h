/* Freed memory that is kept until it has been verified. No lock is held for these. */
#ifndef STW_DEBUG_QUARANTINE_H
#define STW_DEBUG_QUARANTINE_H

#include "debug/state.h"

/* Takes over the watch of an allocation that the caller has freed, and frees both in due course. */
void stw_quarantine(stow_context *context, stw_watch *watch);

/* Asks for the readbacks that are wanted, and verifies those that have arrived. */
void stw_pump_readbacks(stow_context *context);

/* Whether this thread's request is for the checks' own readbacks, and so goes unwatched. */
bool stw_is_checks_own_request(void);

/* Verifies and frees all mapped memory that is held back. True if there was any. */
bool stw_release_held_back(stow_context *context);

/* For the context's end. From here on, frees take effect at once. */
void stw_quarantine_finish(stow_context *context);

#endif
