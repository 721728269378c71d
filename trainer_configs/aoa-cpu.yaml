# hf-mrc make-cloze --data stories/ --output cloze.jsonl && hf-mrc train aoa-cpu --train_file cloze.jsonl
# A narrow cloze reader for your own text, in English or Chinese, sized for two cores.
family: aoa
vectors: google-bert/bert-base-multilingual-cased
embedding_size: 64
trained_words: 300
min_word_passages: 1
hidden_size: 48
initializer_range: 0.5
shared_encoder: true
extra_features: true
hidden_words: 0.2

bf16: false # Its many small products are faster without.
per_device_train_batch_size: 32
learning_rate: 4.0e-3
warmup_steps: 0.02
max_grad_norm: 5
max_steps: 1800
logging_steps: 100
save_steps: 500
