# Every value here is the node's built-in default. The launch file supplies onnx_path.
# The grids, classes, class filter and intensity scale come from the model's description
# (docs/reference/descriptions.md). A value for one of those here would win over every model's own.
/**:
  ros__parameters:
    backend: auto
    precision: default
    queue_depth: 1
    max_age_ms: 0.0
    input_timeout_ms: 1000.0
    input_reliability: best_effort
    output_reliability: best_effort
    publish_interpolated: false
    filter:
      output_format: ""
      ego_crop_box:
        reference_frame: base_link
        min_x: -1.53
        min_y: -1.15
        min_z: -0.1
        max_x: 6.1
        max_y: 1.15
        max_z: 3.1
