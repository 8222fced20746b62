# Each library here is loaded when a run first uses it, so building takes only its header. SQLite is used only to read a
# spool of format 1.
pkg_check_modules(ZMQ REQUIRED libzmq)
pkg_check_modules(SQLITE REQUIRED sqlite3)
target_include_directories(weir_core SYSTEM PRIVATE ${ZMQ_INCLUDE_DIRS} ${SQLITE_INCLUDE_DIRS})
target_link_libraries(weir_core PUBLIC ${CMAKE_DL_LIBS})

# Each of these connectors is built in if its header is installed; -DWEIR_MQTT=OFF, -DWEIR_KAFKA=OFF or -DWEIR_HTTP=OFF
# leaves it out.
function(weir_optional_connector name folder package)
  pkg_check_modules(LIBRARY_${name} QUIET ${package})
  option(WEIR_${name} "Build the ${folder} connector, on ${package}" ON)
  if(WEIR_${name} AND LIBRARY_${name}_FOUND)
    target_compile_definitions(weir_core PRIVATE WEIR_${name})
    target_include_directories(weir_core SYSTEM PRIVATE ${LIBRARY_${name}_INCLUDE_DIRS})
  else()
    message(STATUS "Building without weir.${folder}, which takes ${package}")
    file(GLOB sources ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${folder}/*.c)
    set_source_files_properties(${sources} PROPERTIES HEADER_FILE_ONLY ON)
  endif()
endfunction()
weir_optional_connector(MQTT mqtt libmosquitto)
weir_optional_connector(KAFKA kafka rdkafka)
weir_optional_connector(HTTP http libcurl>=7.68)
