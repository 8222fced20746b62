# Builds the host on an installed weir or, with -DWEIR_REPOSITORY=URL, on weir's source.
cmake_minimum_required(VERSION 3.21)
project(host C)

if(WEIR_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(weir GIT_REPOSITORY ${WEIR_REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(weir)
else()
  find_package(weir 0.1 REQUIRED)
endif()

add_executable(host host.c)
target_link_libraries(host PRIVATE weir::weir)
