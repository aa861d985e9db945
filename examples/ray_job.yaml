# A KubeRay job that labels a folder; see docs/guides/bags.md#on-a-ray-cluster. It has not been run.
# YOUR_IMAGE must have frnet[ray] installed.
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: label-recordings}
spec:
  entrypoint: python -m frnet.ray /data/recordings -o /data/labelled --model /data/models --threads 4 --actors 16
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template: &pod
        spec:
          containers:
            - name: ray
              image: YOUR_IMAGE
              env: [{name: RAY_USAGE_STATS_ENABLED, value: "0"}]
              resources: {limits: {cpu: 8, memory: 8Gi}}
              volumeMounts: [{name: data, mountPath: /data}]
          volumes: [{name: data, persistentVolumeClaim: {claimName: recordings}}]
    workerGroupSpecs:
      - {groupName: labellers, replicas: 8, maxReplicas: 8, rayStartParams: {}, template: *pod}
