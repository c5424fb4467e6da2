#include "agent/python/watch.h"

#include <string.h>

#include "agent/handles/resources.h"
#include "agent/sites/piles.h"
#include "agent/sites/sites.h"

/* As in culeak/pytest_plugin.py. */
enum sort { SORT_USERS_BLOCKS, SORT_LARGE_BLOCKS, SORT_RESOURCES, SORT_FAILED_RELEASES };

/* Only the thread that runs the tests comes here. */
static struct {
    int pid;
    const char *prefix; /* Of the interpreter's installation, during a call. */
    struct vector modules,
        nodes; /* By id: whether it is the user's native code or ctypes, or lies beneath such. */
    struct vector users_sites;
    uint32_t last_site;
} known;

/* The command asks the package managers. Here a library that is taken for the user's only costs a scan. */
static bool is_users_module(const struct ledger_module *module) {
    const char *path = ledger_at(module->path);
    return module->is_foreign_calls || (module->maker == MAKER_OTHER && !strstr(path, "-packages/") &&
                                        !text_is_one_of(path, "/usr/lib/* /usr/lib64/* /lib/* /lib64/*") &&
                                        !(*known.prefix && text_starts_with(path, known.prefix)));
}

static bool is_beneath_user(uint32_t id) {
    const struct ledger_node *node = ledger_row(LEDGER_NODES, id);
    uint32_t module = ((const struct ledger_frame *)ledger_row(LEDGER_FRAMES, node->frame))->module;
    if (module && module < known.modules.count && ((bool *)known.modules.items)[module]) return true;
    return node->parent < id && ((bool *)known.nodes.items)[node->parent];
}

static bool push_flag(struct vector *flags, bool value) {
    bool *added = vector_push(flags, sizeof *added);
    if (added) *added = value;
    return added;
}

static bool catch_up(void) {
    uint32_t last_site = ledger_last(LEDGER_SITES), last_node = ledger_last(LEDGER_NODES);
    while (known.modules.count <= ledger_last(LEDGER_MODULES))
        if (!push_flag(&known.modules,
                       known.modules.count &&
                           is_users_module(ledger_row(LEDGER_MODULES, (uint32_t)known.modules.count))))
            return false;
    while (known.nodes.count <= last_node)
        if (!push_flag(&known.nodes, known.nodes.count && is_beneath_user((uint32_t)known.nodes.count)))
            return false;
    for (; known.last_site < last_site; known.last_site++) {
        const struct ledger_site *site = ledger_site(known.last_site + 1);
        if (!kind_has(site->kind, KIND_HOST_MEMORY) || site->stack > last_node ||
            !((bool *)known.nodes.items)[site->stack])
            continue;
        uint32_t *added = vector_push(&known.users_sites, sizeof *added);
        if (!added) return false;
        *added = known.last_site + 1;
    }
    return true;
}

static int64_t exact_count(uint32_t site) {
    int64_t count = LOAD(ledger_site(site)->count);
    for (const struct thread *thread = threads_first(); thread; thread = thread->next) {
        union ledger_counter counter = {thread->counters ? LOAD(thread->counters[site % LEDGER_COUNTERS].word)
                                                         : 0};
        if (ledger_counter_site(counter, site % LEDGER_COUNTERS) == site)
            count += counter.allocations - counter.frees;
    }
    return count;
}

struct row {
    uint32_t site, sort;
    int64_t count;
};

static bool add_row(struct vector *rows, uint32_t site, enum sort sort, int64_t count) {
    struct row *added = count > 0 ? vector_push(rows, sizeof *added) : NULL;
    if (added) *added = (struct row){site, sort, count};
    return added || count <= 0;
}

/* A site may come more than once. */
static bool list_rows(struct vector *rows) {
    bool is_whole = catch_up();
    for (size_t i = 0; i < known.users_sites.count; i++) {
        uint32_t site = ((const uint32_t *)known.users_sites.items)[i];
        is_whole &= add_row(rows, site, SORT_USERS_BLOCKS, exact_count(site));
    }
    size_t count;
    const uint32_t *large = piles_with_large_blocks(&count);
    for (size_t i = 0; i < count; i++)
        if (large[i] && ledger_site(large[i])->bytes >= PILES_LARGE_BLOCK_BYTES)
            is_whole &= add_row(rows, large[i], SORT_LARGE_BLOCKS, ledger_site(large[i])->count);
    lock_acquire(&resources_lock);
    const struct resource *all = resources_all(&count);
    for (const struct resource *one = all; one < all + count; one++) {
        const struct ledger_site *site =
            one->family < KIND_COUNT && one->site ? ledger_site(one->site) : NULL;
        if (site && kind_is_cudas(site->kind) && !(site->flags & SITE_POOL_SEGMENT))
            is_whole &= add_row(rows, one->site, SORT_RESOURCES, site->count);
    }
    for (uint32_t id = 1; id <= ledger_last(LEDGER_MISUSES); id++) {
        const struct ledger_misuse *misuse = ledger_row(LEDGER_MISUSES, id);
        if (misuse->mistake < MISTAKE_SHUTDOWN)
            is_whole &= add_row(rows, id, SORT_FAILED_RELEASES, (int64_t)misuse->count);
    }
    lock_release(&resources_lock);
    return is_whole;
}

void *watch_sites(void *self, void *arguments) {
    if (!python_api.PyArg_ParseTuple(arguments, "y", &known.prefix)) return NULL;
    if (!agent_enter()) return python_none();
    if (known.pid != ledger->pid)
        known.pid = ledger->pid, known.last_site = 0,
        known.modules.count = known.nodes.count = known.users_sites.count = 0;
    struct vector rows = {0};
    bool is_whole = list_rows(&rows);
    agent_leave();
    void *list = is_whole ? python_api.PyList_New(0) : NULL;
    const struct row *all = rows.items;
    for (size_t i = 0; list && i < rows.count; i++)
        list = python_append(list, python_api.Py_BuildValue("(II)l", all[i].sort, all[i].site, all[i].count));
    vector_free(&rows);
    return is_whole ? list : python_none();
}
