cmake_minimum_required(VERSION 3.16)
project(culeak VERSION 0.1.0 LANGUAGES C)

option(CULEAK_WERROR "Treat warnings as errors" OFF)
option(CULEAK_SANITIZE "Build the command and the unit tests with ASan and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE CULEAK_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wno-unused-parameter $<$<BOOL:${CULEAK_WERROR}>:-Werror>)
# So that hashes of text, and with them the ids of findings, are the same on every processor.
add_compile_options(-fsigned-char)
include_directories(src include)

if(WIN32)
  add_subdirectory(src/probe/windows)
  return()
endif()

add_subdirectory(src)
add_subdirectory(packaging)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests/unit)
endif()
