# hf-mrc train unet-squad2-cpu
# A narrow U-Net on a frozen MiniLM, for a quarter of an hour on two cores.
family: unet
dataset: squad2
frozen_encoder: sentence-transformers/all-MiniLM-L6-v2
embedding_size: 48
hidden_size: 48
extra_features: true
dropout: 0.1
max_answer_len: 15
unanswerable_share: 0.5
verify_one_sided: false

per_device_train_batch_size: 32
learning_rate: 3.0e-3
warmup_steps: 0.02
max_grad_norm: 5
max_steps: 2600
logging_steps: 200
save_steps: 1000
