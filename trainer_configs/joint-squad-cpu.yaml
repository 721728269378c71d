# hf-mrc train joint-squad-cpu [--mode answer]
# A narrow joint model, sized for two cores. It asks from a short stretch around the answer.
family: joint
dataset: squad
vectors: sentence-transformers/all-MiniLM-L6-v2
embedding_size: 96
hidden_size: 64
character_size: 12
encoder_layers: 2
extra_features: true
dropout: 0.15
asking_seq_len: 40
max_written_len: 20
max_answer_len: 12
held_out_share: 0.02

bf16: false # Its many small products are faster without.
per_device_train_batch_size: 32
learning_rate: 4.0e-3
warmup_steps: 0.02
max_grad_norm: 5
max_steps: 3000
logging_steps: 200
save_steps: 1000
