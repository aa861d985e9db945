<!-- Puts the two merged clouds on the topics that Autoware's perception reads. It takes every argument
     of frnet.launch.py. Turn off whatever else publishes these topics, such as ground segmentation. -->
<launch>
  <group>
    <include file="$(find-pkg-share frnet_node)/launch/frnet.launch.py">
      <arg name="output/obstacles" value="/perception/obstacle_segmentation/pointcloud"/>
      <arg name="output/segmented" value="/perception/segmented/pointcloud"/>
    </include>
  </group>
</launch>
