#include "cli/record_receiver.h"

#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    /* How far the file may lag behind the program. */
    INTERVAL_MS = 10,
    /* Events between two reports of room in a ring. */
    BATCH = 256
};

static const stow_host heap = {0};

bool record_receiver_open(record_receiver *receiver, const record_folder *folder,
                          record_books *books)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/" CHANNEL_SOCKET_NAME, folder->path);
    const int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    *receiver = (record_receiver){.folder = folder, .books = books, .listener = listener};
    if (listener >= 0 && bind(listener, (const struct sockaddr *)&address, sizeof address) == 0 &&
        listen(listener, SOMAXCONN) == 0)
        return true;
    cli_error("%s: cannot listen: %s", address.sun_path, strerror(errno));
    if (listener >= 0)
        close(listener);
    return false;
}

/* Fills in the template `path`. NULL, with errno set, on failure. */
static channel_ring *create_ring(char *path)
{
    const int file = mkostemp(path, O_CLOEXEC);
    if (file < 0)
        return NULL;
    /* On a full disk, a sparse file would crash the program when it wrote there. */
    errno = posix_fallocate(file, 0, sizeof(channel_ring));
    void *ring =
        errno ? MAP_FAILED
              : mmap(NULL, sizeof(channel_ring), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return ring == MAP_FAILED ? NULL : ring;
}

static void welcome(record_receiver *receiver, int connection)
{
    receiver->saw_vulkan = true;
    struct ucred credentials = {0};
    socklen_t size = sizeof credentials;
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &credentials, &size);
    char path[sizeof receiver->folder->path + sizeof CHANNEL_RING_TEMPLATE];
    snprintf(path, sizeof path, "%s/" CHANNEL_RING_TEMPLATE, receiver->folder->path);
    const record_peer peer = {
        .connection = connection, .id = credentials.pid, .ring = create_ring(path)};
    if (!peer.ring) {
        cli_error("%s: cannot write: %s", path, strerror(errno));
        receiver->failed = true;
        close(connection);
        return;
    }
    send(connection, strrchr(path, '/') + 1, strlen(CHANNEL_RING_TEMPLATE), MSG_NOSIGNAL);
    cli_need_memory(stw_array_push(&heap, &receiver->peers, peer));
}

static void drain(record_receiver *receiver, record_peer *peer)
{
    channel_ring *ring = peer->ring;
    const uint32_t written = stw_load(&ring->written);
    for (uint32_t read = stw_load(&ring->read); read != written;) {
        record_books_apply(receiver->books, &peer->process,
                           &ring->events[read++ % CHANNEL_RING_EVENTS]);
        if (read % BATCH == 0 || read == written)
            stw_store(&ring->read, read);
    }
}

static void drain_all(record_receiver *receiver)
{
    for (size_t at = 0; at < receiver->peers.count; at++)
        drain(receiver, &receiver->peers.items[at]);
}

/* What the others did before a process ended is written first, so that no peak is missed. */
static void dismiss(record_receiver *receiver, size_t at)
{
    drain_all(receiver);
    record_peer *peer = &receiver->peers.items[at];
    record_books_end_process(receiver->books, &peer->process);
    munmap(peer->ring, sizeof *peer->ring);
    close(peer->connection);
    memmove(peer, peer + 1, (--receiver->peers.count - at) * sizeof *peer);
}

/* False once the process has gone. */
static bool serve_peer(record_receiver *receiver, record_peer *peer)
{
    char byte;
    const ssize_t received = recv(peer->connection, &byte, 1, MSG_DONTWAIT);
    if (received == 0 || (received < 0 && errno != EAGAIN && errno != EINTR))
        return false;
    drain(receiver, peer);
    if (received > 0)
        send(peer->connection, &byte, 1, MSG_NOSIGNAL);
    return true;
}

static void watch(record_receiver *receiver, int file)
{
    cli_need_memory(
        stw_array_push(&heap, &receiver->watched, (struct pollfd){.fd = file, .events = POLLIN}));
}

void record_receiver_serve(record_receiver *receiver, int wake)
{
    receiver->watched.count = 0;
    watch(receiver, wake);
    watch(receiver, receiver->listener);
    for (size_t at = 0; at < receiver->peers.count; at++)
        watch(receiver, receiver->peers.items[at].connection);
    poll(receiver->watched.items, receiver->watched.count, INTERVAL_MS);

    /* A newcomer waits for its answer, so all that happened before it came is written first. */
    const int newcomer = accept4(receiver->listener, NULL, NULL, SOCK_CLOEXEC);
    for (size_t at = 0; at < receiver->peers.count;) {
        if (serve_peer(receiver, &receiver->peers.items[at]))
            at++;
        else
            dismiss(receiver, at);
    }
    if (newcomer >= 0)
        welcome(receiver, newcomer);
    record_output_flush(receiver->books->output);
}

void record_receiver_close(record_receiver *receiver)
{
    close(receiver->listener);
    while (receiver->peers.count)
        dismiss(receiver, 0);
    stw_array_release(&heap, &receiver->peers);
    stw_array_release(&heap, &receiver->watched);
}
