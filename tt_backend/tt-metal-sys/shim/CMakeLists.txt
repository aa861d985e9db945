# Builds the shim with whatever flags the SDK's own CMake package asks for. build/compile.rs runs this.
cmake_minimum_required(VERSION 3.16)
project(shim CXX)
find_package(TT-Metalium CONFIG REQUIRED)

add_library(shim MODULE shim.cpp)
# The crate loads the SDK's library first, from wherever it is at run time.
set_target_properties(shim PROPERTIES PREFIX "" CXX_STANDARD 20 SKIP_BUILD_RPATH ON)
target_compile_options(shim PRIVATE -O1)
target_link_options(shim PRIVATE -s LINKER:--no-undefined LINKER:--as-needed)
target_link_libraries(shim PRIVATE TT::Metalium)
