"""Busy clusters, lost replies and kills: nothing is lost, doubled or tagged again."""

import subprocess
import sys

import pytest

from es_cfd_plugin import CfdError
from tests.index.samples import json_lines, save
from tests.mock_cluster import HANG_UP, MockCluster

RECORDS = [{"id": str(n), "text": "Warm."} for n in range(3)]
BUSY = {"type": "es_rejected_execution_exception", "reason": "the queue is full"}


def in_turn(*answers):
    """Gives the first bulk requests these answers; each may be a function of the request."""
    remaining = list(answers)

    def answer(request):
        if request.bulk_ids and remaining:
            return due(request) if callable(due := remaining.pop(0)) else due

    return answer


def items(*statuses):
    errors = {429: BUSY, 400: {"type": "mapper_parsing_exception", "reason": "no such colour"}}
    results = [{"status": s} | ({"error": errors[s]} if s in errors else {}) for s in statuses]
    return 200, {"errors": True, "items": [{"index": result} for result in results]}


def test_only_the_busy_item_is_sent_again(es_cfd, cluster, index_name, pauses):
    path = save(json_lines(RECORDS), "a.jsonl")
    with MockCluster(cluster, in_turn(items(201, 429, 400))) as mock:
        result = es_cfd("index", path, "--index", index_name, "--id-field", "id", "--url", mock.url)
    assert (mock.bulks, len(pauses), result.exit_code) == ([["0", "1", "2"], ["1"]], 1, 1)
    assert "line 3 (id 2): no such colour" in result.stderr
    assert result.stderr.endswith("3 read, 3 tagged, 2 indexed, 0 unchanged, 1 rejected\n")


def test_busy_and_lost_replies_drop_and_double_nothing(cluster, load, stored, pauses):
    def written_but_unanswered(request):
        mock.forward(request)
        return HANG_UP

    busy = (429, {"error": BUSY})
    faults = in_turn(busy, busy, busy, written_but_unanswered, (502, "<html>"), (413, "<html>"))
    with MockCluster(cluster, faults) as mock:
        report = load([{"text": "Warm."}] * 3, cluster=mock.url)
    assert (report.indexed, len(stored())) == (3, 3)
    assert [len(ids) for ids in mock.bulks] == [3] * 6 + [1, 2]
    assert pauses[0] < pauses[1] < pauses[2]


@pytest.mark.parametrize("reply", [(429, {"error": BUSY}), items(429, 429, 429)])
def test_a_cluster_that_stays_busy_ends_the_load(cluster, load, pauses, reply):
    busy = MockCluster(cluster, lambda request: reply if request.bulk_ids else None)
    with busy as mock, pytest.raises(CfdError, match="the queue is full"):
        load(RECORDS, cluster=mock.url)
    assert sum(pauses) >= 120


def test_a_key_that_may_not_read_can_still_load(cluster, load, stored):
    def refuse_reads(request):
        if request.path.endswith(("/_search", "/_refresh")):
            return 403, {"error": {"type": "security_exception", "reason": "unauthorized"}}

    with MockCluster(cluster, refuse_reads) as mock:
        assert [load(RECORDS, cluster=mock.url).indexed for _ in range(2)] == [3, 3]
    assert len(stored()) == 3


@pytest.mark.parametrize("id_field", [None, "id"])
def test_a_killed_load_is_finished_by_the_same_load(cluster, index_name, load, stored, id_field):
    total = 1500
    # Without an id field, every record has a twin in the other half of the file.
    numbers = [n if id_field else n % (total // 2) for n in range(total)]
    path = save(json_lines({"id": n, "text": "Warm."} for n in numbers), "a.jsonl")

    def kill_after_first_batch(request):
        if len(request.bulk_ids) == 1000:
            mock.forward(request)
            process.kill()
        return HANG_UP if request.bulk_ids else None

    with MockCluster(cluster, kill_after_first_batch) as mock:
        command = ["index", path, "--index", index_name, "--url", mock.url]
        command += ["--id-field", id_field] if id_field else []
        process = subprocess.Popen([sys.executable, "-m", "es_cfd_plugin.cli", *command])
        assert process.wait(120) == -9
    report = load(path, id_field=id_field)
    assert (report.unchanged, report.tagged, report.indexed) == (1000, 500, 500)
    assert sorted(document["id"] for document in stored().values()) == sorted(numbers)
