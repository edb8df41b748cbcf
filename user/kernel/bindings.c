// SPDX-License-Identifier: Apache-2.0
#include "kernel/bindings.h"

#include "base/buf.h"

#include <bpf/bpf.h>

#define MAX_PIECES (MAX_CGROUP_DEPTH * (MAX_CGROUP_NAME / BINDING_PIECE + 1))

/* The nodes on a path's way through the trie. */
struct route {
    struct binding_key keys[MAX_PIECES];
    struct binding nodes[MAX_PIECES];
    size_t count;
    size_t found; /* how many of them exist */
};

static int split_path(const char *path, struct route *route)
{
    for (const char *at = path; *(at += strspn(at, "/"));) {
        const size_t size = strcspn(at, "/");

        for (size_t done = 0; done <= size; done += BINDING_PIECE) {
            if (route->count == MAX_PIECES)
                return -ENAMETOOLONG;
            memcpy(route->keys[route->count++].name, at + done,
                   size - done < BINDING_PIECE ? size - done : BINDING_PIECE);
        }
        at += size;
    }
    return route->count ? 0 : -EINVAL;
}

static void link_to_parent(struct route *route, size_t i)
{
    route->keys[i].parent = i ? route->nodes[i - 1].node : BINDING_ROOT;
}

/* Returns the agent that the path is bound to, or 0. */
static int find_route(const struct kernel *kernel, const char *path, struct route *route)
{
    const int r = split_path(path, route);

    if (r < 0)
        return r;
    for (; route->found < route->count; route->found++) {
        link_to_parent(route, route->found);
        if (bpf_map_lookup_elem(kernel->bindings, &route->keys[route->found],
                                &route->nodes[route->found]) < 0)
            return 0;
    }
    return (int)route->nodes[route->count - 1].agent;
}

static void void_memberships(struct kernel *kernel)
{
    /* Words from the last time round must not come alive again. */
    if ((__atomic_add_fetch(&kernel->control->epoch, 1, __ATOMIC_SEQ_CST) & 0xffff) == 0)
        memset(kernel->members, 0, sizeof(*kernel->members));
}

/* From the leaf up, so that an interruption can only leave a node that nobody uses. */
static void release_nodes(const struct kernel *kernel, struct route *route, size_t count)
{
    while (count--) {
        if (--route->nodes[count].users)
            (void)bpf_map_update_elem(kernel->bindings, &route->keys[count], &route->nodes[count],
                                      BPF_EXIST);
        else
            (void)bpf_map_delete_elem(kernel->bindings, &route->keys[count]);
    }
}

int bind_cgroup(struct kernel *kernel, const char *path, u32 agent)
{
    struct route route = {};
    const int present = find_route(kernel, path, &route);

    if (present < 0)
        return present;
    route.nodes[route.count - 1].agent = agent;
    for (size_t i = present ? route.count - 1 : 0; i < route.count; i++) {
        link_to_parent(&route, i);
        if (i >= route.found)
            route.nodes[i].node = kernel_next_number(kernel);
        route.nodes[i].users += !present;

        const int r =
            bpf_map_update_elem(kernel->bindings, &route.keys[i], &route.nodes[i], BPF_ANY);
        if (r < 0) {
            release_nodes(kernel, &route, present ? 0 : i);
            return r;
        }
    }
    void_memberships(kernel);
    return 0;
}

void unbind_cgroup(struct kernel *kernel, const char *path)
{
    struct route route = {};

    if (find_route(kernel, path, &route) <= 0)
        return;
    route.nodes[route.count - 1].agent = 0;
    release_nodes(kernel, &route, route.count);
    void_memberships(kernel);
}

/* The canary's path is a single node. */
bool binds_any_agent(const struct kernel *kernel)
{
    struct binding_key key;

    return bpf_map_get_next_key(kernel->bindings, NULL, &key) < 0 ||
           bpf_map_get_next_key(kernel->bindings, &key, &key) != -ENOENT;
}

u32 bound_agent(const struct kernel *kernel, const char *path)
{
    struct route route = {};
    const int agent = find_route(kernel, path, &route);

    return agent > 0 ? agent : 0;
}

u32 stacked_agent(const struct kernel *kernel, const char *path, u32 tier)
{
    u32 agent = bound_agent(kernel, path);

    for (u32 i = 0; i < tier && agent; i++)
        agent = kernel->agents[agent].parent;
    return kernel->agents[agent].tier == tier ? agent : 0;
}

u32 enclosing_agent(const struct kernel *kernel, const char *path)
{
    struct route route = {};
    u32 agent = 0;

    (void)find_route(kernel, path, &route);
    for (size_t i = 0; i < route.found && i + 1 < route.count; i++)
        agent = route.nodes[i].agent ?: agent;
    return agent;
}

/* Puts the path up to the node that is NODE, or that has AGENT. Returns the size of its piece. */
static int put_path(const struct kernel *kernel, u32 node, u32 agent, struct buf *path)
{
    struct binding_key key;
    struct binding value;

    for (int r = bpf_map_get_next_key(kernel->bindings, NULL, &key); r == 0;
         r = bpf_map_get_next_key(kernel->bindings, &key, &key)) {
        if (bpf_map_lookup_elem(kernel->bindings, &key, &value) < 0 ||
            (agent ? value.agent != agent : value.node != node))
            continue;

        const int before = key.parent == BINDING_ROOT ? 0 : put_path(kernel, key.parent, 0, path);
        if (before < 0)
            return before;
        buf_printf(path, "%s%s", before < BINDING_PIECE ? "/" : "", key.name);
        return (int)strlen(key.name);
    }
    return -ENOENT;
}

char *bound_path(const struct kernel *kernel, u32 agent)
{
    auto_buf struct buf path = {};

    for (u32 i = 1; kernel->agents[agent].tier && i < MAX_AGENTS; i++) {
        const struct agent *below = &kernel->agents[i];

        if (below->generation && below->parent == agent && !(below->flags & AGENT_DETACHED))
            return bound_path(kernel, i);
    }
    return put_path(kernel, 0, agent, &path) < 0 || path.failed ? NULL : strdup(buf_text(&path));
}
