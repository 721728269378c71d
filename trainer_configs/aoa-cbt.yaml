# accelerate launch -m hf_mrc train aoa-cbt [--dataset cbt-cn]
# The Attention-over-Attention reader with its paper's settings, on the named entities of the Children's Book Test.
family: aoa
dataset: cbt

per_device_train_batch_size: 32
learning_rate: 1.0e-3
weight_decay: 1.0e-4
max_grad_norm: 5
num_train_epochs: 3
logging_steps: 500
save_strategy: epoch
