# Packing neighbouring words into vectors ties a sum to its much slower rounding error, and makes a load wait for the
# separate stores before it. Both cost the loops over rows more than the packing saves.
file(GLOB window_sources CONFIGURE_DEPENDS runtime/aggregate/*.c runtime/step/window/*.c)
set_source_files_properties(${window_sources} PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
