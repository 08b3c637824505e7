/* A result's nodes as a tree of rows: by block, by operator or by launch. The explorer and pages draw the same one. */
#ifndef VIEW_TREE_H
#define VIEW_TREE_H

#include "view/rows.h"

/* Which nodes a list shows, and how. All zeroes is the usual choice. */
struct selection {
    const char *filter;  /* as the user typed it; NULL or empty for all */
    const bool *matches; /* by node, for that filter; NULL for all */
    bool shows_folded, unfolds_repeats;
    bool parts_phases; /* the tree by block has a branch for each phase at its top */
};

bool selection_has(const struct selection *selection, const struct result *result, int node);

static inline bool is_filtered(const struct selection *selection)
{
    return selection->filter && *selection->filter;
}

/* One row. Links are item numbers, and 0 for none. */
struct item {
    const char *label; /* NULL for a node that goes by its full name */
    int parent, first_child, last_child, next;
    int node;                 /* -1 for a branch */
    int next_copy, last_copy; /* the same node in the other copies of a repeated block; copies are in no list */
    int copies, depth;
    bool open;       /* for whoever draws it */
    bool is_family;  /* a branch of one forward node, and the nodes that training made for it */
    bool is_note;    /* it has no figures */
    uint64_t key;    /* stays the same across edits */
    struct row *sum; /* of a branch, or of a node and its copies */
};

/* Item 0 is the root, and every item comes after its parent. A path can be far deeper than the stack, so a tree is
 * walked by its links. */
struct tree {
    const struct result *result;
    struct arena *arena;
    ARRAY(struct item) items;
    int_array all;     /* the items in the order shown, with every branch open */
    int *item_of_node; /* 0 for a node that is not shown */
};

/* block_tree.c and list_trees.c. tree_finish must follow. */
struct tree tree_by_block(const struct result *result, struct arena *arena, const struct selection *selection);
struct tree tree_flat(const struct result *result, struct arena *arena, const struct selection *selection);
struct tree tree_by_op(const struct result *result, struct arena *arena, const struct selection *selection);

/* The fused groups, and then as notes the edges that were refused, by reason. */
struct tree tree_of_fusion(const struct result *result, struct arena *arena, const struct selection *selection);

/* Adds up the branches, and orders each one's children by a column; with -1, they stay in running order. */
void tree_finish(struct tree *tree, int sort, bool reversed);

struct row item_row(const struct tree *tree, int index);
const char *item_label(const struct tree *tree, struct arena *arena, int index);

/* The item after this one, or 0 at the end. Its children are passed over unless `descends`. */
int tree_next(const struct tree *tree, int index, bool descends);

/* The item itself, if it has no children. */
int first_leaf(const struct tree *tree, int index);

/* For building one. */
struct tree tree_new(const struct result *result, struct arena *arena);
int tree_add(struct tree *tree, int parent, const char *label, int node);
void tree_add_copy(struct tree *tree, int item, int node);

#endif
