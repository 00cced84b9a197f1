/* The recorder's end of the channel (layer/channel.h), for any number of processes. One thread. */
#ifndef TOOLS_CLI_RECORD_RECEIVER_H
#define TOOLS_CLI_RECORD_RECEIVER_H

#include "cli/record_books.h"
#include "cli/record_folder.h"

#include <poll.h>
#include <sys/types.h>

/* A process that has a Vulkan instance. */
typedef struct record_peer {
    int connection;
    pid_t id;
    channel_ring *ring;
    record_process process;
} record_peer;

typedef struct record_receiver {
    const record_folder *folder;
    record_books *books;
    int listener;
    /* Oldest first. */
    STW_ARRAY(record_peer) peers;
    STW_ARRAY(struct pollfd) watched;
    bool saw_vulkan;
    /* A process could not be taken on, and a message said so. */
    bool failed;
} record_receiver;

/* False after a message. */
bool record_receiver_open(record_receiver *receiver, const record_folder *folder,
                          record_books *books);
/* Waits a moment, or until `wake` can be read, and writes out what has arrived. */
void record_receiver_serve(record_receiver *receiver, int wake);
/* Processes that still run go on unrecorded. */
void record_receiver_close(record_receiver *receiver);

#endif
