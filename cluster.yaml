# A CPU head, and spot GPU workers that scale from zero, on AWS. See docs/clusters.md.
# Checked against Ray's schema; never launched.
#
#   ray up cluster.yaml
#   ray dashboard cluster.yaml      # forwards the dashboard's port over SSH
#   raygen submit JOB.yaml --address http://127.0.0.1:8265 --wait-timeout 1800
cluster_name: raygen
auth_mode: token  # `ray up` copies ~/.ray/auth_token to the nodes, making one if need be
max_workers: 8
idle_timeout_minutes: 10

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

# The tags pin Ray and Python, which must be the same on every node.
docker:
  container_name: ray
  head_image: rayproject/ray:2.61.0-py311-cpu
  worker_image: rayproject/ray:2.61.0-py311-gpu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it runs the job's driver, and no workers
    node_config:
      InstanceType: m6i.xlarge
      IamInstanceProfile: {Name: raygen-head}  # yours to create: EC2, iam:PassRole, the buckets
      ImageId: &machine_image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-22.04/latest/ami-id
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 150, Encrypted: true}}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g5.xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: raygen-worker}  # yours to create: the buckets
      ImageId: *machine_image
      BlockDeviceMappings: *disk

# raygen's dependencies, at the tested versions. raygen itself comes with each job.
setup_commands:
  - >-
    pip install --no-cache-dir "ray[default,train,tune,data]==2.61.0"
    ijson==3.6.0 jinja2==3.1.6 matplotlib==3.11.2 openai==3.77.0 openpyxl==3.1.5 pooch==1.9.0 xlfmt==0.1.0
    numpy==2.4.6 optuna==5.1.0 psutil==7.2.2 pyarrow==27.0.0 pydantic==2.14.4 pyyaml==6.0.5
    rapidfuzz==4.0.1 regex==2026.12.32 rich==15.0.0 rouge==1.0.1 rouge-score==0.1.2 sacrebleu==2.6.0
    safetensors==0.8.0 sentencex==1.0.32 snowballstemmer==3.2.1
    py3langid==0.4.0 torch==2.13.0 transformers==5.27.1 typer==0.31.1
head_setup_commands:
  - pip install --no-cache-dir boto3

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
