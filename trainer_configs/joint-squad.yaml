# accelerate launch -m hf_mrc train joint-squad [--vectors glove.840B.300d.txt] [--mode answer]
# The joint model at its paper's size: one set of weights that answers and asks.
family: joint
dataset: squad
vectors: google-bert/bert-base-uncased
max_seq_len: 700
asking_seq_len: 350

per_device_train_batch_size: 32
learning_rate: 2.0e-4
max_grad_norm: 5
num_train_epochs: 15
logging_steps: 500
save_strategy: epoch
