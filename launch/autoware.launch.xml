<!-- The node alone, on Autoware's topics, with the arguments of frnet.launch.py.
     autoware_stack.launch.py also starts Autoware, wired to read them. -->
<launch>
  <group>
    <arg name="input/concatenated" default="/sensing/lidar/concatenated/pointcloud"/>
    <include file="$(find-pkg-share frnet_node)/launch/frnet.launch.py">
      <arg name="output/obstacles" value="/perception/obstacle_segmentation/pointcloud"/>
      <arg name="output/segmented" value="/perception/segmented/pointcloud"/>
    </include>
  </group>
</launch>
