// The nodes that something follows, each with the data of its edge. Ports and types let a kernel
// start before the one that it follows has ended. It need not, so they are only kept.
#pragma once
#include "runtime/cuda/api.h"

typedef POINTERS(Node) Nodes;

typedef struct {
    Node **items;
    size_t count;
    CudaGraphEdgeData *data; // in a list that the program gives, NULL stands for the default
} Dependencies;

static inline Dependencies given_dependencies(Node *const *nodes, const CudaGraphEdgeData *data,
                                              size_t count) {
    return (Dependencies){(Node **)nodes, count, (CudaGraphEdgeData *)data};
}

static inline CudaGraphEdgeData edge_data_at(Dependencies list, size_t i) {
    return list.data ? list.data[i] : (CudaGraphEdgeData){0};
}

static inline bool are_same_edges(CudaGraphEdgeData a, CudaGraphEdgeData b) {
    return !memcmp(&a, &b, sizeof a);
}

bool has_edge_data(Dependencies list); // other than the default
CudaGraphEdgeData edge_data_from(Dependencies list, const Node *node);
CudaError add_dependency(Dependencies *list, Node *node, CudaGraphEdgeData data);
CudaError merge_dependencies(Dependencies *list, Dependencies more);
void remove_dependency(Dependencies *list, const Node *node);
void free_dependencies(Dependencies *list);

CudaError check_edge(const Node *from, const Node *to, CudaGraphEdgeData data); // `to` may be NULL
CudaError add_edge(Graph *graph, Node *from, Node *to, CudaGraphEdgeData data);

// Without `out`, only the count is given. Otherwise `*count` is its room, of which the rest is
// NULL.
CudaError give_nodes(Nodes nodes, Node **out, size_t *count);
