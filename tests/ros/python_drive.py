"""Labels a bag with the Python package, and pickles each output's clouds to standard output.

Usage: python_drive.py BAG PARAMETER_FILE... < {sensor: topic} as JSON
"""

import collections
import json
import pickle
import sys

import frnet

bag, *files = sys.argv[1:]
topics = json.load(sys.stdin)
models = {
    name: frnet.FRNet.from_pretrained("demo", parameter_files=files, lidar=name) for name in topics
}
vehicle = frnet.Vehicle(models, obstacles=True, ground=True, segmented=True)
sweeps = [(name, sweep) for name, topic in topics.items() for sweep in frnet.frames(bag, topic)]

outputs = collections.defaultdict(list)


def keep(output, cloud):
    outputs[output].append((cloud.frame_id, cloud.stamp_ns, bytes(cloud._packed.data)))


merged = []
for name, sweep in sorted(sweeps, key=lambda entry: entry[1].stamp_ns):
    result = vehicle.push(name, sweep)
    keep(f"{name}/segmentation", result.to_cloud())
    keep(f"{name}/filtered", result.to_cloud(filtered=True))
    merged += result.merged
for moment in merged + vehicle.finish():
    keep("obstacles", moment.obstacles)
    keep("ground", moment.ground)
    keep("segmented", moment.segmented)
pickle.dump(dict(outputs), sys.stdout.buffer)
