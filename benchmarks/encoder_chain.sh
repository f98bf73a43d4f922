#!/bin/sh
# Pretrain a small character model, fine-tune it, then run and score it.
# Finished training is not repeated, so a second run only scores.
#
# Usage: benchmarks/encoder_chain.sh FOLDER LABELLED.jsonl TEXT...
set -eu
folder=$1 labelled=$2
shift 2

hebspace pretrain "$@" -o "$folder/char-small" --size small --steps 1500
hebspace train "$@" -o "$folder/spaces-small" --base "$folder/char-small" --learning-rate 5e-4
echo "הילדים חזרו הביתהאחרי הלימודים" | hebspace fix --model "$folder/spaces-small" --raw
hebspace bench --model "$folder/spaces-small" --data "$labelled" --baseline none --sweep --raw
hebspace bench --model "$folder/spaces-small" --data "$labelled" --baseline none --sweep
