#include "catalog/releases.h"

#include "base/text.h"

#define LENGTH_OF(array) (sizeof(array) / sizeof *(array))

static const struct {
    const char *functions, *release;
} pairs[] = {
    {"strdup __strdup strndup __strndup wcsdup asprintf vasprintf __asprintf* __vasprintf* getline getdelim "
     "__getdelim realpath getcwd get_current_dir_name canonicalize_file_name scandir* backtrace_symbols "
     "reallocarray __cxa_demangle xmalloc xcalloc xrealloc xstrdup",
     "free"},
    {"fopen fopen64 _IO_fopen fdopen _IO_fdopen tmpfile* open_memstream fmemopen fopencookie", "fclose"},
    {"popen _IO_popen", "pclose"},
    {"opendir fdopendir", "closedir"},
    {"glob glob64", "globfree"},
    {"regcomp", "regfree"},
    {"getaddrinfo", "freeaddrinfo"},
    {"getifaddrs", "freeifaddrs"},
    {"iconv_open", "iconv_close"},
    {"newlocale duplocale", "freelocale"},
    {"g_new g_new0 g_malloc* g_realloc* g_try_malloc* g_strdup g_strdup_printf g_strndup g_memdup*",
     "g_free"},
    {"CRYPTO_malloc CRYPTO_zalloc CRYPTO_realloc OPENSSL_malloc OPENSSL_zalloc OPENSSL_realloc",
     "OPENSSL_free"},
    {"EVP_MD_CTX_new", "EVP_MD_CTX_free"},
    {"EVP_CIPHER_CTX_new", "EVP_CIPHER_CTX_free"},
    {"SSL_CTX_new", "SSL_CTX_free"},
    {"SSL_new", "SSL_free"},
    {"sqlite3_malloc* sqlite3_realloc* sqlite3_mprintf", "sqlite3_free"},
    {"sqlite3_open*", "sqlite3_close"},
    {"sqlite3_prepare*", "sqlite3_finalize"},
    {"deflateInit_ deflateInit2_", "deflateEnd"},
    {"inflateInit_ inflateInit2_", "inflateEnd"},
    {"gzopen gzopen64 gzdopen", "gzclose"},
    {"XML_ParserCreate*", "XML_ParserFree"},
    {"curl_easy_init", "curl_easy_cleanup"},
    {"av_malloc* av_realloc*", "av_free"},
    {"cv::fastMalloc", "cv::fastFree"},
    {"PyMem_Malloc PyMem_Calloc PyMem_Realloc", "PyMem_Free"},
    {"PyMem_RawMalloc PyMem_RawCalloc PyMem_RawRealloc", "PyMem_RawFree"},
    {"PyBytes_From* PyByteArray_From* PyUnicode_From* PyUnicode_New PyLong_From* PyList_New PyTuple_New "
     "PyDict_New Py_BuildValue",
     "Py_DECREF"},
    {"R_chk_calloc R_chk_realloc", "R_Free"},
};

const char *release_of_function(const char *function) {
    for (size_t i = 0; i < LENGTH_OF(pairs); i++)
        if (text_is_one_of(function, pairs[i].functions)) return pairs[i].release;
    return NULL;
}

/* The driver's name, then the runtime's. */
static const char *const cudart_releases[][2] = {
    {"cuMemFree", "cudaFree"},
    {"cuMemFreeAsync", "cudaFreeAsync"},
    {"cuMemFreeHost", "cudaFreeHost"},
    {"cuMemHostUnregister", "cudaHostUnregister"},
    {"cuIpcCloseMemHandle", "cudaIpcCloseMemHandle"},
    {"cuMemPoolDestroy", "cudaMemPoolDestroy"},
    {"cuArrayDestroy", "cudaFreeArray"},
    {"cuMipmappedArrayDestroy", "cudaFreeMipmappedArray"},
    {"cuTexObjectDestroy", "cudaDestroyTextureObject"},
    {"cuSurfObjectDestroy", "cudaDestroySurfaceObject"},
    {"cuDestroyExternalMemory", "cudaDestroyExternalMemory"},
    {"cuDestroyExternalSemaphore", "cudaDestroyExternalSemaphore"},
    {"cuGraphicsUnregisterResource", "cudaGraphicsUnregisterResource"},
    {"cuStreamDestroy", "cudaStreamDestroy"},
    {"cuEventDestroy", "cudaEventDestroy"},
    {"cuLibraryUnload", "cudaLibraryUnload"},
    {"cuGraphDestroy", "cudaGraphDestroy"},
    {"cuGraphExecDestroy", "cudaGraphExecDestroy"},
    {"cuUserObjectRelease", "cudaUserObjectRelease"},
    {"cuGreenCtxDestroy", "cudaExecutionCtxDestroy"},
    {"cuDeviceUnregisterAsyncNotification", "cudaDeviceUnregisterAsyncNotification"},
    {"cuLogsUnregisterCallback", "cudaLogsUnregisterCallback"},
};

static const char *const cudart_creations[][2] = {
    {"cuMemAlloc", "cudaMalloc"},
    {"cuMemHostAlloc", "cudaMallocHost cudaHostAlloc"},
    {"cuMemHostRegister", "cudaHostRegister"},
    {"cuMemAllocManaged", "cudaMallocManaged"},
    {"cuArrayCreate", "cudaMallocArray cudaMalloc3DArray"},
    {"cuMemAllocAsync", "cudaMallocAsync cudaMallocFromPoolAsync"},
    {"cuStreamCreate", "cudaStreamCreate*"},
    {"cuEventCreate", "cudaEventCreate*"},
};

const char *release_in_cudart(const char *driver_release) {
    for (size_t i = 0; i < LENGTH_OF(cudart_releases); i++)
        if (text_is(driver_release, cudart_releases[i][0])) return cudart_releases[i][1];
    return driver_release;
}

static bool has_one_of(const char *call, const char *const *words) {
    while (*words && !strstr(call, *words)) words++;
    return *words;
}

/* "Plan" and "Alloc" are nouns too, as in cutensorPlanGetAttribute. */
bool is_named_like_creation(const char *call) {
    static const char *const releases[] = {"estroy", "Free", "free", "Dealloc", NULL},
                             *const creations[] = {"Create", "create", "Malloc", "malloc", NULL},
                             *const uses[] = {"Exec", "exec", "Get", "Set", NULL},
                             *const likely[] = {"Alloc", "Plan", "plan", "Open", "Clone", "CommInit", NULL};
    if (!call || has_one_of(call, releases)) return false;
    return has_one_of(call, creations) || (has_one_of(call, likely) && !has_one_of(call, uses));
}

size_t source_name_of(const char **symbol) {
    if (text_starts_with(*symbol, "__nv")) *symbol += 2;
    const char *name = *symbol;
    size_t length = strcspn(name, "<");
    if (!text_is_one_of(name, "cu* nv*")) return length;
    for (const char *at = strchr(name, '_'); at && (size_t)(at - name) < length; at = strchr(at + 1, '_'))
        if (text_is_one_of(at, "_v1* _v2* _v3* _v4* _ptsz* _ptds* _1*")) length = (size_t)(at - name);
    return length;
}

static const struct creating_call calls[] = {
#define CALL(symbol, version, handler, kind, handle, other, flags, release) {#symbol, #release, KIND_##kind},
#include "catalog/calls.def"
#undef CALL
};

const struct creating_call *creating_call_named(const char *name) {
    if (!name) return NULL;
    for (size_t i = 0; i < LENGTH_OF(cudart_creations); i++)
        if (text_is_one_of(name, cudart_creations[i][1])) name = cudart_creations[i][0];
    size_t length = source_name_of(&name);
    for (const struct creating_call *call = calls; call < calls + LENGTH_OF(calls); call++) {
        const char *symbol = call->symbol;
        if (*call->release && source_name_of(&symbol) == length && strncmp(symbol, name, length) == 0)
            return call;
    }
    return NULL;
}
