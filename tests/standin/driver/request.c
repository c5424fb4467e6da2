/* Requests to NVIDIA's kernel module, sent through ioctl as the real driver sends them, and an ioctl that
 * answers them in the module's place. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "driver.h"

#define REQUEST_TYPE 'F'
#define CLIENT_HANDLE 0xc1d00001U
#define FIRST_HANDLE 0x5c000000U
#define MAX_GRANTS 65536

enum { ESCAPE_FREE = 0x29, ESCAPE_ALLOCATE = 0x2b, ESCAPE_HEAP = 0x4a };
enum {
    CLASS_SYSTEM_MEMORY = 0x3e,
    CLASS_VIDEO_MEMORY = 0x40,
    CLASS_CLIENT = 0x41,
    CLASS_DEVICE = 0x80,
    CLASS_SUBDEVICE = 0x2080,
};
enum { HEAP_ALLOCATE = 2, HEAP_FREE = 3 };
enum { FREE_BY_HANDLE = 1, HANDLE_PROVIDED = 0x4000, LOCATION_SYSTEM = 1 << 25 };
enum { SHORT_FORM_BYTES = 32, LONG_FORM_BYTES = 48, UNKNOWN_FORM_BYTES = 56 };

struct allocate_request {
    uint32_t client, parent, handle, class;
    void *parameters;
    union {
        struct {
            uint32_t parameter_bytes, status;
        } short_form;
        struct {
            uint64_t rights;
            uint32_t parameter_bytes, flags, status, unused[3];
        } long_form;
    };
};

struct free_request {
    uint32_t client, parent, handle, status;
};

struct heap_request {
    uint32_t client, parent, function, unused[2], status;
    uint64_t total_bytes, free_bytes;
    uint32_t owner, handle;
    union {
        struct {
            uint32_t type, flags, attributes, unused[7];
            uint64_t size_bytes;
        } allocate;
        uint32_t free_flags;
        char padding[136];
    };
};

struct memory_parameters {
    uint32_t owner, type, flags, shape[3], attributes, unused[9];
    uint64_t size_bytes, more[7];
};

struct device_parameters {
    uint32_t id, unused[13];
};

_Static_assert(sizeof(struct allocate_request) == UNKNOWN_FORM_BYTES, "the longest form fits");
_Static_assert(sizeof(struct heap_request) == 184 && offsetof(struct heap_request, allocate.size_bytes) == 88,
               "NVOS32_PARAMETERS");
_Static_assert(sizeof(struct memory_parameters) == 128 &&
                   offsetof(struct memory_parameters, size_bytes) == 64,
               "NV_MEMORY_ALLOCATION_PARAMS");

/* What the module has granted, by handle. It is static so that the heap is the same with requests as without.
 */
static struct grant {
    uint32_t parent; /* 0 if the handle is free */
    uint32_t older;
    uint32_t class;
    CUdevice device;
    size_t video_bytes;
} grants[MAX_GRANTS];
static uint32_t first_free, grant_limit;

static uint32_t devices[DEVICE_COUNT];
static int control_file = -1;
static int (*first_ioctl)(int, unsigned long, ...);
static bool uses_heap, is_slow;
static size_t form_bytes = LONG_FORM_BYTES;

/* Every status is sent as 0, so only a client's handle needs filling in. */
__attribute__((visibility("default"))) int ioctl(int file, unsigned long command, ...) {
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (file < 0 || file != control_file || _IOC_TYPE(command) != REQUEST_TYPE)
        return (int)syscall(SYS_ioctl, file, command, argument);
    struct allocate_request *request = argument;
    if (_IOC_NR(command) == ESCAPE_ALLOCATE && request->class == CLASS_CLIENT)
        request->handle = CLIENT_HANDLE;
    if (is_slow) usleep(1000 * (useconds_t)fault_setting("STANDIN_REQUEST_MS"));
    is_slow = false;
    return 0;
}

/* It fails when the driver was loaded by dlopen, since libc's ioctl then comes before the one above. */
static void send_request(unsigned escape, void *request, size_t size_bytes) {
    if (control_file < 0 || !first_ioctl) return;
    int saved = errno;
    first_ioctl(control_file, _IOC(_IOC_READ | _IOC_WRITE, REQUEST_TYPE, escape, size_bytes), request);
    errno = saved;
}

static void send_allocate(uint32_t parent, uint32_t handle, uint32_t class, void *parameters,
                          uint32_t parameter_bytes) {
    struct allocate_request request = {.client = parent ? CLIENT_HANDLE : 0,
                                       .parent = parent,
                                       .handle = handle,
                                       .class = class,
                                       .parameters = parameters,
                                       .long_form = {0}};
    if (form_bytes == SHORT_FORM_BYTES)
        request.short_form.parameter_bytes = parameter_bytes;
    else
        request.long_form.parameter_bytes = parameter_bytes;
    send_request(ESCAPE_ALLOCATE, &request, form_bytes);
}

static struct grant *grant_of(uint32_t handle) { return &grants[handle - FIRST_HANDLE]; }

/* Like the real driver, it hands a freed handle out again. */
static uint32_t add_grant(struct grant grant) {
    while (first_free < grant_limit && grants[first_free].parent) first_free++;
    if (first_free == MAX_GRANTS) abort();
    if (first_free == grant_limit) grant_limit++;
    grants[first_free] = grant;
    return FIRST_HANDLE + first_free;
}

static void remove_grant(uint32_t handle) {
    struct grant *grant = grant_of(handle);
    if (grant->class == CLASS_SUBDEVICE) {
        for (uint32_t i = 0; i < grant_limit; i++)
            if (grants[i].parent == handle) remove_grant(FIRST_HANDLE + i);
    }
    device_count_request(grant->device, -(int64_t)grant->video_bytes);
    *grant = (struct grant){0};
    if (handle - FIRST_HANDLE < first_free) first_free = handle - FIRST_HANDLE;
}

void request_init(void) {
    uses_heap = fault_setting("STANDIN_HEAP_REQUESTS");
    if (fault_setting("STANDIN_SHORT_REQUESTS")) form_bytes = SHORT_FORM_BYTES;
    if (fault_setting("STANDIN_UNKNOWN_REQUESTS")) form_bytes = UNKNOWN_FORM_BYTES;
    /* Under -Bsymbolic, both a direct call and RTLD_DEFAULT find this library's own before a preloaded hook.
     */
    first_ioctl = dlsym(dlopen(NULL, RTLD_LAZY), "ioctl");
    if (first_ioctl && !fault_setting("STANDIN_NO_REQUESTS"))
        control_file = open("/dev/null", O_RDWR | O_CLOEXEC);

    send_allocate(0, 0, CLASS_CLIENT, NULL, 0);
    for (CUdevice device = 0; device < DEVICE_COUNT; device++) {
        /* The module's numbering is not CUDA's. */
        struct device_parameters parameters = {.id = DEVICE_COUNT - 1 - device};
        devices[device] =
            add_grant((struct grant){.parent = CLIENT_HANDLE, .class = CLASS_DEVICE, .device = device});
        send_allocate(CLIENT_HANDLE, devices[device], CLASS_DEVICE, &parameters, sizeof parameters);
    }
}

uint32_t request_device(CUdevice device) { return devices[device]; }

uint32_t request_subdevice(CUdevice device) {
    uint32_t id = 0;
    uint32_t handle =
        add_grant((struct grant){.parent = devices[device], .class = CLASS_SUBDEVICE, .device = device});
    send_allocate(devices[device], handle, CLASS_SUBDEVICE, &id, sizeof id);
    return handle;
}

void request_memory(uint32_t *list, uint32_t parent, enum location location, size_t size_bytes) {
    bool video = location == IN_VIDEO_MEMORY;
    struct grant grant = {parent, list ? *list : 0, video ? CLASS_VIDEO_MEMORY : CLASS_SYSTEM_MEMORY,
                          grant_of(parent)->device, video ? size_bytes : 0};
    uint32_t handle = add_grant(grant), attributes = video ? 0 : LOCATION_SYSTEM;
    if (list) *list = handle;
    device_count_request(grant.device, (int64_t)grant.video_bytes);
    is_slow = grant.video_bytes >= 200 * MIB;
    if (uses_heap) {
        struct heap_request request = {.client = CLIENT_HANDLE,
                                       .parent = parent,
                                       .function = HEAP_ALLOCATE,
                                       .handle = handle,
                                       .padding = {0}};
        request.allocate.flags = HANDLE_PROVIDED;
        request.allocate.attributes = attributes;
        request.allocate.size_bytes = size_bytes;
        send_request(ESCAPE_HEAP, &request, sizeof request);
    } else {
        struct memory_parameters parameters = {.attributes = attributes, .size_bytes = size_bytes};
        send_allocate(parent, handle, grant.class, &parameters, sizeof parameters);
    }
}

void request_free(uint32_t *list) {
    uint32_t handle = *list;
    if (!handle) return;
    const struct grant *grant = grant_of(handle);
    *list = grant->older;
    if (uses_heap && grant->class != CLASS_SUBDEVICE) {
        struct heap_request request = {.client = CLIENT_HANDLE,
                                       .parent = grant->parent,
                                       .function = HEAP_FREE,
                                       .handle = handle,
                                       .padding = {0}};
        request.free_flags = FREE_BY_HANDLE;
        send_request(ESCAPE_HEAP, &request, sizeof request);
    } else {
        struct free_request request = {CLIENT_HANDLE, grant->parent, handle, 0};
        send_request(ESCAPE_FREE, &request, sizeof request);
    }
    remove_grant(handle);
}
