add_subdirectory(agent)

# The probe runs under the agent, so it is never built with a sanitizer.
add_executable(culeak-probe probe/main.c)
target_link_libraries(culeak-probe PRIVATE dl)
set_target_properties(culeak-probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/culeak)

find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libdw libelf sqlite3>=3.36 json-c expat zlib)

file(GLOB core_sources CONFIGURE_DEPENDS
  base/*.c model/*.c catalog/*.c capture/*.c symbols/*.c record/*.c record/*/*.c import/*.c analysis/*.c
  analysis/*/*.c compare/*.c report/*.c)
add_library(culeak-core STATIC ${core_sources})
# libsupc++ gives the demangler, which is alone in one object and so suits any glibc.
target_link_libraries(culeak-core PUBLIC PkgConfig::LIBRARIES supc++ m dl pthread rt)

# The assembler embeds the page's sources, so the compiler doesn't list them as dependencies.
file(GLOB page_sources CONFIGURE_DEPENDS report/html/*)
set_source_files_properties(report/html.c PROPERTIES OBJECT_DEPENDS "${page_sources}"
  COMPILE_DEFINITIONS PAGE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/report/html/")

if(CULEAK_SANITIZE)
  target_compile_options(culeak-core PUBLIC -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(culeak-core PUBLIC -fsanitize=address,undefined)
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(culeak ${cli_sources})
target_link_libraries(culeak PRIVATE culeak-core)

# RPATH, unlike RUNPATH, also serves the libraries that the bundled libraries need.
target_link_options(culeak PRIVATE -Wl,--disable-new-dtags)
set_target_properties(culeak PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../lib/culeak")

install(TARGETS culeak RUNTIME DESTINATION bin)
install(TARGETS culeak-probe RUNTIME DESTINATION lib/culeak)
install(FILES ../include/culeak.h DESTINATION include)
