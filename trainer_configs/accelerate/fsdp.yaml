# accelerate launch --config_file fsdp.yaml --num_processes GPUS -m hf_mrc train RECIPE
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
num_machines: 1
num_processes: 2
fsdp_config:
  fsdp_version: 2
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_reshard_after_forward: true
  fsdp_state_dict_type: FULL_STATE_DICT # so that output_dir holds an ordinary checkpoint
  fsdp_cpu_ram_efficient_loading: false # every process builds the warm start
