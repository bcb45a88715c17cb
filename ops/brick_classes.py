"""Remakes catalog/brick-classes.txt from the Brick Consortium's `brickschema` package.

usage: pip download --no-deps brickschema
       python3 ops/brick_classes.py brickschema-*.whl > catalog/brick-classes.txt
"""

import re
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterator

# Newest first. An older release adds only the classes that the newer ones have dropped.
RELEASES = ("1.5", "1.4", "1.3", "1.2", "1.1")
# The last release to deprecate nothing. A replacement that it lacks is a new name for the class
# that it replaces. One that it has is a broader class.
BEFORE_RENAMES = "1.2"
# What a point or an entity can be. Substances and quantities are left out.
ROOTS = ("brick:Point", "brick:Equipment", "brick:Location", "brick:Collection")
# Brick's other replacements by RealEstateCore's classes are only hints, such as Fire_Zone by
# ServiceEntrance.
SAME_IN_REC = (("brick:Floor", "rec:Level"), ("brick:Location", "rec:Architecture"))

HEADER = """\
The classes of Brick {version} (https://brickschema.org), by the Brick Consortium, with the
RealEstateCore classes (https://www.realestatecore.io) that it includes, and the classes of
releases back to {oldest} that it has dropped. Made by ops/brick_classes.py; do not edit.

A line has a class's names, joined by "=" with the preferred one first, and then its parents.

{licence}"""

TOKEN = re.compile(
    r'"""(?:[^\\]|\\.)*?"""'  # a long text
    r'|"(?:[^"\\]|\\.)*"'  # a text
    r"|<[^>]*>"  # an IRI
    r"|#[^\n]*"  # a comment
    r"|[][(),;]"
    r'|[^][\s(),;"<]+',
    re.DOTALL,
)


def statements(turtle: str) -> Iterator[tuple[str, str, str]]:
    """Each subject, predicate and object outside brackets, in Turtle as rdflib lays it out."""
    terms: list[str] = []
    depth = 0
    for token in TOKEN.findall(turtle):
        if token in ("[", "("):
            depth += 1
        elif token in ("]", ")"):
            depth -= 1
        elif depth > 0 or token.startswith("#"):
            continue
        elif token in (",", ";", "."):
            if len(terms) >= 3:
                yield terms[0], terms[1], terms[2]
            terms = terms[: {",": 2, ";": 1, ".": 0}[token]]
        else:
            terms.append(token)


def word(term: str) -> str:
    """What Weir matches a class by: the letters and digits of its name, in lower case."""
    return re.sub(r"[\W_]", "", term.partition(":")[2]).lower()


def is_class(term: str) -> bool:
    # RealEstateCore's Space is any location. Under Brick's name, it would make a building a space.
    return term.startswith(("brick:", "rec:")) and term != "rec:Space"


class Release:
    """One Brick.ttl."""

    def __init__(self, turtle: str) -> None:
        self.version = ""
        self.objects: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for subject, predicate, value in statements(turtle):
            if predicate == "owl:versionInfo" and subject.endswith("/Brick>"):
                self.version = value.strip('"')
            self.objects[predicate].setdefault(subject, []).append(value)

    def pairs(self, predicate: str) -> Iterator[tuple[str, str]]:
        for subject, values in self.objects[predicate].items():
            for value in values:
                if is_class(subject) and is_class(value):
                    yield subject, value


class Table:
    """The classes, each by its `word`."""

    def __init__(self, releases: dict[str, Release]) -> None:
        self.newest = releases[RELEASES[0]]
        self.terms: dict[str, str] = {}
        self.parents: dict[str, set[str]] = {}
        self.aliases: dict[str, set[str]] = {}
        self.add("brick:Entity", [])
        # Where both have a name, Brick's class stands.
        for prefix in ("brick:", "rec:"):
            for release in releases.values():
                for term, parents in release.objects["rdfs:subClassOf"].items():
                    if term.startswith(prefix) and word(term) not in self.terms:
                        self.add(term, parents)
        for one, other in (*self.newest.pairs("owl:equivalentClass"), *SAME_IN_REC):
            self.join(one, other)
        earlier = releases[BEFORE_RENAMES].objects["rdfs:subClassOf"]
        for old, new in self.newest.pairs("brick:isReplacedBy"):
            if new.startswith("rec:") or word(old) not in self.terms:
                continue
            if new in earlier:
                self.parents[word(old)].add(word(new))
            else:
                self.join(old, new)

    def add(self, term: str, parents: list[str]) -> None:
        key = word(term)
        self.terms[key] = term
        self.parents[key] = {word(parent) for parent in parents if is_class(parent)}
        self.aliases[key] = {key}

    def join(self, one: str, other: str) -> None:
        if word(one) in self.terms and word(other) in self.terms:
            joined = self.aliases[word(one)] | self.aliases[word(other)]
            for key in joined:
                self.aliases[key] = joined

    def names(self, key: str) -> list[str]:
        """The preferred name comes first."""

        def rank(term: str) -> tuple[bool, bool, bool, str]:
            is_deprecated = term in self.newest.objects["owl:deprecated"]
            is_alias = term in self.newest.objects["brick:aliasOf"]
            return term.startswith("rec:"), is_deprecated, is_alias, term

        terms = sorted((self.terms[alias] for alias in self.aliases[key]), key=rank)
        return [term.partition(":")[2] for term in terms]

    def parents_of(self, key: str) -> set[str]:
        """Those of any of its names."""
        parents = {parent for alias in self.aliases[key] for parent in self.parents[alias]}
        return (parents & self.terms.keys()) - self.aliases[key]

    def above(self, key: str) -> set[str]:
        """The class and its ancestors, under all their names."""
        found: set[str] = set()
        pending = [key]
        while pending:
            key = pending.pop()
            if key not in found:
                found |= self.aliases[key]
                pending.extend(self.parents_of(key))
        return found

    def lines(self) -> list[str]:
        roots = {word(root) for root in ROOTS}
        kept: set[str] = set()
        for key in self.terms:
            above = self.above(key)
            if above & roots:
                kept |= above
        lines = set()
        for key in kept:
            parents = {self.names(parent)[0] for parent in self.parents_of(key)}
            lines.add(" ".join(["=".join(self.names(key)), *sorted(parents)]))
        return sorted(lines)


def main() -> None:
    if len(sys.argv) != 2 or not zipfile.is_zipfile(sys.argv[1]):
        sys.exit(__doc__)
    releases = {}
    with zipfile.ZipFile(sys.argv[1]) as wheel:
        for name in RELEASES:
            turtle = wheel.read(f"brickschema/ontologies/{name}/Brick.ttl")
            releases[name] = Release(turtle.decode())
        [path] = [name for name in wheel.namelist() if name.endswith("/LICENSE")]
        licence = wheel.read(path).decode()
    table = Table(releases)
    header = HEADER.format(version=table.newest.version, oldest=RELEASES[-1], licence=licence)
    for line in header.splitlines():
        print(f"# {line}".rstrip())
    for line in table.lines():
        print(line)


if __name__ == "__main__":
    main()
