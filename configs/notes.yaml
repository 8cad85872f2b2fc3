# emcli fit lda sample_data/notes.txt --spec configs/notes.yaml
# Four subjects in short English notes.
model: lda
k: 4
alpha: 0.1        # small: a document is about few topics
eta: 0.01         # small: a topic uses few words
stop_words: en
min_count: 2
