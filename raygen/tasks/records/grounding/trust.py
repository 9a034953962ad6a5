"""Ask an entailment model which words follow from which attributes.

A clause is supported if it mentions a fact, and follows from the facts that it mentions alone.
To ask that of every clause would take hours. So each word is tried in a few clauses, and is then
trusted, or not, wherever it is said of the same attribute.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence

from raygen.checkers.entailment import Entailment
from raygen.checkers.statements import statement
from raygen.progress import Progress
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.grounding.claims import Clause
from raygen.tasks.records.table.notation import cell_text
from raygen.text.language import Language
from raygen.text.words import key

_FOLLOWS = 0.7  # the probability of entailment
_TRIALS = 5  # clauses, of which most must follow
_MAJORITY = _TRIALS // 2 + 1
_ATTRIBUTES_TRIED = 4  # for each word
_GENERAL = 2  # a word that follows from this many, as "available" may, is said of any
_MOST_UNTRIED = 2  # other words in a clause, any of which could be why it does not follow
_MOST_QUESTIONS = 4000  # a few minutes of one core. The commonest words come first
_CONFIRMATIONS = (3, 12)  # clauses that must depend on an attribute, of those that are tried


class Trust:
    """Words, each with the attributes that it may be said of."""

    def __init__(self) -> None:
        self._attributes: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, words: Iterable[str], attribute: str) -> None:
        for word in words:
            self._attributes[word].add(attribute)

    def licences(self, free: Collection[str]) -> dict[str, list[str]]:
        """Each word's attributes, but for the `free` words, which may be said of any row."""
        known = sorted(self._attributes.items())
        return {word: sorted(names) for word, names in known if word not in free}

    def untrusted(self, clause: Clause, stated: Collection[str] | None = None) -> list[str]:
        """The clause's words that none of the attributes it mentions, among `stated`, supports."""
        mentions = clause.mentions if stated is None else clause.mentions.intersection(stated)
        return [w for w in clause.content if mentions.isdisjoint(self._attributes.get(w, ()))]

    def supports(self, clause: Clause, stated: Collection[str]) -> bool:
        if clause.foreign or not clause.placed.issubset(stated):
            return False
        return clause.conversation or not self.untrusted(clause, stated)


class Examiner:
    def __init__(
        self,
        codec: Codec,
        grammar: Language,
        subject: str | None,
        pools: Mapping[str, Sequence[str]],
        units: Mapping[str, Collection[str]],
        entailment: Entailment,
        rng: random.Random,
    ) -> None:
        """`subject` is the attribute that names a row.

        `pools` has the values of each copied attribute, and `units` the words that go with them.
        """
        self._codec, self._grammar, self._subject = codec, grammar, subject
        self._pools, self._units = pools, units
        self._entailment, self._rng = entailment, rng
        self._questions = 0

    def examine(self, trust: Trust, clauses: Sequence[Clause], least_uses: int) -> None:
        """Add to `trust` the words of these clauses that follow from a fact."""
        uses: defaultdict[str, list[Clause]] = defaultdict(list)
        for clause in clauses:
            if clause.mentions and not clause.foreign and not clause.conversation:
                for word in set(trust.untrusted(clause)):
                    uses[word].append(clause)
        words = sorted(uses, key=lambda word: (-len(uses[word]), word))
        words = [word for word in words if len(uses[word]) >= least_uses]
        tried: set[str] = set()
        with Progress("checking the wordings", len(words), "words") as progress:
            for done, word in enumerate(words, start=1):
                if self._questions < _MOST_QUESTIONS:
                    self._examine_word(trust, word, uses[word], tried, least_uses)
                tried.add(word)
                progress.update(done)

    def confirms(self, name: str, clauses: Sequence[Clause]) -> bool:
        """Whether clauses that seem to paraphrase an attribute follow only if it is given."""
        needed, most = _CONFIRMATIONS
        sample = self._rng.sample(clauses, min(len(clauses), most))
        given, withheld = self._follow(sample), self._follow(sample, without=name)
        return sum(a and not b for a, b in zip(given, withheld, strict=True)) >= needed

    def _examine_word(
        self, trust: Trust, word: str, clauses: list[Clause], tried: set[str], least_uses: int
    ) -> None:
        failed: set[str] = set()
        passed = 0
        for _ in range(_ATTRIBUTES_TRIED):
            # A clause with a word that has failed will be cut whatever becomes of this one.
            doubts = {clause: set(trust.untrusted(clause)) for clause in clauses}
            clauses = [c for c in clauses if word in doubts[c] and tried.isdisjoint(doubts[c])]
            fair = [clause for clause in clauses if len(doubts[clause]) <= _MOST_UNTRIED + 1]
            counts = Counter(name for clause in fair for name in sorted(clause.mentions - failed))
            name = max(counts, key=lambda n: (counts[n], n != self._subject), default="")
            if counts[name] < least_uses:
                return
            if self._mostly_follow(self._typical([c for c in fair if name in c.mentions])):
                trust.add([word], name)
                passed += 1
            else:
                failed.add(name)
            if passed == _GENERAL:
                for attribute in self._codec.table.attributes:
                    trust.add([word], attribute)
                return

    def _typical(self, clauses: Sequence[Clause]) -> list[Clause]:
        """The commonest wordings, each with the values that it is most often said of.

        Rare ones are often slips. Those that mention few facts say the most about each.
        """
        groups: defaultdict[Hashable, list[Clause]] = defaultdict(list)
        for clause in clauses:
            words = tuple(key(clause.words[at]) for at in clause.core)
            groups[words, *(clause.values[name] for name in sorted(clause.cued))].append(clause)

        def weight(group: list[Clause]) -> float:
            return len(group) / max(len(group[0].mentions - {self._subject}), 1) ** 2

        common = sorted(groups.values(), key=weight, reverse=True)[:_TRIALS]
        drawn = self._rng.choices(common, list(map(weight, common)), k=_TRIALS - 1)
        return [self._rng.choice(group) for group in (common[0], *drawn)]

    def _mostly_follow(self, clauses: Sequence[Clause]) -> bool:
        passed = sum(self._follow(clauses[:_MAJORITY]))
        if 0 < passed < _MAJORITY:
            passed += sum(self._follow(clauses[_MAJORITY:]))
        return passed >= _MAJORITY

    def _follow(self, clauses: Sequence[Clause], without: str | None = None) -> list[bool]:
        self._questions += len(clauses)
        judgements = self._entailment.judge([self._question(each, without) for each in clauses])
        return [judgement.entailment >= _FOLLOWS for judgement in judgements]

    def _question(self, clause: Clause, without: str | None) -> tuple[str, str]:
        """The premise and the hypothesis.

        A speaker will say the clause of any copied value, so other rows' values are put in it:
        "denim" follows from jeans, but "denim <kind>" is false of most kinds.
        """
        codec, owners = self._codec, self._codec.table.placeholder_owners
        words = list(clause.words[clause.core.start :])
        fillers = {w: self._rng.choice(self._pools[owners[w]]) for w in words if w in owners}
        numbered = {int(word[1:-1]): value for word, value in fillers.items()}
        facts = {name: cell_text(clause.values, name) for name in sorted(clause.cued)}
        for name in sorted(clause.placed):
            facts[name] = ", ".join(v for word, v in fillers.items() if owners[word] == name)
            if units := self._units.get(name):
                own = [at for at, w in enumerate(words) if owners.get(w) == name or key(w) in units]
                facts[name] = codec.text(words[own[0] : own[-1] + 1], numbered)
        subject = None
        if self._subject:
            subject = facts.pop(self._subject, None) or cell_text(clause.values, self._subject)
        facts.pop(without or "", None)
        premise = " ".join(statement(subject, name, value) for name, value in facts.items())
        hypothesis = codec.text(words, numbered)
        if words and key(words[0]) in self._grammar.verbs:
            hypothesis = f"{subject or self._grammar.pronoun} {hypothesis}"
        return premise or f"This is {subject or 'it'}.", hypothesis.strip()
