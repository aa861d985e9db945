# The test SDK's stand-in for tt-metal's CMake package: one target, with the real one's defines.
get_filename_component(prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
add_library(TT::Metalium SHARED IMPORTED)
set_target_properties(TT::Metalium PROPERTIES
  IMPORTED_LOCATION "${prefix}/lib/libtt_metal.so"
  IMPORTED_SONAME libtt_metal.so
  INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include"
  INTERFACE_LINK_LIBRARIES "${prefix}/lib/libtt_stl.so"
  INTERFACE_COMPILE_DEFINITIONS "SPDLOG_FMT_EXTERNAL;FMT_HEADER_ONLY=1")
