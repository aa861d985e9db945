cmake_minimum_required(VERSION 3.16)
project(frnet_node NONE)
find_package(ament_cmake REQUIRED)

# Not tied to CMAKE_BUILD_TYPE: a workspace built for debugging still needs a fast network.
set(FRNET_CARGO_PROFILE release CACHE STRING "Cargo profile: release or dev")
set(FRNET_P150 AUTO CACHE STRING "The p150 backend: ON, OFF, or AUTO to build it if the SDK is found")

find_program(CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
if(NOT CARGO)
  message(FATAL_ERROR "cargo was not found. Install Rust with rustup, then build again.")
endif()

# An old cargo, such as apt's, and an unknown ROS both fail later, with errors that name no remedy.
file(STRINGS Cargo.toml rust_version_line REGEX "^rust-version = ")
string(REGEX MATCH "[0-9.]+" needed_rust "${rust_version_line}")
execute_process(COMMAND "${CARGO}" --version OUTPUT_VARIABLE cargo_version_line)
string(REGEX MATCH "[0-9.]+" cargo_version "${cargo_version_line}")
if(cargo_version VERSION_LESS needed_rust)
  message(FATAL_ERROR "${CARGO} is version ${cargo_version}, and ${needed_rust} is needed. "
    "Install or update Rust with rustup, then build again with --cmake-clean-cache.")
endif()
if("$ENV{ROS_DISTRO}" STREQUAL "kilted")
  message(FATAL_ERROR "r2r, the node's ROS client library, does not support Kilted. Use Humble or Jazzy.")
endif()

set(target_dir "${CMAKE_BINARY_DIR}/cargo")
if(DEFINED ENV{CARGO_TARGET_DIR})
  get_filename_component(target_dir "$ENV{CARGO_TARGET_DIR}" ABSOLUTE BASE_DIR "${CMAKE_SOURCE_DIR}")
endif()
string(REGEX REPLACE "^dev$" debug profile_dir "${FRNET_CARGO_PROFILE}")

set(with_p150 "${FRNET_P150}")
if(FRNET_P150 STREQUAL "AUTO")
  # The same search as cargo's, so that the two cannot disagree.
  get_filename_component(cargo_folder "${CARGO}" DIRECTORY)
  find_program(RUSTC rustc HINTS "${cargo_folder}")
  set(find_sdk "${CMAKE_BINARY_DIR}/find_sdk")
  execute_process(
    COMMAND "${RUSTC}" --edition 2024 tt_backend/tt-metal-sys/examples/find_sdk.rs -o "${find_sdk}"
    WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}" RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "rustc could not build the search for Tenstorrent's SDK. Run `rustup update`.")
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
if(with_p150)
  set(features --features p150)
endif()

# r2r finds ROS through AMENT_PREFIX_PATH; .cargo/config.toml names the message packages.
add_custom_target(cargo_build ALL
  COMMAND "${CARGO}" build --quiet --locked --package frnet_node ${features}
          --profile ${FRNET_CARGO_PROFILE} --target-dir "${target_dir}"
  WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}"
  VERBATIM)

install(PROGRAMS "${target_dir}/${profile_dir}/frnet_node" DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
ament_package()
