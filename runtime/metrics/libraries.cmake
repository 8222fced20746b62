# libmicrohttpd is loaded when a run first serves metrics, so building takes only its header.
option(WEIR_METRICS "Build --metrics, on libmicrohttpd" ON)
pkg_check_modules(MICROHTTPD QUIET libmicrohttpd>=0.9.71)
if(WEIR_METRICS AND MICROHTTPD_FOUND)
  set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/server.c PROPERTIES COMPILE_DEFINITIONS WEIR_METRICS)
  target_include_directories(weir_core SYSTEM PRIVATE ${MICROHTTPD_INCLUDE_DIRS})
else()
  message(STATUS "Building without --metrics, which takes libmicrohttpd")
endif()
