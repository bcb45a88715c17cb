"""Compares Weir with PostgreSQL on random typed expressions, and shrinks each that differs.

Weir must give PostgreSQL's answer or an error, and may refuse only a few. Where PostgreSQL fails,
Weir may answer only if the part that fails cannot change the result.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from random import Random

from expression_forms import COLUMNS, NARROWER, ROLES, SLOT, SPELLINGS, Form, forms_by_type
from postgres_compare import (
    UNSUPPORTED,
    Answer,
    Failure,
    Outcome,
    Session,
    bad_error,
    command_line,
    difference,
)

SEED = 1
COUNT = 3000
MAX_REFUSED = 0.03
# Planning a statement costs Weir far more than one more expression in it does.
BATCH = 10
# Shrinking takes many statements, so a broken build would otherwise run for hours.
MAX_SHRUNK = 60

ZONES = ["UTC", "Europe/London", "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe"]
# The types that analysts use most come more often.
RESULTS = [*SPELLINGS, *["bool", "text", "numeric", "float8"] * 3, *["int4", "timestamptz"] * 2]
# Sealed rows and hot ones, on either side of a change of the clocks.
ROWS = (
    " FROM rooms WHERE time BETWEEN '2024-03-10 23:00Z' AND '2024-03-31 04:00Z'"
    " OR time BETWEEN '2024-10-27 01:00Z' AND '2024-10-27 04:00Z' ORDER BY time, room"
)
# PostgreSQL's complaints about the forms that Weir adds to its own.
EXTENSIONS = re.compile(
    r"operator does not exist: (.* % (real|double precision)|(real|double precision) % .*)"
    r"|function (round|trunc|mod|log)\((?=.*,).*(real|double precision).*\) does not exist"
    r"|function trunc\(unknown\) is not unique"
    r"|could not determine polymorphic type because input has type unknown"
    r"|operator does not exist: (text (->>?|#>>?|[?][|&]?|@>|<@) .*)"
    r"|operator does not exist: [\w ]+\[\] (@>|<@|&&) [\w ]+\[\]"
    r"|operator does not exist: (\w+ (<<|>>)|jsonb? (-|->>?)) bigint"
    r"|function \w+\(.*\bbigint\b.*\) does not exist"
    r"|function json\w+\(text.*\) does not exist"
)


@dataclass(frozen=True)
class Tree:
    kind: str
    form: Form
    children: tuple["Tree", ...] = ()
    # Without brackets an operator may take other operands than the tree's. Both servers must agree.
    has_brackets: bool = False
    is_column: bool = False

    def __str__(self) -> str:
        if not self.children:
            return self.form.template
        children = iter(self.children)

        def operand(slot: re.Match[str]) -> str:
            child = next(children)
            return f"({child})" if slot[1] == "<" and child.has_brackets else str(child)

        return SLOT.sub(operand, self.form.template)

    def parts(self) -> Iterator["Tree"]:
        """Each part comes after its own parts, and so the whole comes last."""
        for child in self.children:
            yield from child.parts()
        yield self

    def reads_rows(self) -> bool:
        return any(part.is_column for part in self.parts())

    def replaced(self, old: "Tree", new: "Tree") -> "Tree":
        if self is old:
            return new
        return replace(self, children=tuple(child.replaced(old, new) for child in self.children))


def typed_constants(kind: str) -> list[Tree]:
    spellings = [f"'{text}'" for text in SPELLINGS[kind].split("|")]
    return [Tree(kind, Form(f"{text}::{kind}")) for text in ["NULL", *spellings]]


class Generator:
    def __init__(self, seed: int, forms: dict[str, list[list[Form]]]) -> None:
        self.random = Random(seed)
        self.forms = forms

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def expression(self) -> Tree:
        kind, depth = self.random.choice(RESULTS), self.random.choice([1, 2, 2, 3, 3, 4])
        return self.call(kind, depth, has_columns=self.chance(0.3))

    def call(self, kind: str, depth: int, has_columns: bool) -> Tree:
        groups = self.forms[kind]
        operators = [group for group in groups if not group[0].is_closed()]
        if operators and self.chance(0.3):
            groups = operators
        form = self.random.choice(self.random.choice(groups))
        children = tuple(self.argument(slot, depth - 1, has_columns) for _, slot in form.slots())
        return Tree(kind, form, children, has_brackets=not form.is_closed() and self.chance(0.6))

    def argument(self, kind: str, depth: int, has_columns: bool) -> Tree:
        if kind in ROLES:
            return Tree(kind, Form(self.random.choice(ROLES[kind].split("|"))))
        if kind in NARROWER and self.chance(0.15):
            kind = self.random.choice(NARROWER[kind])
        if depth > 0 and self.chance(0.6):
            return self.call(kind, depth, has_columns)
        if has_columns and kind in COLUMNS and self.chance(0.5):
            return Tree(kind, Form(self.random.choice(COLUMNS[kind])), is_column=True)
        return Tree(kind, Form(self.constant(kind)), has_brackets=self.chance(0.1))

    def constant(self, kind: str) -> str:
        if self.chance(0.06):
            return self.random.choice(["NULL", f"NULL::{kind}"])
        text = self.random.choice(SPELLINGS[kind].split("|"))
        if self.chance(0.5 if kind == "text" else 0.1):
            return f"'{text}'"
        is_number = kind in ("int4", "int8", "numeric") and text[-1].isdigit()
        if (is_number or text == "true") and self.chance(0.7):
            return text
        if not kind.endswith("]") and self.chance(0.3):
            return f"{kind} '{text}'"
        return f"'{text}'::{kind}"


def select(trees: list[Tree], reads_rows: bool) -> str:
    return "SELECT " + ", ".join(f"{tree} AS v" for tree in trees) + (ROWS if reads_rows else "")


@dataclass
class Tally:
    seed: int
    answered: int = 0
    refusals: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)

    def refuses_too_many(self) -> bool:
        return len(self.refusals) > MAX_REFUSED * self.answered

    def has_passed(self) -> bool:
        return not self.differences and not self.refuses_too_many()

    def report(self, *, lists_refusals: bool = False) -> str:
        refusals = self.refusals if lists_refusals or self.refuses_too_many() else []
        total = (
            f"seed {self.seed}: {len(self.differences)} differences; Weir refused "
            f"{len(self.refusals)} of the {self.answered} that PostgreSQL answered"
        )
        return "\n".join([*refusals, *dict.fromkeys(self.differences), total])


@dataclass
class Comparison:
    weir: Session
    postgres: Session
    tally: Tally

    def run_all(self, trees: list[Tree], reads_rows: bool) -> None:
        answered = []
        for tree in trees:
            if isinstance(self.postgres.run(select([tree], reads_rows)), Answer):
                answered.append(tree)
            else:
                self.run_one(tree)
        self.tally.answered += len(answered)
        for start in range(0, len(answered), BATCH):
            self.run_batch(answered[start : start + BATCH], reads_rows)

    def run_batch(self, trees: list[Tree], reads_rows: bool) -> None:
        sql = select(trees, reads_rows)
        found = self.weir.run(sql)
        problem = bad_error(found) or difference(sql, found, self.postgres.run(sql))
        if problem and all([self.run_one(tree) for tree in trees]):
            self.tally.differences.append(self.described(sql, f"only together: {problem}"))

    def run_one(self, tree: Tree) -> bool:
        """Says whether the servers agree on it."""
        sql, found, wanted = self.outcomes(tree)
        if problem := self.problem(tree, sql, found, wanted):
            if len(self.tally.differences) < MAX_SHRUNK:
                sql, problem = self.shrunk(tree, sql, problem)
            self.tally.differences.append(self.described(sql, problem))
            return False
        if isinstance(found, Failure) and isinstance(wanted, Answer):
            self.tally.refusals.append(self.described(sql, f"refused: {found}"))
            return False
        return True

    def described(self, sql: str, problem: str) -> str:
        return f"[{self.weir.zone}] {sql.replace(ROWS, ' FROM rooms')}\n    {problem}"

    def outcomes(self, tree: Tree) -> tuple[str, Outcome, Outcome]:
        sql = select([tree], tree.reads_rows())
        return sql, self.weir.run(sql), self.postgres.run(sql)

    def problem(self, tree: Tree, sql: str, found: Outcome, wanted: Outcome) -> str | None:
        if isinstance(found, Failure):
            return bad_error(found)
        if isinstance(wanted, Failure):
            if EXTENSIONS.fullmatch(wanted.message):
                return None
            is_bad_value = wanted.state.startswith(("22", UNSUPPORTED))
            if is_bad_value and self.is_unaffected(tree, found, tree.reads_rows()):
                return None
        return difference(sql, found, wanted)

    def is_unaffected(self, tree: Tree, found: Answer, reads_rows: bool) -> bool:
        """Whether PostgreSQL gives `found`, whatever stands in place of the parts that fail."""

        def run(part: Tree) -> Outcome:
            return self.postgres.run(select([part], reads_rows))

        whole = run(tree)
        if isinstance(whole, Answer):
            return whole.rows == found.rows
        calls = [part for part in tree.parts() if part.children]
        failing = next((part for part in calls if isinstance(run(part), Failure)), tree)
        if failing is tree:
            return False
        others = (tree.replaced(failing, other) for other in typed_constants(failing.kind))
        return all(self.is_unaffected(other, found, reads_rows) for other in others)

    def shrunk(self, tree: Tree, sql: str, problem: str) -> tuple[str, str]:
        for smaller in simpler(tree):
            smaller_sql, found, wanted = self.outcomes(smaller)
            if smaller_problem := self.problem(smaller, smaller_sql, found, wanted):
                return self.shrunk(smaller, smaller_sql, smaller_problem)
        return sql, problem


def simpler(tree: Tree) -> Iterator[Tree]:
    """Its parts alone, and then the whole with a constant in place of a call."""
    parts = [part for part in tree.parts() if part is not tree and part.kind not in ROLES]
    yield from sorted(parts, key=lambda part: len(str(part)))
    for part in reversed(parts):
        if part.children:
            yield tree.replaced(part, typed_constants(part.kind)[2])


def compare(weir_dsn: str, postgres_dsn: str, seed: int, count: int) -> Tally:
    with closing(Session(weir_dsn)) as weir, closing(Session(postgres_dsn)) as postgres:
        generator = Generator(seed, forms_by_type(postgres))
        groups = defaultdict(list)
        for number in range(count):
            tree = generator.expression()
            groups[ZONES[number % len(ZONES)], tree.reads_rows()].append(tree)
        comparison = Comparison(weir, postgres, Tally(seed))
        for (zone, reads_rows), trees in groups.items():
            weir.set_zone(zone)
            postgres.set_zone(zone)
            comparison.run_all(trees, reads_rows)
        return comparison.tally


def main() -> int:
    parser = command_line(f"{__doc__}\nLoad the tables first, with postgres_compare.py --load.")
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--count", type=int, default=COUNT)
    parser.add_argument("--refusals", action="store_true", help="list them, however few")
    arguments = parser.parse_args()
    tally = compare(arguments.weir, arguments.postgres, arguments.seed, arguments.count)
    print(tally.report(lists_refusals=arguments.refusals))
    return 0 if tally.has_passed() else 1


if __name__ == "__main__":
    sys.exit(main())
