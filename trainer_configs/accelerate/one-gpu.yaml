# accelerate launch --config_file one-gpu.yaml -m hf_mrc train RECIPE
compute_environment: LOCAL_MACHINE
distributed_type: "NO"
num_machines: 1
num_processes: 1
gpu_ids: "0"
