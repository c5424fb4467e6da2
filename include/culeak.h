/* culeak's interface for programs. There is nothing to link, and outside culeak every call does nothing.
 * All calls are thread-safe and leave errno alone. None may be made from a signal handler. */
#ifndef CULEAK_H
#define CULEAK_H

#include <errno.h>
#include <stddef.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Members are only ever appended; `size` says how many the running culeak has. */
struct culeak_interface {
    size_t size;
    void (*mark)(const char *name);
    int (*snapshot)(const char *path);
    void (*ignore)(const void *resource);
    void (*pool_alloc)(const void *address, size_t size_bytes);
    void (*pool_free)(const void *address);
};

/* culeak answers this otherwise invalid fpathconf query. A weak symbol would be bound to null at link time
 * in a program that is not position-independent, and dlsym needs -ldl on older systems. */
#define CULEAK_INTERFACE_QUERY 0x43554c4b

static __inline__ const struct culeak_interface *culeak_find_interface(void) {
    static long cached;
    long found = __atomic_load_n(&cached, __ATOMIC_RELAXED);
    if (found == 0) {
        int saved_errno = errno;
        found = fpathconf(-1, CULEAK_INTERFACE_QUERY);
        errno = saved_errno;
        __atomic_store_n(&cached, found, __ATOMIC_RELAXED);
    }
    return found == -1 ? NULL : (const struct culeak_interface *)found;
}

/* Nonzero when the program runs under culeak. */
static __inline__ int culeak_is_running(void) { return culeak_find_interface() != NULL; }

/* Ends one cycle called `name`, so that growth reads "1 MiB per request". */
static __inline__ void culeak_mark(const char *name) {
    const struct culeak_interface *culeak = culeak_find_interface();
    if (culeak) culeak->mark(name);
}

/* Scans the program now and writes a capture to `path`, or to a numbered file if `path` is NULL.
 * Returns 0 once it is written, and -1 on failure or outside culeak. */
static __inline__ int culeak_snapshot(const char *path) {
    const struct culeak_interface *culeak = culeak_find_interface();
    return culeak ? culeak->snapshot(path) : -1;
}

/* Says that a host block, GPU pointer or handle is kept on purpose. It counts as reachable, and so does
 * whatever it points to. */
static __inline__ void culeak_ignore(const void *resource) {
    const struct culeak_interface *culeak = culeak_find_interface();
    if (culeak) culeak->ignore(resource);
}

/* Tells culeak that a custom pool handed out this piece of host or GPU memory. */
static __inline__ void culeak_pool_alloc(const void *address, size_t size_bytes) {
    const struct culeak_interface *culeak = culeak_find_interface();
    if (culeak) culeak->pool_alloc(address, size_bytes);
}

/* Tells culeak that the piece went back to its pool. */
static __inline__ void culeak_pool_free(const void *address) {
    const struct culeak_interface *culeak = culeak_find_interface();
    if (culeak) culeak->pool_free(address);
}

#ifdef __cplusplus
}
#endif

#endif
