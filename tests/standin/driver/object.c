/* The list of everything that the driver has handed out. */
#include <sys/mman.h>

#include "driver.h"

struct object *all_objects;

struct object *object_create(enum type type, struct object *context) {
    struct object *object = calloc(1, sizeof *object);
    object->next = all_objects;
    object->type = type;
    object->handle = type <= LAST_ADDRESSED ? 0 : (uintptr_t)object;
    object->context = context;
    object->state = calloc(1, 200);
    object->device = context ? context->device : 0;
    object->references = 1;
    all_objects = object;
    return object;
}

struct object *object_create_charged(enum type type, struct object *context, CUdevice device,
                                     size_t size_bytes) {
    if (device_charge(device, size_bytes) != CUDA_SUCCESS) return NULL;
    struct object *object = object_create(type, context);
    object->device = device;
    object->size_bytes = object->charged_bytes = size_bytes;
    footprint_add(object, context);
    return object;
}

void object_place(struct object *object, size_t size_bytes, size_t alignment_bytes) {
    object->handle = device_free_address(alignment_bytes);
    object->size_bytes = size_bytes;
}

struct object *object_find(enum type type, uint64_t handle) {
    EACH_OBJECT(object) {
        if (object->type == type && object->handle == handle) return object;
    }
    return NULL;
}

struct object *object_containing(enum type type, uint64_t address) {
    EACH_OBJECT(object) {
        if (object->type == type && address - object->handle < object->size_bytes) return object;
    }
    return NULL;
}

void object_destroy(struct object *object) {
    struct object **link = &all_objects;
    while (*link != object) link = &(*link)->next;
    *link = object->next;
    if (object->type == PINNED_MEMORY || object->type == MANAGED_MEMORY)
        munmap((void *)object->handle, object->size_bytes);
    footprint_remove(object);
    if (object->charged_bytes) device_refund(object->device, object->charged_bytes);
    free(object->state);
    free(object);
}

void object_destroy_owned(struct object *context) {
    for (struct object *object = all_objects, *next; object; object = next) {
        next = object->next;
        if (object->context == context) object_destroy(object);
    }
}

CUresult handle_create(enum type type, struct opaque **handle) {
    ENTER_CONTEXT();
    struct object *object = object_create(type, context);
    footprint_add(object, context);
    *handle = handle_of(object);
    return CUDA_SUCCESS;
}

CUresult handle_create_global(enum type type, struct opaque **handle) {
    ENTER();
    struct object *object = object_create(type, NULL), *context;
    if (context_current(&context) == CUDA_SUCCESS) object->device = context->device;
    footprint_add(object, NULL);
    *handle = handle_of(object);
    return CUDA_SUCCESS;
}

CUresult handle_destroy(enum type type, struct opaque *handle) {
    ENTER();
    struct object *object = handle_find(type, handle);
    REQUIRE(object, INVALID_HANDLE);
    object_destroy(object);
    return CUDA_SUCCESS;
}
