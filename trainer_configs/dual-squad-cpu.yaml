# hf-mrc train dual-squad-cpu [--ranker_duality_weight 0 --generator_duality_weight 0]
# A narrow dual model, sized for two cores. With little data it needs harder negatives, and has to learn to copy.
family: dual
dataset: squad
vectors: sentence-transformers/all-MiniLM-L6-v2
vocab_size: 30000
embedding_size: 64
trained_words: 300
shortlist_size: 300
hidden_size: 48
ranker_size: 32
extra_features: true
bounded_scores: false
ranking_loss: softmax
trained_copying: true
dropout: 0.15
negatives: 3
negatives_from: same
asking_seq_len: 64
max_written_len: 20
held_out_share: 0.05

bf16: false # Its many small products are faster without.
per_device_train_batch_size: 32
learning_rate: 4.0e-3
warmup_steps: 0.02
max_grad_norm: 5
max_steps: 1700
logging_steps: 100
save_steps: 1000
