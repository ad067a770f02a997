"""Checks requests against the OpenAPI documents of Elasticsearch 8 and 9 (Serverless)."""

import gzip
import json
import re
from functools import cache
from urllib.parse import unquote

import jsonschema_rs
import orjson


class ApiSchema:
    def __init__(self, path):
        self.name = path.name
        document = orjson.loads(gzip.decompress(path.read_bytes()).replace(b'"oneOf"', b'"anyOf"'))
        self._components = document["components"]
        self._schemas = self._components["schemas"]
        # Routes with fewer placeholders come first, so that /_bulk is not taken for /{index}.
        routes = sorted(document["paths"].items(), key=lambda route: route[0].count("{"))
        self._routes = [(re.sub(r"\{\w+\}", "[^/]+", route), verbs) for route, verbs in routes]
        self._loosen_function_score()
        self._allow_cjk_bigram()
        self._close_query_objects()
        self._validator = cache(self._build_validator)

    def problems(self, method, path, body, params):
        """What is wrong with a request, or None if this API lacks its route."""
        verbs = next((v for route, v in self._routes if re.fullmatch(route, path)), {})
        operation = verbs.get(method.lower())
        if operation is None:
            return None
        known = {self._resolve(p)["name"] for p in operation.get("parameters", [])}
        found = [f"unknown parameter {name}" for name in set(params) - known - {"filter_path"}]
        if body is not None and "requestBody" in operation:
            content = self._resolve(operation["requestBody"])["content"]
            schema = orjson.dumps(next(iter(content.values()))["schema"])
            validator = self._validator(schema)
            # Explaining a failure takes far longer than finding one.
            if not validator.is_valid(body):
                error = next(validator.iter_errors(body))
                found.append(f"{error.instance_path}: {error.message[:300]}")
        return found

    def _build_validator(self, schema):
        whole = orjson.loads(schema) | {"components": {"schemas": self._schemas}}
        return jsonschema_rs.Draft7Validator(whole)

    def _resolve(self, node):
        while "$ref" in node:
            _, _, section, name = node["$ref"].split("/")
            node = self._components[section][unquote(name)]
        return node

    def _parts(self, schema):
        """A schema and all that it inherits from."""
        schema = self._resolve(schema)
        return [schema, *(part for base in schema.get("allOf", []) for part in self._parts(base))]

    def _loosen_function_score(self):
        """A function may be just a filter and a weight, which the property counts forbid."""
        for name, schema in self._schemas.items():
            if name.endswith("FunctionScoreContainer"):
                for part in self._parts(schema):
                    part.pop("minProperties", None)
                    part.pop("maxProperties", None)

    def _allow_cjk_bigram(self):
        """Elasticsearch 8 has this filter, and its schema forgot it."""
        if filters := self._schemas.get("_types.analysis:TokenFilterDefinition"):
            filters["anyOf"].append({"properties": {"type": {"enum": ["cjk_bigram"]}}})

    def _close_query_objects(self):
        """Make a misspelt key in a query an error."""
        inherited = {id(p) for schema in self._schemas.values() for p in self._parts(schema)[1:]}
        for name, schema in self._schemas.items():
            parts = self._parts(schema)
            keys = [key for part in parts for key in part.get("properties", {})]
            is_open = any("anyOf" in part or "additionalProperties" in part for part in parts)
            # Its one key is the field's name, which the schema leaves unsaid.
            is_open |= name.endswith((":TermsQuery", ".TermsQuery"))
            if "query_dsl" in name and keys and not is_open and id(schema) not in inherited:
                schema["propertyNames"] = {"enum": keys}


@cache
def load(folder):
    return [ApiSchema(path) for path in sorted(folder.glob("*.json.gz"))]


def check(folder, method, path, body, params):
    if isinstance(body, bytes):
        # A document may hold what the validator can't: half a surrogate pair, or a huge number.
        lines = re.sub(rb"\\ud[89a-f]..", b"?", body).split(b"\n")
        body = [json.loads(line, parse_float=str) for line in lines if line]
    results = {api.name: api.problems(method, path, body, params) for api in load(folder)}
    assert any(found is not None for found in results.values()), f"no API has {method} {path}"
    assert not any(results.values()), f"{method} {path} is invalid: {results}"
