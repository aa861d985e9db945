<!-- An example vehicle with a roof LiDAR and two tilted ones. It takes the arguments of frnet.launch.py.
     For your own, copy the parameter file and name the copy in extra_param_path. -->
<launch>
  <group>
    <arg name="extra_param_path" default="$(find-pkg-share frnet_node)/config/examples/three_lidars.param.yaml"/>
    <include file="$(find-pkg-share frnet_node)/launch/frnet.launch.py"/>
  </group>
</launch>
