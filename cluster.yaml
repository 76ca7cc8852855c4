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
  image: rayproject/ray:2.61.0-py311-cpu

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
      worker_image: rayproject/ray:2.61.0-py311-gpu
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

file_mounts:
  ~/raybody: .
rsync_exclude: [.git, .venv, .env]
rsync_filter: [.gitignore]

setup_commands:
  - >-
    pip install --editable ~/raybody ray==2.61.0 torch==2.14.1 torchvision==0.29.1 timm==1.1.0
    numpy==2.4.6 scipy==1.17.1 pandas==3.1.2 pyarrow==27.0.0 pydantic==2.14.4 numba==0.68.1
    openvino==2026.5.1 opencv-python-headless==5.1.0.95 pillow==13.1.0 av==19.2.0
  - raybody download
head_setup_commands: []
worker_setup_commands: []

# Jobs start in the checkout, and ask for GPUs even while no GPU node is up.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; cd ~/raybody && RAYBODY_DEVICE=cuda RAYBODY_RUNS=~/raybody-runs
    ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536;
    ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076 --disable-usage-stats
