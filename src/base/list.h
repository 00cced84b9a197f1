/* An intrusive circular list. The head is a link that belongs to no item. */
#ifndef STW_BASE_LIST_H
#define STW_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

typedef struct stw_link {
    struct stw_link *previous;
    struct stw_link *next;
} stw_link;

/* The struct of which `pointer` is the given member. */
#define STW_OWNER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

static inline void stw_list_init(stw_link *head)
{
    head->previous = head->next = head;
}

static inline bool stw_list_is_empty(const stw_link *head)
{
    return head->next == head;
}

static inline void stw_list_push_front(stw_link *head, stw_link *link)
{
    *link = (stw_link){head, head->next};
    head->next->previous = link;
    head->next = link;
}

static inline void stw_list_push_back(stw_link *head, stw_link *link)
{
    stw_list_push_front(head->previous, link);
}

static inline void stw_list_remove(stw_link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
}

#endif
