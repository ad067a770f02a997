"""Floors that an evaluation must reach, for use in CI."""

import re
from typing import NamedTuple

from es_cfd_plugin.errors import CfdError
from es_cfd_plugin.evaluation.measures import NDCG, standard_measures
from es_cfd_plugin.evaluation.report import RelevanceReport

_FLOOR = re.compile(r"(?:(?P<measure>[^=]+)=)?(?P<value>[+-]?(?:\d+\.?\d*|\.\d+))")
_ROUNDING = 1e-9


class Floor(NamedTuple):
    measure: str
    value: float
    is_gain: bool

    @classmethod
    def parse(cls, text: str, depth: int) -> "Floor":
        """From [MEASURE=]VALUE. A value with a sign is a difference from the plain ranking."""
        names = {name.lower(): name for name in standard_measures(depth)}
        match = _FLOOR.fullmatch(text.strip())
        if not match or (measure := names.get((match["measure"] or NDCG).lower())) is None:
            raise CfdError(
                f"Can't read the floor {text!r}. Write 0.7 for {NDCG}, +0.02 for its gain over "
                f"off, or MRR=0.8 for one of {', '.join(names.values())}."
            )
        return cls(measure, float(match["value"]), match["value"][0] in "+-")

    def shortfall(self, report: RelevanceReport) -> str | None:
        """What is wrong, if the report's main mode is under this floor."""
        mode = report.main_mode
        value = report.scores[mode][self.measure].mean()
        if self.is_gain:
            value -= report.scores["off"][self.measure].mean()
        if value >= self.value - _ROUNDING:
            return None
        what = f"The gain in {self.measure}" if self.is_gain else self.measure
        return f"{what} with {mode} is {value:.4f}, under {self.value:g}."
