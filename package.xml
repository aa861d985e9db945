<?xml version="1.0"?>
<package format="3">
  <name>frnet_node</name>
  <version>0.3.0</version>
  <description>FRNet LiDAR segmentation on a CPU or a Tenstorrent p150: a drop-in for autoware_lidar_frnet.</description>
  <maintainer email="maintainers@example.com">frnet_node maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- Rust comes from rustup: the distributions' own is too old. -->
  <buildtool_depend>ament_cmake</buildtool_depend>
  <build_depend>libclang-dev</build_depend>

  <depend>action_msgs</depend>
  <depend>builtin_interfaces</depend>
  <depend>diagnostic_msgs</depend>
  <depend>geometry_msgs</depend>
  <depend>rcl</depend>
  <depend>rcl_action</depend>
  <depend>rcl_interfaces</depend>
  <depend>rosgraph_msgs</depend>
  <depend>sensor_msgs</depend>
  <depend>std_msgs</depend>
  <depend>tf2_msgs</depend>
  <depend>unique_identifier_msgs</depend>
  <depend>visualization_msgs</depend>

  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>launch_xml</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>ros2launch</exec_depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
