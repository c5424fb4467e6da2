/* A graph, or an executable copy of one. Unlike all else it is on no list, since the real driver keeps no
 * pointer to a graph either: the host blocks behind a lost one are lost with it. */
#ifndef GRAPH_H
#define GRAPH_H

#include "driver.h"

struct node {
    struct node *next;
    CUgraphNodeParams parameters;
};

struct hold {
    struct hold *next;
    struct object *user_object;
    unsigned count;
};

struct graph {
    struct node *nodes; /* in the order that they run */
    struct hold *holds;
    bool frees_on_launch;
    uint32_t footprint; /* the serial of the context that first launched it, or 0 */
};

static inline struct graph *graph_of(struct opaque *handle) { return (struct graph *)handle; }

struct graph *graph_copy(const struct graph *original);
size_t graph_node_count(const struct graph *graph); /* with its child graphs' nodes */
void graph_hold(struct graph *graph, struct object *user_object, unsigned count);

#endif
