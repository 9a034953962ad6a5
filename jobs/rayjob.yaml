# A job on Kubernetes, for KubeRay 1.6 or later: kubectl apply -f jobs/rayjob.yaml
# Put in your own image, bucket and service account first; see docs/clusters.md. Never applied.
apiVersion: v1
kind: ConfigMap
metadata:
  name: raygen-job
data:
  job.yaml: |
    task: records
    data: {root: "s3://YOUR-BUCKET/data", train: train.csv, dev: dev.csv, test: test.csv, target: description}
    output: s3://YOUR-BUCKET/runs/shop
    resources:
      train: {workers: 2, gpus: 1}
      tune: {workers: 4, gpus: 0.5}
      generate: {min_workers: 1, max_workers: 16, gpus: 0.25}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: raygen
spec:
  entrypoint: python -m raygen run /etc/raygen/job.yaml --address auto --wait-timeout 1800
  backoffLimit: 2  # a retry resumes from what the output folder holds
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    headGroupSpec:
      serviceType: ClusterIP  # the dashboard is not reachable from outside Kubernetes
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          serviceAccountName: raygen  # with access to the bucket
          containers:
            - name: head
              # Built from rayproject/ray:2.61.0-py311-gpu, with `pip install ".[pretrained]"`.
              image: &image YOUR-REGISTRY/raygen:0.1.0
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: job, mountPath: /etc/raygen, readOnly: true}
          volumes:
            - {name: job, configMap: {name: raygen-job}}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: raygen
            containers:
              - name: worker
                image: *image
                resources:
                  requests: {cpu: "4", memory: 12Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "4", memory: 12Gi, nvidia.com/gpu: "1"}
