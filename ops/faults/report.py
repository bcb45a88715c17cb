"""Prints each run's result, and what all of them checked and covered."""

import statistics
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from .run import Findings, Setup
from .shim import Sabotage


@dataclass(frozen=True)
class Plan:
    seed: int
    scenario: str
    sabotage: Sabotage = Sabotage.HONEST

    @property
    def sabotage_name(self) -> str:
        return self.sabotage.name.lower().replace("_", "-")


@dataclass(frozen=True)
class Result:
    plan: Plan
    seconds: float
    findings: Findings
    folder: Path
    failure: str | None
    wrong_answer: bool

    @property
    def passed(self) -> bool:
        """A sabotaged run passes if the model catches it."""
        return self.wrong_answer if self.plan.sabotage else self.failure is None


def print_result(result: Result, setup: Setup) -> None:
    plan = result.plan
    verdict = "ok" if result.passed else "FAILED"
    if plan.sabotage:
        verdict = f"sabotage {plan.sabotage_name} {'caught' if result.passed else 'NOT CAUGHT'}"
    lines = [f"seed {plan.seed:<4} {plan.scenario:<25} {result.seconds:5.1f} s  {verdict}"]
    if result.failure:
        lines.append(f"    {result.failure}")
    if not result.passed:
        flags = (
            f"--seed {plan.seed} --runs 1 --scenario {plan.scenario} --lease {setup.lease_seconds}"
        )
        flags += " --short" * setup.short + f" --sabotage {plan.sabotage_name}" * bool(
            plan.sabotage
        )
        lines.append(f"    repeat: WEIR_BINARY={setup.binary} ops/chaos {flags}")
        lines.append(f"    logs and data: {result.folder}")
    print("\n".join(lines), flush=True)


def print_summary(results: list[Result], seconds: float) -> None:
    honest = [result for result in results if not result.plan.sabotage]
    total = Findings()
    for findings in (result.findings for result in honest):
        total.counts += findings.counts
        for name, values in findings.measures.items():
            total.measures[name] += values
        for name in findings.met:
            total.met[name] |= findings.met[name]
            total.struck[name] |= findings.struck[name]

    if honest:
        print(f"\n{'scenario':<26}{'runs':>5}{'failed':>8}")
        failed = Counter(result.plan.scenario for result in honest if not result.passed)
        for name, runs in sorted(Counter(result.plan.scenario for result in honest).items()):
            print(f"{name:<26}{runs:>5}{failed[name]:>8}")
        print()
    for name in sorted(total.counts, key=lambda name: (name.startswith("fault"), name)):
        print(f"{total.counts[name]:>8}  {name}")
    print_steps(total)
    for name, values in sorted(total.measures.items()):
        middle, most = statistics.median(values), max(values)
        print(f"{name}: median {middle:.2f}, maximum {most:.2f}, of {len(values)}")
    passed = sum(result.passed for result in results)
    print(f"{passed} of {len(results)} runs passed in {seconds:.0f} s")


def print_steps(total: Findings) -> None:
    """Background work shifts the steps' numbers, so their kinds are counted as well."""
    if total.met:
        print(f"\n{'steps struck':<30}{'by number':>10}{'by kind':>10}  kinds not struck")
    for name, met in sorted(total.met.items()):
        numbers, kinds = {number for number, _ in met}, {kind for _, kind in met}
        numbers_hit = {number for number, _ in total.struck[name]}
        kinds_hit = {kind for _, kind in total.struck[name]}
        counts = f"{len(numbers_hit)}/{len(numbers)}", f"{len(kinds_hit)}/{len(kinds)}"
        missed = ", ".join(sorted(kinds - kinds_hit))
        print(f"{name:<30}{counts[0]:>10}{counts[1]:>10}  {missed}".rstrip())
    print()
