# emcli fit plsa sample_data/apples_zh.txt --spec configs/apples_zh.yaml
# Every sentence has 苹果 (apple): the fruit in half of them, and the maker of phones in the rest.
model: plsa
k: 2
stop_words: zh
max_share: 1      # keeps 苹果, though it is in every document
