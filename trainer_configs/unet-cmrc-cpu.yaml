# hf-mrc train unet-cmrc-cpu
# A narrow U-Net on Chinese characters, sized for two cores.
extends: unet-cmrc
embedding_size: 64
hidden_size: 48
extra_features: true
dropout: 0.1

per_device_train_batch_size: 16
learning_rate: 3.0e-3
warmup_steps: 0.02
max_grad_norm: 5
max_steps: 1200
logging_steps: 100
save_strategy: steps
save_steps: 500
