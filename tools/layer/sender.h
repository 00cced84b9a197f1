/* The process's end of the channel. Any thread. Without a recorder these do nothing, and the
 * program runs on. */
#ifndef TOOLS_LAYER_SENDER_H
#define TOOLS_LAYER_SENDER_H

#include "layer/channel.h"

/* Once for each instance. After the last release nothing is left, so the layer can be unloaded. */
void sender_acquire(void);
void sender_release(void);

void sender_send(const channel_event *event);

#endif
