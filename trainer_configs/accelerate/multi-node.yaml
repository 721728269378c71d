# On each machine, with an output_dir that all of them share:
# accelerate launch --config_file multi-node.yaml --main_process_ip ADDRESS --machine_rank RANK -m hf_mrc train RECIPE
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
num_processes: 16 # over all machines
machine_rank: 0
main_process_port: 29500
rdzv_backend: static
same_network: true
gpu_ids: all
