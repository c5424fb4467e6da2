/* What the command and the probe program agree on. */
#pragma once

/* X(name, library stem, create, destroy, needs a context) */
#define LIBRARY_PROBES(X)                                                                                    \
    X(cublas, "cublas", "cublasCreate_v2", "cublasDestroy_v2", true)                                         \
    X(cublaslt, "cublasLt", "cublasLtCreate", "cublasLtDestroy", true)                                       \
    X(cudnn, "cudnn", "cudnnCreate", "cudnnDestroy", true)                                                   \
    X(cufft, "cufft", "cufftPlan1d", "cufftDestroy", true)                                                   \
    X(curand, "curand", "curandCreateGenerator", "curandDestroyGenerator", true)                             \
    X(cusolver, "cusolver", "cusolverDnCreate", "cusolverDnDestroy", true)                                   \
    X(cusparse, "cusparse", "cusparseCreate", "cusparseDestroy", true)                                       \
    X(nccl, "nccl", "ncclCommInitAll", "ncclCommDestroy", true)                                              \
    X(nvrtc, "nvrtc", "nvrtcCreateProgram", "nvrtcDestroyProgram", false)                                    \
    X(nvjitlink, "nvJitLink", "nvJitLinkCreate", "nvJitLinkDestroy", false)

#define PROBE_NAME(name, ...) " " #name
#define PROBE_NAMES " load init context reset stream event" LIBRARY_PROBES(PROBE_NAME)

/* culeak-probe.exe, whose output import/probe_log.h describes. */
#define WINDOWS_PROBE_NAMES "init context reset"
#define WINDOWS_PROBE_PREFIX "culeak-probe: "
enum { WINDOWS_PROBE_SAMPLES = 32, WINDOWS_PROBE_FRAMES = 48 };

/* The probe that makes this call, or NULL. */
const char *probe_of_call(const char *call);

enum { PROBE_CANNOT_RUN = 125 };
