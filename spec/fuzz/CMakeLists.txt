# libFuzzer targets: each NAME_fuzz.c here is one. spec/fuzz/run builds this with clang and runs them.
cmake_minimum_required(VERSION 3.20)
project(weir_fuzz LANGUAGES C CXX)

set(CMAKE_C_STANDARD 11)
set(WEIR_SANITIZE ON)
add_compile_options(-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -g -O1)
add_subdirectory(../.. weir EXCLUDE_FROM_ALL)

# As an archive, so that a target takes only the parts that it calls.
add_library(weir_parts STATIC support.c decoding.c)
target_link_libraries(weir_parts PUBLIC weir_core lua5.4)
target_compile_definitions(weir_parts PUBLIC _GNU_SOURCE _FILE_OFFSET_BITS=64 SPEC_FOLDER="${PROJECT_SOURCE_DIR}/..")

file(GLOB sources CONFIGURE_DEPENDS *_fuzz.c)
foreach(source IN LISTS sources)
  get_filename_component(target ${source} NAME_WE)
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE weir_parts)
  target_link_options(${target} PRIVATE -fsanitize=fuzzer,address,undefined)
endforeach()
