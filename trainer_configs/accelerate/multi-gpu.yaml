# accelerate launch --config_file multi-gpu.yaml --num_processes GPUS -m hf_mrc train RECIPE
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 2
gpu_ids: all
