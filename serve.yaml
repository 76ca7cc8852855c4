# `serve deploy serve.yaml` on a running cluster. docs/serving.md explains it.

http_options:
  # Any other address needs RAYBODY_API_KEY in the environment of `ray start` on every node.
  host: 127.0.0.1
  port: 8000

controller_options:
  runtime_env:
    env_vars:
      # Puts the key check and the size limit in each proxy. Replicas refuse to start without it.
      RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH: raybody.serving.gate.middlewares
      # Keeps uploads out of Ray's object store, which can be backed by a disk.
      RAY_max_direct_call_object_size: "134217728"
      RAY_task_rpc_inlined_bytes_limit: "134217728"

logging_config:
  enable_access_log: false

applications:
  - name: raybody
    import_path: raybody.serving.deployment:build
    args:
      weights: null # an s3:// prefix or a shared folder; null is the shipped weights
      quality: default
      min_replicas: 1
      max_replicas: 8
      cpus_per_replica: 1
      gpus_per_replica: 0 # 0.25 puts four replicas on each GPU
