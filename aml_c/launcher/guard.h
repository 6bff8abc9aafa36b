/* The launcher is two processes, so that killing either one still ends the program's tree. */
#pragma once

#include "base.h"

/* Returns in the inner process, with a signalfd for SIGCHLD and for the signals to stop at.
 * The outer one waits for it, clears up after it and exits as it did. */
int fork_under_guard(void);
