"""Divide a record into groups of attributes, each to be written on its own."""

import math

from raygen.decoding.texts import Source
from raygen.tasks.records.codec import Codec


def divide(codec: Codec, source: Source, width: int) -> list[Source]:
    """As few even groups of at most `width` attributes as hold all of the source's."""
    table = codec.table
    stated = table.stated(source.input)
    if len(stated) <= width:
        return [source]
    rest = [name for name in stated if name not in codec.subject]
    opening = [name for name in stated if name in codec.subject]
    anchors = [name for name in stated if name in codec.anchors]

    groups = [opening]
    places = len(stated) - len(anchors)  # besides the anchors, which every group has
    count = math.ceil(places / max(width - len(anchors), 1))
    size = len(anchors) + math.ceil(places / max(count, 2))
    for name in rest:
        names_only_its_subject = groups[-1] in (anchors, opening[:1])
        if len(groups[-1]) >= size and not names_only_its_subject:
            groups.append(list(anchors))
        groups[-1].append(name)
    facts, distractor, _ = source
    return [
        Source(table.only(facts, group), distractor and table.only(distractor, group))
        for group in groups
    ]
