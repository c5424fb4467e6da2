# Builds for glibc 2.28 with this machine's compiler. CMAKE_SYSROOT is the folder from scripts/glibc-sysroot.
get_filename_component(prefix ${CMAKE_SYSROOT}/libraries REALPATH)
set(CULEAK_CONDA_PREFIX ${prefix} CACHE INTERNAL "Where scripts/bundle finds the libraries")
set(ENV{PKG_CONFIG_LIBDIR} ${prefix}/lib/pkgconfig)
set(ENV{PKG_CONFIG_PATH} "")

# Whatever the sysroot, gcc looks for libc and its start-up files beside its own folder first.
set(old_libc "-B${CMAKE_SYSROOT}/usr/lib64 -L${CMAKE_SYSROOT}/usr/lib64")
set(CMAKE_EXE_LINKER_FLAGS_INIT "${old_libc} -Wl,-rpath-link,${prefix}/lib:${CMAKE_SYSROOT}/lib64")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${old_libc})
