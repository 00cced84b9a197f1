#include "cli/record_program.h"

#include "base/clock.h"
#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* How long the children that a launcher left have to start using Vulkan. It is limited because
     * they may be daemons. */
    PATIENCE_SECONDS = 10,
    SIGNALLED_STATUS = 128
};

typedef struct program_state {
    const char *name;
    /* Zero once it has ended. */
    pid_t id;
    int wait_status;
    bool has_descendants;
    bool was_told_to_stop;
} program_state;

/* Not posix_spawnp, which refuses a script without a #! line. Zero, with errno set, on failure. */
static pid_t start(char **command, const sigset_t *mask)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0)
        return 0;
    const pid_t id = fork();
    int error = errno;
    if (id == 0) {
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(command[0], command);
        error = errno;
        _exit(write(report[1], &error, sizeof error) > 0 ? 127 : 126);
    }
    close(report[1]);
    const bool started = id > 0 && read(report[0], &error, sizeof error) <= 0;
    close(report[0]);
    /* Until it has gone, a child that could not start shares our lock on the trace. */
    if (id > 0 && !started)
        waitpid(id, NULL, 0);
    errno = error;
    return started ? id : 0;
}

/* A launcher seldom passes a signal on, so the recorded processes get it as well. */
static void pass_on(const program_state *program, const record_receiver *receiver, int number)
{
    if (program->id)
        kill(program->id, number);
    for (size_t at = 0; at < receiver->peers.count; at++) {
        const pid_t id = receiver->peers.items[at].id;
        if (id > 0 && id != program->id)
            kill(id, number);
    }
}

static void handle_signals(program_state *program, const record_receiver *receiver, int signals)
{
    struct signalfd_siginfo info;
    while (read(signals, &info, sizeof info) == sizeof info) {
        const int number = (int)info.ssi_signo;
        if (number == SIGCHLD)
            continue;
        program->was_told_to_stop |= number != SIGUSR1 && number != SIGUSR2;
        /* The terminal's keys reach the whole process group, and a second Ctrl-C often means "quit
         * without saving". Once the program has ended, those left may be in another group. */
        if (info.ssi_code != SI_KERNEL || number == SIGHUP || !program->id)
            pass_on(program, receiver, number);
    }
}

static void reap(program_state *program)
{
    int status;
    pid_t id;
    while ((id = waitpid(-1, &status, WNOHANG)) > 0) {
        if (id == program->id) {
            program->id = 0;
            program->wait_status = status;
        }
    }
    program->has_descendants = id == 0;
}

static void follow(program_state *program, record_receiver *receiver, int signals)
{
    uint64_t program_seen = stw_now_ns();
    uint64_t vulkan_seen = program_seen;
    bool explained = false;
    for (;;) {
        record_receiver_serve(receiver, signals);
        handle_signals(program, receiver, signals);
        const uint64_t now = stw_now_ns();
        if (program->id)
            program_seen = now;
        if (program->id || receiver->peers.count)
            vulkan_seen = now;
        reap(program);
        if (!program->id && !receiver->peers.count &&
            (!program->has_descendants || program->was_told_to_stop))
            return;
        if (now - vulkan_seen > PATIENCE_SECONDS * STW_NS_PER_SECOND) {
            cli_error("no process has used Vulkan for %d seconds; the recording ends",
                      PATIENCE_SECONDS);
            return;
        }
        if (!explained && now - program_seen > STW_NS_PER_SECOND) {
            cli_error("%s has ended; following the processes that it started", program->name);
            explained = true;
        }
    }
}

bool record_run_program(char **command, record_receiver *receiver, int *wait_status)
{
    static const int watched[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t at = 0; at < STW_COUNT_OF(watched); at++)
        sigaddset(&blocked, watched[at]);
    const int signals = signalfd(-1, &blocked, SFD_CLOEXEC | SFD_NONBLOCK);
    /* These two make a write of ours fail with a cause. */
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigset_t inherited;
    sigprocmask(SIG_BLOCK, &blocked, &inherited);
    /* If our parent ignored it, there would be no status to wait for. */
    signal(SIGCHLD, SIG_DFL);
    /* What a launcher leaves running becomes our child. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    program_state program = {.name = command[0],
                             .id = signals < 0 ? 0 : start(command, &inherited)};
    const bool started = program.id != 0;
    if (started)
        follow(&program, receiver, signals);
    else
        cli_error("%s: cannot start: %s", command[0], strerror(errno));
    if (signals >= 0)
        close(signals);
    *wait_status = program.wait_status;
    return started;
}

int record_pass_on_status(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    if (WTERMSIG(wait_status) == SIGINT) {
        sigset_t interrupt;
        sigemptyset(&interrupt);
        sigaddset(&interrupt, SIGINT);
        raise(SIGINT);
        sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
    }
    return SIGNALLED_STATUS + WTERMSIG(wait_status);
}
