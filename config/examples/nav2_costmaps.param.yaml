# Put this in place of `local_costmap` in your Nav2 parameters. The layer suits `global_costmap` too.
# Replace /robot1 with your namespace, or delete it if you have none. The topics are written in full
# because Nav2's releases resolve a relative one differently.
local_costmap:
  local_costmap:
    ros__parameters:
      update_frequency: 10.0
      publish_frequency: 2.0
      global_frame: odom
      robot_base_frame: base_link
      rolling_window: true
      width: 10
      height: 10
      resolution: 0.05
      robot_radius: 0.3
      plugins: [obstacle_layer, inflation_layer]

      obstacle_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        # Every height here is in global_frame, not above the ground. The labels have removed the
        # ground, so the lower limit only has to stay out of the way downhill.
        min_obstacle_height: -2.0
        max_obstacle_height: 2.0
        observation_sources: obstacles ground
        obstacles:
          topic: /robot1/lidar_frnet/output/obstacles
          data_type: PointCloud2
          marking: true
          clearing: true
          min_obstacle_height: -2.0
          max_obstacle_height: 2.0
          obstacle_max_range: 5.0
          raytrace_max_range: 6.0
          # In seconds. After that long without a cloud, the costmap counts as out of date.
          expected_update_rate: 0.5
        # Clears the way where nothing stands behind it.
        ground:
          topic: /robot1/lidar_frnet/output/ground
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -2.0
          max_obstacle_height: 2.0
          raytrace_max_range: 6.0

      # On hills, name this in `plugins` in place of obstacle_layer. It measures heights from the
      # ground nearby, and is in the package nav2_ground_consistency_costmap_plugin.
      ground_consistency_layer:
        plugin: nav2_ground_consistency_costmap_plugin::GroundConsistencyLayer
        ground_points_topic: /robot1/lidar_frnet/output/ground
        nonground_points_topic: /robot1/lidar_frnet/output/obstacles
        robot_height: 1.0
        min_clearance: 0.1
        # Sixteen beams leave gaps in the ground, and put few points in a cell.
        ground_neighbor_search_cells: 4
        nonground_occ_thresh: 2.0

      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        cost_scaling_factor: 3.0
        inflation_radius: 0.7
