# A CPU head and autoscaling GPU workers on AWS. Replace each CHANGE-ME, then run `ray up cluster.yaml` from this folder.
# docs/cluster.md goes from there to a served model.
cluster_name: steadyrec
auth_mode: token
max_workers: 4
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # Half of its cores are kept for the sweep's driver and MLflow.
    resources: {CPU: 4}
    node_config:
      InstanceType: m6i.2xlarge
      # Ubuntu 24.04 with NVIDIA's driver, such as the Deep Learning Base OSS Nvidia Driver GPU AMI.
      ImageId: &image ami-CHANGE-ME
      # A group that admits its own members, and SSH from your address alone. Ray's own would open SSH to everyone.
      SecurityGroupIds: &security_groups [sg-CHANGE-ME]
      # A role that may use the bucket, start and end instances, and pass the workers' role.
      IamInstanceProfile: {Name: CHANGE-ME-head}
      BlockDeviceMappings:
        # This disk holds MLflow's database, so it outlives `ray down`.
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true, DeleteOnTermination: false}
  gpu_worker:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g6e.2xlarge
      ImageId: *image
      SecurityGroupIds: *security_groups
      # A role that may use the bucket.
      IamInstanceProfile: {Name: CHANGE-ME-worker}
      # A lost worker costs only the batches and trials in flight, so spot instances suit this job:
      # InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 250, VolumeType: gp3, Encrypted: true}

file_mounts:
  ~/steadyrec: .
rsync_exclude: [.git]
rsync_filter: [.gitignore]
# A worker that starts weeks later installs the versions that the head has.
cluster_synced_files: [~/versions.txt]

setup_commands:
  - |
    cat > ~/steadyrec.env <<'END'
    export STEADYREC_HOME=s3://CHANGE-ME/steadyrec
    export MLFLOW_TRACKING_URI=http://${RAY_HEAD_IP:-$(hostname -I | cut -d" " -f1)}:5000
    export PATH=$HOME/venv/bin:$PATH
    export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled VLLM_NO_USAGE_STATS=1
    export MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI= HF_HUB_DISABLE_TELEMETRY=1
    END
    grep -q steadyrec.env ~/.bashrc || echo '. ~/steadyrec.env' >> ~/.bashrc
  - sudo apt-get update && sudo apt-get -o DPkg::Lock::Timeout=300 install -y python3-dev python3-venv
  - python3 -m venv ~/venv

# The head has vLLM too, because the driver chooses the engine.
head_setup_commands:
  - pip install -e "$HOME/steadyrec[vllm]" boto3 && pip freeze --exclude-editable > ~/versions.txt
worker_setup_commands:
  - pip install -c ~/versions.txt -e "$HOME/steadyrec[vllm]"

head_start_ray_commands:
  - ray stop
  # Workers reach MLflow over the private network. It has no password: the security group guards it.
  - >-
    MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false setsid --fork flock --nonblock ~/mlflow.lock
    mlflow server --host 0.0.0.0 --port 5000 --workers 2 --backend-store-uri "sqlite:///$HOME/mlflow.db"
    --artifacts-destination "$STEADYREC_HOME/mlflow" >> ~/mlflow.log 2>&1 < /dev/null;
    curl --silent --fail --retry 60 --retry-delay 2 --retry-connrefused http://127.0.0.1:5000/health
  - >-
    ulimit -n 65536; cd ~/steadyrec &&
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; . ~/steadyrec.env; ray start --address=$RAY_HEAD_IP:6379
