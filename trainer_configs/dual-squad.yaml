# accelerate launch -m hf_mrc train dual-squad
# The sentence ranker and the question generator at their paper's sizes, trained as dual tasks.
family: dual
dataset: squad

per_device_train_batch_size: 64
learning_rate: 1.0e-3
max_grad_norm: 5
num_train_epochs: 10
logging_steps: 500
save_strategy: epoch
