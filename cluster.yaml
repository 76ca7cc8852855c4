# Ray on AWS. Fill in the security group and the instance profiles first: docs/clusters.md.
cluster_name: raybody
max_workers: 24
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  container_name: raybody
  image: rayproject/ray:2.61.0-py314-cpu

head_node_type: head
available_node_types:
  head:
    resources: {}
    node_config:
      <<: &every_node
        ImageId: resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-22.04/latest/ami-id
        # Without a group of your own, Ray would open SSH to everyone.
        SecurityGroupIds: [sg-FILL-IN]
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}}
      InstanceType: m6i.2xlarge
      IamInstanceProfile: {Name: raybody-head}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {}
    docker:
      worker_image: rayproject/ray:2.61.0-py314-gpu
    node_config:
      <<: *every_node
      InstanceType: g6.4xlarge
      IamInstanceProfile: {Name: raybody-worker}
  cpu:
    min_workers: 0
    max_workers: 16
    resources: {}
    node_config:
      <<: *every_node
      InstanceType: c7i.8xlarge
      IamInstanceProfile: {Name: raybody-worker}
      InstanceMarketOptions: {MarketType: spot}

# Not the whole checkout: Ray reads every file of a mount to hash it, even those it excludes.
file_mounts:
  ~/raybody/LICENSE: LICENSE
  ~/raybody/NOTICE: NOTICE
  ~/raybody/README.md: README.md
  ~/raybody/jobs: jobs
  ~/raybody/pyproject.toml: pyproject.toml
  ~/raybody/raybody: raybody
  ~/raybody/serve.yaml: serve.yaml
rsync_exclude: [.env, __pycache__]
rsync_filter: []

setup_commands:
  - sudo chown "$(id -u)" ~/raybody # Docker made it, as root
  - >-
    pip install --editable "$HOME/raybody[train]" ray==2.61.0 torch==2.16.0 torchvision==0.29.2 timm==1.1.0
    numpy==2.5.5 scipy==1.18.1 pandas==3.1.2 pyarrow==27.0.0 pydantic==2.14.4 numba==0.68.1
    openvino==2026.5.1 opencv-python-headless==5.1.0.95 pillow==13.1.0 av==19.2.0
head_setup_commands: []
worker_setup_commands: []

# Jobs start in ~/raybody and ask for GPUs. The label tells them that more nodes come on demand.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; cd ~/raybody && RAYBODY_DEVICE=cuda RAYBODY_RUNS=~/raybody-runs
    ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
    --labels=raybody-autoscaling=true
worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536;
    ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076 --disable-usage-stats
