# The one program that is built for Windows. It needs only the system's own DLLs.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(culeak-probe ${sources})
target_link_libraries(culeak-probe PRIVATE -static psapi version)
set_target_properties(culeak-probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
