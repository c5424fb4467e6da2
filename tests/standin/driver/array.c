/* Arrays, textures and surfaces. */
#include "driver.h"

static size_t extent(size_t full, unsigned level) { return full >> level ? full >> level : 1; }

static CUresult create_array(enum type type, struct opaque **handle, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                             unsigned levels) {
    ENTER_CONTEXT();
    REQUIRE(shape->Width > 0 && shape->NumChannels > 0 && levels > 0, INVALID_VALUE);
    size_t element_bytes = (shape->Format == CU_AD_FORMAT_FLOAT ? 4 : 1) * (size_t)shape->NumChannels;
    size_t size_bytes = 0;
    for (unsigned level = 0; level < levels; level++)
        size_bytes += element_bytes * extent(shape->Width, level) * extent(shape->Height, level) *
                      extent(shape->Depth, level);
    if (shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) size_bytes = 0;
    struct object *array = object_create_charged(type, context, context->device, size_bytes);
    REQUIRE(array, OUT_OF_MEMORY);
    *handle = handle_of(array);
    return CUDA_SUCCESS;
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *flat) {
    CUDA_ARRAY3D_DESCRIPTOR shape = {flat->Width, flat->Height, 0, flat->Format, flat->NumChannels, 0};
    return create_array(ARRAY, array, &shape, 1);
}

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    return create_array(ARRAY, array, shape, 1);
}

CUresult cuArrayDestroy(CUarray array) { return handle_destroy(ARRAY, array); }

CUresult cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                unsigned levels) {
    return create_array(MIPMAPPED_ARRAY, array, shape, levels);
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) { return handle_destroy(MIPMAPPED_ARRAY, array); }

/* Views are numbered from 1 in each context, so equal numbers can mean different objects. */
static CUresult create_view(enum type type, unsigned long long *number, const CUDA_RESOURCE_DESC *resource) {
    ENTER_CONTEXT();
    REQUIRE(resource->resType != CU_RESOURCE_TYPE_ARRAY || handle_find(ARRAY, resource->res.array.hArray),
            INVALID_VALUE);
    *number = object_create(type, context)->handle = ++context->last_texture;
    return CUDA_SUCCESS;
}

static CUresult destroy_view(enum type type, unsigned long long number) {
    ENTER_CONTEXT();
    EACH_OBJECT(object) {
        if (object->type != type || object->context != context || object->handle != number) continue;
        object_destroy(object);
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuTexObjectCreate(CUtexObject *texture, const CUDA_RESOURCE_DESC *resource,
                           const CUDA_TEXTURE_DESC *sampling, const CUDA_RESOURCE_VIEW_DESC *view) {
    return create_view(TEXTURE, texture, resource);
}

CUresult cuTexObjectDestroy(CUtexObject texture) { return destroy_view(TEXTURE, texture); }

CUresult cuSurfObjectCreate(CUsurfObject *surface, const CUDA_RESOURCE_DESC *resource) {
    return create_view(SURFACE, surface, resource);
}

CUresult cuSurfObjectDestroy(CUsurfObject surface) { return destroy_view(SURFACE, surface); }

CUresult cuTexRefCreate(CUtexref *reference) { return handle_create(TEXTURE_REFERENCE, reference); }

CUresult cuTexRefDestroy(CUtexref reference) { return handle_destroy(TEXTURE_REFERENCE, reference); }
