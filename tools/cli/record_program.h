/* Starts the recorded program, passes signals on to it, and waits for it and its children. */
#ifndef TOOLS_CLI_RECORD_PROGRAM_H
#define TOOLS_CLI_RECORD_PROGRAM_H

#include "cli/record_receiver.h"

/* Gives the status as waitpid does. False, after a message, if the program could not be started.
 * Signals stay blocked afterwards, so that none interrupts the finishing of the trace. */
bool record_run_program(char **command, record_receiver *receiver, int *wait_status);

/* The shell's number for that status. After Ctrl-C this ends the process by SIGINT instead, which
 * is what makes a calling script stop. */
int record_pass_on_status(int wait_status);

#endif
