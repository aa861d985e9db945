<!-- The node for a robot that runs Nav2, with the arguments of frnet.launch.py.
     config/examples/nav2_costmaps.param.yaml reads its clouds. -->
<launch>
  <group>
    <arg name="input/pointcloud" default="velodyne_points" description="Within the namespace"/>
    <!-- Not onnx_path, which would win over a parameter file's model. -->
    <arg name="model_path" default="demo-small" description="A model's folder or file, or a built-in model"/>
    <arg name="namespaced_tf" default="true"/>
    <include file="$(find-pkg-share frnet_node)/launch/frnet.launch.py"/>
  </group>
</launch>
