cmake_minimum_required(VERSION 3.21)
project(weir VERSION 0.1.0 DESCRIPTION "Stream processing for edge devices, in fixed memory" LANGUAGES C CXX)

option(WEIR_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(WEIR_LUA_LINES "Keep line numbers in weir's own Lua modules, for finding a fault in them" ${WEIR_SANITIZE})

# With no build type, weir is optimised all the same, also within another project.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# Assertions guard invariants and are cheap, so they stay in.
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ${PROJECT_IS_TOP_LEVEL})

# Fused multiply-add would round differently from Lua, and from one machine to the next.
add_compile_options(-Wall -Wextra -Wshadow -Wno-unused-parameter -ffp-contract=off)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 WEIR_VERSION="${PROJECT_VERSION}")
if(WEIR_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -g -O1)
  add_link_options(-fsanitize=address,undefined)
else()
  # No exception passes through C, and the tables for that would be an eighth of the program.
  add_compile_options($<$<COMPILE_LANGUAGE:C>:-fno-asynchronous-unwind-tables>)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_search_module(LUA REQUIRED IMPORTED_TARGET lua5.4 lua-5.4 lua54)
pkg_check_modules(SIMDJSON REQUIRED IMPORTED_TARGET simdjson)
pkg_check_modules(XXHASH REQUIRED libxxhash)
pkg_search_module(MSGPACK REQUIRED msgpack-c msgpack)

# Everything but the command line. It does not link Lua: an interpreter that loads it as a module brings its own.
# runtime/layers lists the folders, each of which includes only those before it.
file(STRINGS runtime/layers rooms REGEX "^[a-z]+$")
list(REMOVE_ITEM rooms cli module)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS runtime/layers)
list(TRANSFORM rooms REPLACE "(.+)" "runtime/\\1/*.c" OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS ${patterns})
add_library(weir_core OBJECT ${core_sources} runtime/base/cxx.cpp)
target_include_directories(weir_core PUBLIC runtime)
target_include_directories(weir_core SYSTEM PUBLIC ${LUA_INCLUDE_DIRS} ${XXHASH_INCLUDE_DIRS} ${MSGPACK_INCLUDE_DIRS})
target_link_libraries(weir_core PUBLIC PkgConfig::SIMDJSON Threads::Threads m)
foreach(room IN LISTS rooms)
  include(runtime/${room}/libraries.cmake OPTIONAL)
endforeach()

find_program(LUA_INTERPRETER NAMES lua5.4 lua-5.4 lua54 lua REQUIRED NO_CMAKE_FIND_ROOT_PATH)
file(GLOB_RECURSE lua_sources CONFIGURE_DEPENDS lua/weir/*.lua)
add_custom_command(
  OUTPUT embedded_lua.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/lua -DOUTPUT=embedded_lua.c -DLUA=${LUA_INTERPRETER}
          -DKEEPS_LINES=$<IF:$<BOOL:${WEIR_LUA_LINES}>,ON,OFF> -P ${PROJECT_SOURCE_DIR}/scripts/cmake/embed_lua.cmake
  DEPENDS ${lua_sources} scripts/cmake/embed_lua.cmake scripts/cmake/compile.lua
  VERBATIM)
target_sources(weir_core PRIVATE ${PROJECT_BINARY_DIR}/embedded_lua.c)

# The program needs no other file of weir's.
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS runtime/cli/*.c)
add_executable(weir ${cli_sources})
target_link_libraries(weir PRIVATE weir_core PkgConfig::LUA)
include(runtime/cli/libraries.cmake OPTIONAL)

# No row passes through these files, so they are compiled for size.
file(GLOB cold_sources runtime/cli/*.c runtime/cli/top/*.c runtime/metrics/*.c runtime/state/heirs.c
  runtime/state/snapshot.c runtime/state/format_1.c runtime/library/reload.c runtime/library/open.c)
list(FILTER cold_sources EXCLUDE REGEX "/cli/(record|tap)\\.c$")
if(NOT WEIR_SANITIZE)
  set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
endif()

# Hidden visibility alone would still export instances of the C++ library's templates.
function(weir_export_only target symbols)
  file(GENERATE OUTPUT ${target}.map CONTENT "{ global: ${symbols}; local: *; };\n")
  target_link_options(${target} PRIVATE LINKER:--version-script=${PROJECT_BINARY_DIR}/${target}.map)
endfunction()

add_library(weir_library SHARED)
add_library(weir::weir ALIAS weir_library)
target_link_libraries(weir_library PRIVATE weir_core PkgConfig::LUA)
weir_export_only(weir_library weir_*)
set_target_properties(weir_library PROPERTIES
  OUTPUT_NAME weir EXPORT_NAME weir PUBLIC_HEADER runtime/weir.h VERSION ${PROJECT_VERSION} SOVERSION 0)
# A copy, so that the runtime's own headers stay off its users' include path.
configure_file(runtime/weir.h include/weir.h COPYONLY)
target_include_directories(weir_library INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)

file(GLOB module_sources CONFIGURE_DEPENDS runtime/module/*.c)
add_library(weir_module MODULE ${module_sources})
target_link_libraries(weir_module PRIVATE weir_core)
weir_export_only(weir_module luaopen_weir_native)
set_target_properties(weir_module PROPERTIES OUTPUT_NAME native PREFIX "" LIBRARY_OUTPUT_DIRECTORY lua/weir)

if(PROJECT_IS_TOP_LEVEL)
  add_executable(host examples/host/host.c)
  target_link_libraries(host PRIVATE weir::weir)
  add_executable(library_host spec/engine/library.c)
  target_link_libraries(library_host PRIVATE weir::weir)
  add_subdirectory(scripts/benchmark/baseline EXCLUDE_FROM_ALL)
  include(scripts/package/install.cmake)
else()
  set_target_properties(weir weir_module PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
