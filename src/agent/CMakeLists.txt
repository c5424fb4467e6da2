file(GLOB_RECURSE agent_sources CONFIGURE_DEPENDS *.c)
list(FILTER agent_sources EXCLUDE REGEX "/arch_[^/]*\\.c$")
add_library(culeak-agent SHARED ${agent_sources} os/arch_${CMAKE_SYSTEM_PROCESSOR}.c
  ../base/text.c ../model/kinds.c ../catalog/makers.c ../catalog/secrets.c)

# A hook finds its caller through its own frame, so frames are neither omitted nor left by a tail call.
# The built-in malloc family would let the compiler turn one hook into a call of another.
# Packing small structs into vector registers stalls the hot paths.
target_compile_options(culeak-agent PRIVATE
  -O2 -fvisibility=hidden -fno-omit-frame-pointer -fno-optimize-sibling-calls -fasynchronous-unwind-tables
  -fno-strict-aliasing -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-free -fno-stack-protector
  -fno-tree-slp-vectorize -U_FORTIFY_SOURCE)

# The heap's hooks have no time for arch_clear_scratch_registers, so they stay out of the vector registers.
file(GLOB heap_sources CONFIGURE_DEPENDS heap/*.c sites/blocks.c)
set_source_files_properties(${heap_sources} PROPERTIES COMPILE_OPTIONS -mgeneral-regs-only)

# A thread that waits in one of these must have only libc's frames beneath its own: see scan/libc_roots.c.
set_source_files_properties(process/waiting_hooks.c PROPERTIES COMPILE_OPTIONS -foptimize-sibling-calls)

# Unless every object has landing pads, the loader does not guard the library.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  include(CheckCCompilerFlag)
  check_c_compiler_flag(-mbranch-protection=standard CULEAK_HAS_BRANCH_PROTECTION)
  target_compile_options(culeak-agent PRIVATE $<$<BOOL:${CULEAK_HAS_BRANCH_PROTECTION}>:-mbranch-protection=standard>)
endif()

# Lazy binding would run the loader inside hooks and signal handlers. -fno-plt would bring it back, through the
# stubs of a program that is not position-independent.
target_link_options(culeak-agent PRIVATE
  -Wl,-z,now -Wl,-z,defs -Wl,-z,nodelete -Wl,-Bsymbolic-functions -Wl,--as-needed
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(culeak-agent PRIVATE dl pthread)
set_target_properties(culeak-agent PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/culeak)
install(TARGETS culeak-agent LIBRARY DESTINATION lib/culeak)

include(../python/python.cmake)
