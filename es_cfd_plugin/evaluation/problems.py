"""What was odd about an evaluation's input, counted so that none of it passes unnoticed."""

import logging
from dataclasses import dataclass, field

logger = logging.getLogger(__name__)

_EXAMPLES = 10


@dataclass
class Problem:
    what: str
    count: int = 0
    examples: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        more = ", ..." if self.count > len(self.examples) else ""
        return f"{self.what}: {self.count} ({', '.join(self.examples)}{more})."


class Problems(dict[str, Problem]):
    def add(self, what: str, example: str) -> None:
        problem = self.setdefault(what, Problem(what))
        problem.count += 1
        if len(problem.examples) < _EXAMPLES:
            problem.examples.append(example[:120])

    def log(self) -> list[Problem]:
        for problem in self.values():
            logger.warning("%s", problem)
        return list(self.values())
