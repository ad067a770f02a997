"""Rebuild the bundled model, or one of the others in the model card, with `es-cfd train`.

    python -m training.rebuild bundled --data DATA --work WORK

Finished teachers in WORK are kept, and an interrupted run goes on where it stopped.
"""

import json
from collections.abc import Iterable
from pathlib import Path

from es_cfd_ingest.folder import MANIFEST
from es_cfd_plugin.cli import main
from training.datasets import AMCD, Row, Sources, fragments, written, written_test

LANGUAGES = ("en", "de", "ja")


def free_rows(sources: Sources, split: str) -> list[Row]:
    """Text with no non-commercial terms."""
    rows = [row for language in LANGUAGES for row in written(language, split)]
    return [
        *rows,
        *sources.clothing_modal(split),
        *sources.clothing_whole(split),
        *sources.german_plain(split),
    ]


def all_rows(sources: Sources, split: str) -> list[Row]:
    return [
        *free_rows(sources, split),
        *(row for name in ("EN", "EN-ext", "JP") for row in sources.amcd(name, split)),
        *sources.amcd_german_relabelled(split),
        *sources.japanese_plain(split),
        *(sources.semeval_sample() if split == "train" else ()),
    ]


def held_out_rows(sources: Sources) -> list[Row]:
    return [
        *(row for name in AMCD for split in ("valid", "test") for row in sources.amcd(name, split)),
        *sources.semeval("test"),
        *(Row(sentence, "en") for sentence, _ in sources.semeval_spans("test")),
        *sources.clothing_whole("test"),
        *sources.german_plain("test"),
        *sources.japanese_plain("test"),
        *(
            row
            for name in ("contrast", "ordinary")
            for code in LANGUAGES
            for row in written_test(name, code)
        ),
    ]


class Builder:
    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work
        self.sources = Sources(data)
        work.mkdir(parents=True, exist_ok=True)

    def file(self, name: str, rows: Iterable[Row]) -> Path:
        path = self.work / f"{name}.jsonl"
        path.write_text("".join(json.dumps(row._asdict()) + "\n" for row in rows), "utf-8")
        return path

    def train(self, name: str, train: list[Row], valid: list[Row], *options: object) -> Path:
        arguments = [
            *("train", self.file(f"{name}-train", train), "--out", self.work / name),
            *("--valid", self.file(f"{name}-valid", valid)),
            *("--exclude", self.file(f"{name}-excluded", held_out_rows(self.sources))),
            *options,
        ]
        main([str(argument) for argument in arguments], standalone_mode=False)
        return self.work / name

    def teacher(self, base: str, languages: tuple[str, ...]) -> Path:
        name = "teacher-" + "-".join(languages)
        if not (self.work / name / MANIFEST).exists():
            train, valid = (
                [row for row in all_rows(self.sources, split) if row.language in languages]
                for split in ("train", "valid")
            )
            self.train(name, train, valid, "--base", base, "--no-screen")
        return self.work / name

    def bundled(self) -> None:
        sources = self.sources
        english = self.teacher("FacebookAI/roberta-base", ("en",))
        others = self.teacher("FacebookAI/xlm-roberta-base", ("de", "ja"))
        train = all_rows(sources, "train")
        unlabelled = [
            *sources.clothing_unlabelled(),
            *sources.treebanks_unlabelled(),
            *fragments(train),
        ]
        self.train(
            "bundled",
            train,
            all_rows(sources, "valid"),
            *("--teacher", english, "--teacher", others, "--layers", 6, "--epochs", 4),
            *("--unlabelled", self.file("bundled-unlabelled", unlabelled)),
            *(f"--clues={code}={sources.clues(code)}" for code in LANGUAGES),
        )
