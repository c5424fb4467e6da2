find_package(PkgConfig REQUIRED)
pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
  message(STATUS "cmocka was not found, so the unit tests are not built")
  return()
endif()

file(GLOB unit_tests CONFIGURE_DEPENDS test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE culeak-core PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# The agent's own objects, with an allocator underneath that holds each stack against backtrace().
add_library(culeak-agent-checked SHARED unwind_check.c $<TARGET_OBJECTS:culeak-agent>)
target_compile_options(culeak-agent-checked PRIVATE $<TARGET_PROPERTY:culeak-agent,COMPILE_OPTIONS>)
target_link_options(culeak-agent-checked PRIVATE $<TARGET_PROPERTY:culeak-agent,LINK_OPTIONS> -Wl,--wrap=allocator_init)
target_link_libraries(culeak-agent-checked PRIVATE dl pthread)
set_target_properties(culeak-agent-checked PROPERTIES OUTPUT_NAME culeak-agent.checked)

# Debian's start-up files have no landing pads, so the loader would not otherwise guard the agent's code.
if(CMAKE_CROSSCOMPILING AND CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_library(culeak-agent-guarded SHARED start_files.c $<TARGET_OBJECTS:culeak-agent>)
  target_link_options(culeak-agent-guarded PRIVATE $<TARGET_PROPERTY:culeak-agent,LINK_OPTIONS> -nostartfiles -Wl,-z,force-bti)
  # The linker would warn of each of libgcc's atomics, which are only ever called directly.
  set_property(TARGET culeak-agent-guarded PROPERTY RULE_LAUNCH_LINK ${PROJECT_SOURCE_DIR}/scripts/quietly)
  target_link_libraries(culeak-agent-guarded PRIVATE dl pthread)
  set_target_properties(culeak-agent-guarded PROPERTIES OUTPUT_NAME culeak-agent.guarded)
endif()
