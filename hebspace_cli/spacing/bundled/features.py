"""The features of a gap, by name. Kernels, training and tests all read this one table.

Stored networks read them by position, so a new feature goes at the end. Costs are in nats.
"""

import numpy as np


def _group(names: str) -> np.dtype:
    return np.dtype([(name, np.float32) for name in names.split()])


# The best reading through the gap, against the best that avoids it.
READINGS = _group(
    "margin soft_margin behind_best behind_best_by_words whole_word_behind whole_word_cost "
    "whole_word_spelling cost_per_letter log_length left_starts_word right_ends_word "
    "across_starts_word across_ends_word across_start_shift across_end_shift right_is_suffix "
    "after_geresh"
)
# A piece of either reading: left or right of the gap, or across it.
PIECE = _group(
    "known cost corpus web log_length spelling spelling_per_letter stem_cost prefix_length "
    "stem_is_name prefixed_cost prefixed_forms inflected_cost inflections bare_inflected_cost "
    "inner_finals inner_marks lacks_final lone_letter given_name family_name place_name "
    "title_word checked_word crawled_word"
)
RESPELLED = _group("spelling_cost typo_cost")
NEIGHBOUR = _group("cost corpus is_name")
PAIR = _group("seen count expected surprise without_first_prefix without_second_prefix")
NEIGHBOURHOOD = _group("unknown_share cost bookishness length words")
# How usual the pieces are where one block of text ends and the next begins.
SEAM = _group("left_ends_line left_ends_sentence right_starts_line")

FEATURES = np.dtype(
    [
        ("readings", READINGS),
        *((name, PIECE) for name in ("left", "right", "across")),
        ("respelled", RESPELLED),
        *(
            (name, NEIGHBOUR)
            for name in ("before_left", "after_right", "before_across", "after_across")
        ),
        *(
            (name, PAIR)
            for name in ("into_left", "at_gap", "out_of_right", "into_across", "out_of_across")
        ),
        ("neighbourhood", NEIGHBOURHOOD),
        ("seam", SEAM),
    ]
)
NAMES = [
    f"{group}.{name}" for group in FEATURES.names or () for name in FEATURES[group].names or ()
]
FEATURE_COUNT = len(NAMES)

# These take further look-ups in the lexicon, so the gate decides without them.
COSTLY_GROUPS = (RESPELLED, PAIR, SEAM)
COSTLY_WORDS = ("stem", "prefix", "inflect")
GATE_FEATURES = np.array(
    [
        index
        for index, (group, name) in enumerate(full.split(".") for full in NAMES)
        if FEATURES[group] not in COSTLY_GROUPS and not any(word in name for word in COSTLY_WORDS)
    ]
)
