cmake_minimum_required(VERSION 3.16)
project(frnet_node NONE)

# Not tied to CMAKE_BUILD_TYPE: a workspace built for debugging still needs a fast network.
set(FRNET_CARGO_PROFILE release CACHE STRING "Cargo profile: release or dev")
set(FRNET_CARGO_FEATURES "" CACHE STRING "More cargo features, separated by commas")
set(FRNET_P150 AUTO CACHE STRING "The p150 backend: ON, OFF, or AUTO to build it if the SDK is found")

# CMake leaves a message on one line if it starts with a space.
function(refuse cause remedy)
  message(FATAL_ERROR " ${cause}; ${remedy}")
endfunction()

# An unknown ROS and an old cargo, such as apt's, both fail later, with errors that name no remedy.
set(releases_of_r2r foxy galactic humble iron jazzy lyrical rolling)
set(ros_release "$ENV{ROS_DISTRO}")
if(NOT ros_release)
  refuse("no ROS 2 is sourced" "run `. /opt/ros/jazzy/setup.bash`, or your release's, and build again")
elseif(NOT ros_release IN_LIST releases_of_r2r)
  refuse("r2r, the node's ROS client library, does not support ${ros_release}" "use Humble or Jazzy")
endif()

set(get_rust "install or update Rust with rustup, then build again with --cmake-clean-cache")
find_program(CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
if(NOT CARGO)
  refuse("cargo was not found" "${get_rust}")
endif()
file(STRINGS Cargo.toml rust_version_line REGEX "^rust-version = ")
string(REGEX MATCH "[0-9.]+" needed_rust "${rust_version_line}")
execute_process(COMMAND "${CARGO}" --version WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}"
  OUTPUT_VARIABLE cargo_version_line ERROR_QUIET)
string(REGEX MATCH "[0-9.]+" cargo_version "${cargo_version_line}")
if(NOT cargo_version)
  refuse("${CARGO} does not run" "${get_rust}")
elseif(cargo_version VERSION_LESS needed_rust)
  refuse("${CARGO} is version ${cargo_version}, and ${needed_rust} is needed" "${get_rust}")
endif()

get_filename_component(cargo_folder "${CARGO}" DIRECTORY)
find_program(RUSTC rustc HINTS "${cargo_folder}")
find_package(ament_cmake REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

set(target_dir "${CMAKE_BINARY_DIR}/cargo")
if(DEFINED ENV{CARGO_TARGET_DIR})
  get_filename_component(target_dir "$ENV{CARGO_TARGET_DIR}" ABSOLUTE BASE_DIR "${CMAKE_SOURCE_DIR}")
endif()
string(REGEX REPLACE "^dev$" debug profile_dir "${FRNET_CARGO_PROFILE}")

set(with_p150 "${FRNET_P150}")
if(FRNET_P150 STREQUAL "AUTO")
  # The same search as cargo's, so that the two cannot disagree.
  set(find_sdk "${CMAKE_BINARY_DIR}/find_sdk")
  execute_process(
    COMMAND "${RUSTC}" --edition 2024 tt_backend/tt-metal-sys/examples/find_sdk.rs -o "${find_sdk}"
    WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}" RESULT_VARIABLE failed)
  if(failed)
    refuse("rustc could not build the search for Tenstorrent's SDK" "${get_rust}")
  endif()
  execute_process(COMMAND "${find_sdk}" RESULT_VARIABLE missing OUTPUT_VARIABLE found)
  if(missing)
    set(with_p150 OFF)
  else()
    set(with_p150 ON)
  endif()
  message(STATUS "Tenstorrent's SDK: ${found}")
endif()
message(STATUS "p150 backend: ${with_p150}")
set(features "${FRNET_CARGO_FEATURES}")
if(with_p150)
  string(APPEND features ",p150")
endif()

# r2r finds ROS through AMENT_PREFIX_PATH; .cargo/config.toml names the message packages.
add_custom_target(cargo_build ALL
  COMMAND "${CARGO}" build --quiet --locked --package frnet_node --package frnet_cli
          "--features=${features}" --profile ${FRNET_CARGO_PROFILE} --target-dir "${target_dir}"
  COMMAND "${CMAKE_COMMAND}" -E env "CARGO=${CARGO}" "RUSTC=${RUSTC}"
          "${Python3_EXECUTABLE}" scripts/packages/notices.py frnet_node frnet_cli
          "--features=${features}" --output "${CMAKE_BINARY_DIR}/NOTICES.txt"
  WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}"
  VERBATIM)

install(PROGRAMS "${target_dir}/${profile_dir}/frnet_node" DESTINATION lib/${PROJECT_NAME})
install(PROGRAMS "${target_dir}/${profile_dir}/frnet" DESTINATION bin)
install(FILES "${CMAKE_BINARY_DIR}/NOTICES.txt" DESTINATION share/${PROJECT_NAME})
install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
ament_package()
