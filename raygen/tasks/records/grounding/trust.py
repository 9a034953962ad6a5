"""Ask an entailment model which words follow from which attributes.

A clause is supported if it mentions a fact, and follows from the facts that it mentions alone.
To ask that of every clause would take hours. So each word is tested in a few clauses, and is then
trusted, or not, wherever it is said of the same attribute.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence

from raygen.checkers.entailment import Entailment
from raygen.checkers.statements import column_words, statement
from raygen.progress import Progress
from raygen.tasks.records.grounding.claims import Clause, SplitText, content_words
from raygen.tasks.records.grounding.conventions import find_set_phrases, find_units
from raygen.tasks.records.table.notation import ACT, cell_text
from raygen.tasks.records.table.reading import Examples
from raygen.text.language import language
from raygen.text.words import key, min_uses, split

_FOLLOWS = 0.7  # the probability of entailment. It is strict, as one verdict covers many clauses
_TRIALS = 5  # clauses for each word. A majority must follow, so one mistake does not decide
_MAJORITY = _TRIALS // 2 + 1  # a word also needs this many uses to be tested at all
_MAX_ATTRIBUTES_TESTED = 4  # for each word, which bounds its cost
_GENERAL = 2  # a word that follows from this many attributes, as "available" may, suits any
_MAX_UNTESTED = 2  # other doubtful words in a clause, any of which could be why it fails
_MAX_QUERIES = 4000  # a few minutes of one core. The commonest words are tested first
_CONFIRMING, _SAMPLED = 3, 12  # so many clauses, of so many, show that a paraphrase is no accident


class Trust:
    def __init__(self) -> None:
        self.attributes: defaultdict[str, set[str]] = defaultdict(set)  # that support each word
        self.conventions: dict[str, str] = {}  # attributes with a unit or set phrase: an example
        self.expressed: set[str] = set()  # those that the texts state, and do not only go with

    def add(self, words: Iterable[str], attribute: str) -> None:
        for word in words:
            self.attributes[word].add(attribute)

    def licences(self, texts: Iterable[SplitText]) -> dict[str, list[str]]:
        """The attributes that support each word. A word used in conversation needs none."""
        free = {w for text in texts for c in text.clauses if c.conversation for w in c.content}
        return {w: sorted(names) for w, names in sorted(self.attributes.items()) if w not in free}

    def untrusted(self, clause: Clause, stated: Collection[str] | None = None) -> list[str]:
        """The clause's words that none of the attributes it mentions, among `stated`, supports."""
        mentions = clause.mentions if stated is None else clause.mentions.intersection(stated)
        return [w for w in clause.content if mentions.isdisjoint(self.attributes.get(w, ()))]

    def supports(self, clause: Clause, stated: Collection[str]) -> bool:
        if clause.foreign or not clause.placed.issubset(stated):
            return False
        return clause.conversation or not self.untrusted(clause, stated)


class Examiner:
    def __init__(
        self,
        examples: Examples,
        texts: Sequence[SplitText],
        entailment: Entailment,
        rng: random.Random,
    ) -> None:
        self._codec, self._roles, self._texts = examples.codec, examples.roles, texts
        self._grammar, self._subject = language(examples.language), examples.roles.get("name")
        self._entailment, self._rng, self._queries = entailment, rng, 0
        self._clauses = [clause for text in texts for clause in text.clauses]
        self._min_uses = max(min_uses(len(texts)), _MAJORITY)
        self._trust, self._units = Trust(), dict[str, set[str]]()
        self._copied_values = {
            a.name: [i for t in texts for i in a.items(t.values.get(a.name)) if a.is_copied(i)]
            for a in self._codec.attributes
        }

    def examine(self) -> Trust:
        trust, attributes = self._trust, self._codec.table.attributes
        self._trust_conventions()
        self._test_words()
        for name, attribute in attributes.items():
            is_certain = attribute.copied or name in trust.conventions or ACT in attributes
            if is_certain or self._is_paraphrased(name):
                trust.expressed.add(name)
        return trust

    def _trust_conventions(self) -> None:
        """Trust each column's header, units and set phrases, without asking the model."""
        for name, attribute in self._codec.table.attributes.items():
            words = set[str]()
            if attribute.numeric:
                words = self._units[name] = find_units(self._codec.table, name, self._texts)
            elif attribute.is_graded and name not in self._roles.values():
                words = find_set_phrases(attribute, self._texts)
            uses = (c for c in self._clauses if words & set(c.content) and name in c.mentions)
            if words and (example := next(uses, None)):
                self._trust.conventions[name] = example.text
            self._trust.add(
                [*words, *content_words(split(column_words(name)), self._grammar)], name
            )

    def _test_words(self) -> None:
        uses: defaultdict[str, list[Clause]] = defaultdict(list)
        for clause in self._clauses:
            if clause.mentions and not clause.foreign and not clause.conversation:
                for word in set(self._trust.untrusted(clause)):
                    uses[word].append(clause)
        words = sorted(uses, key=lambda word: (-len(uses[word]), word))
        words = [word for word in words if len(uses[word]) >= self._min_uses]
        tested: set[str] = set()
        with Progress("checking the wordings", len(words), "words") as progress:
            for word in words:
                if self._queries < _MAX_QUERIES:
                    self._test_word(word, uses[word], tested)
                tested.add(word)
                progress.update(len(tested))

    def _test_word(self, word: str, clauses: list[Clause], tested: set[str]) -> None:
        passed, failed = 0, set[str]()
        for _ in range(_MAX_ATTRIBUTES_TESTED):
            # A clause with a word that has already failed will be cut in any case.
            doubts = {clause: set(self._trust.untrusted(clause)) for clause in clauses}
            clauses = [c for c in clauses if word in doubts[c] and tested.isdisjoint(doubts[c])]
            fair = [clause for clause in clauses if len(doubts[clause]) <= _MAX_UNTESTED + 1]
            counts = Counter(name for clause in fair for name in sorted(clause.mentions - failed))
            name = max(counts, key=lambda n: (counts[n], n != self._subject), default="")
            if counts[name] < self._min_uses:
                return
            if not self._mostly_follow(self._typical([c for c in fair if name in c.mentions])):
                failed.add(name)
            elif (passed := passed + 1) < _GENERAL:
                self._trust.add([word], name)
            else:
                self._trust.attributes[word].update(self._codec.table.attributes)
                return

    def _is_paraphrased(self, name: str) -> bool:
        """Whether clauses that seem to paraphrase an attribute follow only when it is given."""
        cued = (clause for clause in self._clauses if name in clause.cued and clause.content)
        clauses = [clause for clause in cued if not self._trust.untrusted(clause)]
        sample = self._rng.sample(clauses, min(len(clauses), _SAMPLED))
        given, withheld = self._follow(sample), self._follow(sample, without=name)
        return sum(a and not b for a, b in zip(given, withheld, strict=True)) >= _CONFIRMING

    def _typical(self, clauses: Sequence[Clause]) -> list[Clause]:
        """A sample of the commonest wordings, each with the values that it is usually said of.

        Rare wordings are often mistakes. Those that mention few facts are the most informative.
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

    def _follow(self, clauses: Sequence[Clause], without: str = "") -> list[bool]:
        self._queries += len(clauses)
        judgements = self._entailment.judge([self._query(each, without) for each in clauses])
        return [judgement.entailment >= _FOLLOWS for judgement in judgements]

    def _query(self, clause: Clause, without: str) -> tuple[str, str]:
        """The premise and the hypothesis.

        A speaker will use the clause with any copied value, so other rows' values are put in it:
        "denim" follows from jeans, but "denim <kind>" is false of most kinds.
        """
        codec, owners = self._codec, self._codec.table.placeholder_owners
        words = list(clause.words[clause.core.start :])
        fillers = {
            w: self._rng.choice(self._copied_values[owners[w]]) for w in words if w in owners
        }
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
        premise = " ".join(statement(subject, n, v) for n, v in facts.items() if n != without)
        hypothesis = codec.text(words, numbered)
        if words and key(words[0]) in self._grammar.verbs:
            hypothesis = f"{subject or self._grammar.pronoun} {hypothesis}"
        return premise or f"This is {subject or 'it'}.", hypothesis.strip()
