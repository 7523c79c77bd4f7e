"""Tells a sample's further files from its first, if they are named alike: images/7.jpg, masks/7_m.png."""

from __future__ import annotations

import difflib
import re

# Pairs of what is replaced and what replaces it, from the path's end to its beginning.
Renaming = list[tuple[bytes, bytes]]

_WORDS = re.compile(rb"[^/._-]+|.", re.DOTALL)


def learn(first: bytes, other: bytes) -> Renaming | None:
    old, new = _WORDS.findall(first), _WORDS.findall(other)
    renaming = []
    for change, begin, end, new_begin, new_end in difflib.SequenceMatcher(
        None, old, new, False
    ).get_opcodes():
        if change != "equal":
            # The words on either side keep it from matching within a word, and give an insertion its place.
            before, after = (
                b"".join(word for word in words if word in b"/._-")
                for words in (old[max(0, begin - 1) : begin], old[end : end + 1])
            )
            renaming.append(
                (before + b"".join(old[begin:end]) + after, before + b"".join(new[new_begin:new_end]) + after)
            )
    renaming.reverse()
    return renaming if apply(renaming, first) == other else None


def apply(renaming: Renaming, path: bytes) -> bytes | None:
    for old, new in renaming:
        head, found, tail = path.rpartition(old) if old else (path, b".", b"")
        if not found:
            return None
        path = head + new + tail
    return path
