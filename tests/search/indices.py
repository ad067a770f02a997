"""Small indices whose tags are given: counterfactual text stands in [brackets]."""

import re

import orjson

from es_cfd_plugin import mapping
from es_cfd_plugin.cluster import url_path
from es_cfd_plugin.documents import field_texts, with_tags
from es_cfd_plugin.searching import search

WEIGHT = 0.25
ENGLISH = {"type": "text", "analyzer": "english"}


def unmarked(value):
    if isinstance(value, dict):
        return {key: unmarked(part) for key, part in value.items()}
    if isinstance(value, list):
        return [unmarked(part) for part in value]
    return re.sub(r"[\[\]]", "", value) if isinstance(value, str) else value


def tag_of(marked, language="en"):
    sentences = []
    for item, text in enumerate([marked] if isinstance(marked, str) else marked):
        found = enumerate(re.finditer(r"\[.*?\]", text))
        scopes = [[match.start() - 2 * n, match.end() - 2 * n - 2] for n, match in found]
        sentence = {"start": 0, "end": len(unmarked(text)), "scopes": scopes, "clues": []}
        sentence |= {"counterfactual": bool(scopes), "probability": float(bool(scopes))}
        sentences.append(sentence if isinstance(marked, str) else sentence | {"item": item})
    flagged = any(sentence["scopes"] for sentence in sentences)
    return {"language": language, "counterfactual": flagged, "sentences": sentences}


def tagged(record, fields=("text",), language="en"):
    texts = {name: field_texts(record, name) for name in fields}
    tags = {name: tag_of(text, language) for name, text in texts.items() if text}
    return with_tags(unmarked(record), tags)


def create(cluster, index, properties, settings=None):
    settings = {"number_of_shards": 1, "number_of_replicas": 0, **(settings or {})}
    body = {"settings": settings, "mappings": {"properties": properties}}
    cluster.unchecked("PUT", url_path(index), body)


def write(cluster, index, documents):
    lines = [line for id_, each in documents.items() for line in ({"index": {"_id": id_}}, each)]
    body = b"".join(orjson.dumps(line) + b"\n" for line in lines)
    reply = cluster.unchecked("POST", url_path(index, "_bulk"), body, {"refresh": True})
    assert not reply["errors"], reply


def load(cluster, index, records, fields=("text",), properties=None, settings=None, language="en"):
    """Set an index up and fill it. `records` are by id, and a string stands for {"text": it}."""
    if properties is not None:
        create(cluster, index, properties, settings)
    setup = mapping.set_up(cluster, index, fields, {}, language)
    records = {id_: {"text": r} if isinstance(r, str) else r for id_, r in records.items()}
    documents = {id_: setup.document(tagged(r, fields, language)) for id_, r in records.items()}
    write(cluster, index, documents)


def scores_of(reply):
    assert not reply["_shards"]["failed"], reply["_shards"]
    return {hit["_id"]: hit["_score"] for hit in reply["hits"]["hits"]}


def scores(cluster, index, query, mode="downweight"):
    body = {"query": query, "size": 200, "_source": False}
    return scores_of(search(body, index, cluster=cluster, mode=mode, weight=WEIGHT))


def kept(cluster, index, query):
    """By hit, the part of its plain score that it keeps. The matches must be the same."""
    plain, ours = scores(cluster, index, query, "off"), scores(cluster, index, query)
    assert ours.keys() == plain.keys()
    return {id_: round(ours[id_] / plain[id_], 4) for id_ in plain}
