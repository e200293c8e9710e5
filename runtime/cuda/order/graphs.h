// A graph is nodes of work with edges between them. An executable graph is a copy of one.
#pragma once
#include "runtime/cuda/order/streams.h"

typedef POINTERS(Work) Works;

struct Node {
    Object object;
    Graph *graph;
    uint64_t id, origin; // the second is the id of the node that it is a copy of
    Work *work;
    POINTERS(Graph) bodies; // a child graph, or those of a condition
    Dependencies before;
    Nodes after;
    bool is_disabled;
    size_t mark; // for whichever walk is under way
};

struct Graph {
    Object object;
    Nodes nodes;
    Node *owner;     // where it is the body of a node
    Works keepsakes; // its conditions and user objects
    bool has_memory_nodes;
    Graph *twin; // with memory nodes: its one executable graph, or the graph that it was made from
    // Of an executable graph, whose nodes are in an order in which they can run:
    uint64_t flags;
    Task *last_launch;
};

static inline int node_type(const Node *node) { return node->work->type->node_type; }

// graphs.c

Graph *graph_create(Kind kind); // NULL when out of memory
CudaError graph_copy(Graph **copy, const Graph *graph, Kind kind);
CudaError graph_add(Node **node, Graph *graph, Dependencies before, Made made);
Node *graph_find_copy(const Graph *graph, uint64_t origin); // also within bodies
CudaError node_add_body(Node *node, const Graph *model);    // an empty one for NULL
CudaError check_copyable(const Graph *graph);               // as a clone or as a child

// nodes.c

CudaError add_child_node(Node **node, Graph *graph, Dependencies before, const Graph *child);

// conditions.c

CudaError add_conditional_node(Node **node, Graph *graph, Dependencies before,
                               CudaConditionalNodeParams *parameters);
bool can_update_conditional(const Work *old, const Work *fresh);
Made conditional_launch(const Node *node, Stream *stream); // its bodies as they are now

// executables.c

CudaError executable_node(Node **node, const Graph *executable); // from the node that it copies

// updates.c

CudaError check_node_update(const Work *old, const Work *fresh); // in an executable graph
CudaError update_graph(Graph *executable, const Graph *model, CudaGraphExecUpdateResultInfo *info);

// memory_nodes.c

CudaError check_memory_node(const Graph *graph, const Work *work); // passes any other work
void note_memory_node(Graph *graph, const Work *work);             // once it has been added
