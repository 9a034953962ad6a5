"""What kind of thing a clause claims, so that the user can tell which column the table lacks."""

import re
from collections.abc import Sequence

from raygen.checkers import english
from raygen.checkers.asking import Asking, run_checks
from raygen.checkers.entailment import Entailment
from raygen.checkers.quantities import units_of_numbers
from raygen.checkers.terms import content, stems, terms

MATERIAL = "a material"
ORIGIN = "a place of origin"
SIZE = "a size or measurement"
FEATURE = "a part or feature"
PRICE = "a price"
COLOUR = "a colour"

# The first topic that has one of a clause's words is its topic.
_WORDS = {
    "care instructions": "washable wash dishwasher bleach tumble launder wipe",
    "a warranty or certificate": "warranty guarantee certified certificate accredited",
    "an award": "award medal prize won voted bestseller",
    "delivery or returns": "delivery shipping refund postage",
    MATERIAL: "material fabric cotton wool silk linen leather suede denim cashmere polyester nylon "
    "viscose rayon elastane spandex acetate acrylic velvet satin fleece canvas rubber plastic "
    "metal steel aluminium aluminum brass copper bronze titanium wood wooden oak pine walnut "
    "bamboo glass ceramic porcelain marble granite silicone",
}
_COLOURS = stems("black white grey gray red blue green yellow pink purple brown beige navy".split())
_STEMS = {topic: stems(words.split()) for topic, words in _WORDS.items()}
_HYPOTHESES = {
    MATERIAL: "This says what material it is made of.",
    ORIGIN: "This says what country it comes from.",
    FEATURE: "This is about a part or a feature that it has.",
}
_ORIGIN = re.compile(
    r"(?i:made|crafted|produced|grown|designed|imported) (?i:in|from) (?:the )?[A-Z]"
)
_HAS = re.compile(
    r"\W*(?:and |it )?(?:has|have|with|features|includes|comes with)\b", re.IGNORECASE
)
_EMPTY = stems([*english.PRAISE, *english.LINKING_WORDS])
_COLOUR_WORDS = 3  # a longer clause is about more than its colour
_PRAISING = ("This is enthusiastic.", "It is good.")
# These probabilities of entailment are low because the model doubts any abstract hypothesis.
_LIKELY = 0.3
_PRAISED = 0.15


def topics(entailment: Entailment, clauses: Sequence[str]) -> list[str | None]:
    """Each clause's topic, or None for praise or an unclear topic."""
    return run_checks(entailment, [_topic(clause) for clause in clauses])


def topic_by_words(clause: str) -> str | None:
    words = terms(clause)
    said = {term.stem for term in words}
    if _ORIGIN.search(clause):
        return ORIGIN
    measures = {unit.measures for unit in units_of_numbers(words)}
    # "Dark wash" is a shade of jeans.
    if "wash" in said and not said & {"machin", "hand", "cold", "warm", "care"}:
        said.remove("wash")
    if {"dri", "clean"} <= said:
        said.add("wash")
    if found := next((topic for topic, known in _STEMS.items() if said & known), None):
        return found
    if re.match(r"\W*\d+ ?% (?!off|of\b)\w+\W*$", clause):
        return MATERIAL
    if said & _COLOURS and len(content(clause)) <= _COLOUR_WORDS:
        return COLOUR
    if measures == {"money"}:
        return PRICE
    is_size = "size" in said or re.search(r"\d ?[\"”'’″]", clause)
    return SIZE if is_size or measures - {"share", "time"} else None


def is_praise(clause: str) -> Asking[bool]:
    """Asks the model, for praise that the word lists miss, such as "it steals the show"."""
    if topic_by_words(clause):
        return False
    for hypothesis in _PRAISING:
        [praise] = yield [(clause, hypothesis)]
        if praise.entailment >= _PRAISED:
            [feature] = yield [(clause, _HYPOTHESES[FEATURE])]
            if praise.entailment >= feature.entailment:
                return True
    return False


def _topic(clause: str) -> Asking[str | None]:
    if found := topic_by_words(clause):
        return found
    if all(term.stem in _EMPTY for term in content(clause)):
        return None
    if _HAS.match(clause):
        return FEATURE
    judged = yield [(clause, hypothesis) for hypothesis in _HYPOTHESES.values()]
    likely = (t for t, each in zip(_HYPOTHESES, judged, strict=True) if each.entailment >= _LIKELY)
    return next(likely, None)
