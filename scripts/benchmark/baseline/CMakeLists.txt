# The programs that scripts/bench feeds weir with and measures it against.
add_custom_target(baselines)

function(add_baseline name)
  add_executable(baseline_${name} ${name}.c)
  set_target_properties(baseline_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/baseline)
  target_include_directories(baseline_${name} SYSTEM PRIVATE ${MSGPACK_INCLUDE_DIRS})
  target_link_libraries(baseline_${name} PRIVATE ${ARGN})
  add_dependencies(baselines baseline_${name})
endfunction()

add_baseline(generate ${MSGPACK_LINK_LIBRARIES} m)
add_baseline(hand ${MSGPACK_LINK_LIBRARIES})
add_baseline(feed ${MSGPACK_LINK_LIBRARIES})
add_baseline(wire zmq)
add_baseline(probe_tcp ${MSGPACK_LINK_LIBRARIES})
add_baseline(probe_zmq zmq ${MSGPACK_LINK_LIBRARIES} Threads::Threads)
add_baseline(mqtt mosquitto)
add_baseline(kafka rdkafka)
add_baseline(gateway curl)
add_baseline(push weir::weir)
