/* What the parts of the stand-in driver share. One lock guards it all: ENTER takes it, and every function
 * declared here expects it to be held. */
#ifndef DRIVER_H
#define DRIVER_H

#include <stdbool.h>
#include <stdlib.h>

#include "cuda_api.h"
#include "faults.h"

#define MIB ((size_t)1 << 20)
#define DEVICE_COUNT 2
#define DEVICE_BYTES (1024 * MIB)
#define CONTEXT_BYTES (64 * MIB)
#define GRANULE_BYTES (2 * MIB)
#define MULTIPROCESSOR_COUNT 132
#define THREADS_PER_MULTIPROCESSOR 2048
#define MAX_KERNELS 256

enum type {
    /* These occupy device addresses. */
    DEVICE_MEMORY,
    POOL_MEMORY,
    GRAPH_MEMORY,
    IPC_MEMORY,
    ADDRESS_RANGE,
    LAST_ADDRESSED = ADDRESS_RANGE,

    MANAGED_MEMORY,
    PINNED_MEMORY,
    REGISTERED_MEMORY,
    PHYSICAL_MEMORY,
    MAPPING,
    BINDING,
    ENDPOINT,
    POOL,
    ARRAY,
    MIPMAPPED_ARRAY,
    TEXTURE,
    SURFACE,
    TEXTURE_REFERENCE,
    CONTEXT,
    GREEN_CONTEXT,
    STREAM,
    EVENT,
    MODULE,
    LIBRARY,
    LINK,
    USER_OBJECT,
    CALLBACK,
    EXTERNAL_MEMORY,
    EXTERNAL_SEMAPHORE,
    GRAPHICS_RESOURCE,
};

/* As in the real driver, every pointer and handle stays reachable from the driver's own heap blocks. */
struct object {
    struct object *next;
    enum type type;
    uint32_t requests;      /* the list of what the kernel module holds for it alone */
    uint64_t handle;        /* what the program sees; the object's own address by default */
    struct object *context; /* the context that takes it along when it ends, if any */
    struct object *parent;  /* the physical memory of a mapping or binding, or an allocation's pool */
    void *state;            /* a second block, so that several stand behind one handle */
    int device;
    uint32_t footprint; /* a context's serial, or that of the context whose granules it shares */
    size_t size_bytes;
    size_t charged_bytes; /* counted against the device */
    long references;
    bool active; /* a context is running; graph memory is allocated; a pool is not yet destroyed */
    union {
        struct {
            struct graph *graph;
            bool borrowed, invalidated;
        } capture;
        struct {
            size_t used_bytes, threshold_bytes;
        } pool;
        struct {
            CUhostFn destroy;
            void *data;
        } user;
        struct {
            struct object *group;
            size_t offset_bytes;
        } binding;
        uint64_t exported_address;
        uint64_t last_texture;
        long mappings;
    };
};

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        CUresult status_ = (call);                                                                           \
        if (status_ != CUDA_SUCCESS) return status_;                                                         \
    } while (0)
#define REQUIRE(condition, error)                                                                            \
    do {                                                                                                     \
        if (!(condition)) return CUDA_ERROR_##error;                                                         \
    } while (0)

/* Opens an API call: fails if the driver can't serve it, and otherwise holds the lock until it returns. */
#define ENTER()                                                                                              \
    TRY(driver_lock());                                                                                      \
    __attribute__((cleanup(driver_unlock), unused)) int locked_

/* The same for a call that needs a current context, which it declares as `context`. */
#define ENTER_CONTEXT()                                                                                      \
    ENTER();                                                                                                 \
    struct object *context;                                                                                  \
    TRY(context_current(&context))

/* init.c */
CUresult driver_ready(void); /* needs no lock */
CUresult driver_lock(void);
void driver_unlock(int *unused);

/* device.c */
void device_init(void);
CUresult device_check(CUdevice device);
CUresult device_charge(CUdevice device, size_t size_bytes);
void device_refund(CUdevice device, size_t size_bytes);
/* Changes to the video memory that was requested, and to that which is taken without a request. */
void device_count_request(CUdevice device, int64_t change_bytes);
void device_count_hidden(CUdevice device, int64_t change_bytes);
uint64_t device_free_address(size_t alignment_bytes);

/* request.c: a list of requests is the handle of its newest, or 0. */
enum location { IN_VIDEO_MEMORY, IN_SYSTEM_MEMORY };
void request_init(void);
uint32_t request_device(CUdevice device);
uint32_t request_subdevice(CUdevice device);
/* Without a list, the memory lasts as long as its parent. */
void request_memory(uint32_t *list, uint32_t parent, enum location location, size_t size_bytes);
/* Frees the newest of the list, if any, and its descendants. */
void request_free(uint32_t *list);

/* footprint.c */
void footprint_start(struct object *context);
void footprint_end(struct object *context);
/* Makes the requests that an object needs, under a running context or, with null, under its device. */
void footprint_add(struct object *object, const struct object *context);
void footprint_remove(struct object *object);
/* Gives the serial by which the nodes are removed. */
uint32_t footprint_add_nodes(const struct object *context, size_t count);
void footprint_remove_nodes(uint32_t serial, size_t count);
void footprint_launch(const struct object *context, int kernel);

/* code.c: a kernel's number, or -1 if the handle is not a kernel's. */
int kernel_find(CUfunction function);
const char *kernel_name(int kernel);

/* object.c */
extern struct object *all_objects;
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared.
#define EACH_OBJECT(name) for (struct object *name = all_objects; name; name = name->next)
struct object *object_create(enum type type, struct object *context);
/* Creates an object that takes `size_bytes` of the device's memory; null if there is too little. */
struct object *object_create_charged(enum type type, struct object *context, CUdevice device,
                                     size_t size_bytes);
void object_place(struct object *object, size_t size_bytes, size_t alignment_bytes);
struct object *object_find(enum type type, uint64_t handle);
struct object *object_containing(enum type type, uint64_t address);
void object_destroy(struct object *object);
void object_destroy_owned(struct object *context);
/* Whole API calls for plain handles; they take the lock themselves. */
CUresult handle_create(enum type type, struct opaque **handle);
CUresult handle_create_global(enum type type, struct opaque **handle);
CUresult handle_destroy(enum type type, struct opaque *handle);

static inline struct object *handle_find(enum type type, struct opaque *handle) {
    return object_find(type, (uintptr_t)handle);
}
static inline struct opaque *handle_of(struct object *object) { return (struct opaque *)object; }
static inline CUdevice device_at(CUmemLocation location) {
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN ? location.id & 0xff : location.id;
}
static inline size_t round_up(size_t value, size_t step) { return (value + step - 1) / step * step; }

/* context.c */
CUresult context_current(struct object **context);

/* memory.c */
CUresult memory_free(CUdeviceptr address);

/* vmm.c: destroys physical memory that has no use left. */
void vmm_collect(struct object *physical);

/* multicast.c */
void multicast_unbind(struct object *group, CUdevice device, size_t offset_bytes, size_t size_bytes);

/* pool.c */
struct object *pool_create(CUdevice device);
void pool_free(struct object *memory);
void pool_trim_all(void);

/* worker.c */
extern __thread bool on_worker_thread;
void worker_start(void);
void worker_run(CUhostFn function, void *data);

/* stream.c: the default streams give null. */
CUresult stream_find(CUstream handle, struct object **stream);

/* capture.c: the graph that the stream's work goes into, or null if it runs at once. */
struct graph *capture_graph(struct object *stream);

/* graph.c */
struct graph *graph_create(void);
void graph_destroy(struct graph *graph);
CUresult graph_add(struct graph *graph, CUgraphNodeParams *parameters, CUgraphNode *node);
CUresult graph_memory_free(struct object *memory);

/* user_object.c */
void user_object_release(struct object *object, unsigned count);

#endif
