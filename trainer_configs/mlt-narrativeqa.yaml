# accelerate launch -m hf_mrc train mlt-narrativeqa
# Free-form answers about NarrativeQA's summaries, with the settings of Qian et al. (2020).
extends: mlt-coqa
dataset: narrativeqa

span_labels: best_f1
extraction_weight: 0.1
type_weight: 0
