"""Hebrew that was decoded wrongly before it was saved, which no space can mend."""

import numpy as np

from hebspace_cli.runtime.kernels import int64, kernel
from hebspace_cli.text.batch import Bytes, Flags, Ints, Texts

# UTF-8 starts each Hebrew letter with one byte, and these are what other encodings make of it.
LEAD_CHARACTERS = tuple(
    ord(b"\xd7".decode(name)) for name in ("cp1252", "cp1255", "mac-roman", "cp862")
)
# Latin-1's reading of Windows-1255's letters.
FIRST_ACCENTED, LAST_ACCENTED = map(ord, "את".encode("cp1255").decode("latin-1"))
ALEF, TAV, GERESH, REPLACEMENT, SPACE = map(ord, "את׳\N{REPLACEMENT CHARACTER} ")
SHORTEST_RUN = 4  # of garbled letters; "créée" and "ääliö" have fewer
LETTERS_PER_GARBLED = 10  # a text with more sound letters than this to each is worth keeping
LEAD_PAIR, ACCENTED, LOST = range(1, 4)


def garbled_texts(texts: Texts) -> Flags:
    flags = np.empty(len(texts), np.bool_)
    _flag_texts(texts.data, texts.offsets, flags)
    return flags


@kernel
def _flag_texts(data: Bytes, offsets: Ints, flags: Flags) -> None:
    for text in range(len(flags)):
        at, end = offsets[text], offsets[text + 1]
        # Most texts are cleared by this loop, which vectorizes: every run has such bytes.
        odd = sound = 0
        for index in range(end - at):
            byte = data[np.uint64(at + index)]
            odd += (byte == 0xC3) | (byte == 0xE2) | (byte == 0xEF) | (byte == 0xB3)
            sound += byte == 0xD7
        garbled = run = run_kind = lead = 0
        while at < end and odd >= SHORTEST_RUN and odd * (2 * LETTERS_PER_GARBLED) >= sound:
            point, width = int64(data[at]), 1
            if point >= 0xC0:
                width = 2 if point < 0xE0 else 3 if point < 0xF0 else 4
                point &= 0x7F >> width
                for following in range(at + 1, at + width):
                    point = point << 6 | data[following] & 0x3F
            at += width
            if point in LEAD_CHARACTERS:
                lead = point
                continue
            kind = 0
            if lead and point >= 0x80 and not (lead == GERESH and ALEF <= point <= TAV):
                kind = LEAD_PAIR
            elif FIRST_ACCENTED <= point <= LAST_ACCENTED:
                kind = ACCENTED
            elif point == REPLACEMENT:
                kind = LOST
            lead = 0
            if point == SPACE and run > 2:  # the run may go on in the next word
                continue
            run = (kind != 0) + (run if kind == run_kind else 0)
            run_kind = kind
            garbled += SHORTEST_RUN if run == SHORTEST_RUN else run > SHORTEST_RUN
        flags[text] = garbled > 0 and garbled * LETTERS_PER_GARBLED >= sound
