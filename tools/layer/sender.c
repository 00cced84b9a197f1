#include "layer/sender.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A layer has no start-up call in which to initialise a stw_mutex. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned users;
static int connection = -1;
static channel_ring *ring;

static void disconnect(void)
{
    if (ring)
        munmap(ring, sizeof *ring);
    if (connection >= 0)
        close(connection);
    ring = NULL;
    connection = -1;
}

static bool receive(void *bytes, size_t size)
{
    ssize_t received;
    while ((received = recv(connection, bytes, size, 0)) < 0 && errno == EINTR)
        continue;
    if (!received)
        errno = ECONNRESET;
    return received == (ssize_t)size;
}

static bool connect_to(const char *folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/" CHANNEL_SOCKET_NAME, folder);
    connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return false;
    while (connect(connection, (const struct sockaddr *)&address, sizeof address) != 0)
        if (errno != EINTR)
            return false;

    char name[sizeof CHANNEL_RING_TEMPLATE] = "";
    if (!receive(name, sizeof name - 1))
        return false;
    char path[sizeof address.sun_path + sizeof name];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    const int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return false;
    void *mapped = mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    unlink(path);
    ring = mapped == MAP_FAILED ? NULL : mapped;
    return ring != NULL;
}

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* A ring has one writer, and a forked child must not keep its parent's connection open. */
static void leave_the_parents_channel(void)
{
    disconnect();
    unlock();
}

static void watch_forks(void)
{
    pthread_atfork(lock, unlock, leave_the_parents_channel);
}

void sender_acquire(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    const char *folder = getenv(CHANNEL_FOLDER_VARIABLE);
    lock();
    users++;
    if (folder && !ring && !connect_to(folder)) {
        fprintf(stderr, "stowage: process %ld is not recorded: cannot reach the recorder: %s\n",
                (long)getpid(), strerror(errno));
        disconnect();
    }
    unlock();
}

void sender_release(void)
{
    lock();
    if (!--users)
        disconnect();
    unlock();
}

static bool wait_for_recorder(void)
{
    char byte = 0;
    while (send(connection, &byte, 1, MSG_NOSIGNAL) < 0)
        if (errno != EINTR)
            return false;
    return receive(&byte, 1);
}

void sender_send(const channel_event *event)
{
    lock();
    while (ring && stw_load(&ring->written) - stw_load(&ring->read) == CHANNEL_RING_EVENTS)
        if (!wait_for_recorder())
            disconnect();
    if (ring) {
        const uint32_t written = stw_load(&ring->written);
        ring->events[written % CHANNEL_RING_EVENTS] = *event;
        stw_store(&ring->written, written + 1);
    }
    unlock();
}
