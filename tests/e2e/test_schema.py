"""docs/spec.schema.json against the daemon's own reader.

The golden specs and one more use every key. Each of their values is spoiled in turn, and the
reader's refusal says what it takes there: its keys, words or range. The schema must take the same.
"""

import copy
import json
import os
import re

import pytest
import yaml

from support import ROOT, families
from support.c_client import Fault, Status
from support.commands import init

GOLDEN = ["clocks.yaml", "images.yaml", "mixture.json", "holdout.yaml"]
LATER_KEYS = """
data:
  - {path: absent.h5, layout: {offsets: a}}
  - {path: absent.h5, layout: {last_rows: a}}
  - {path: absent.h5, layout: {restarts: a}}
accept: [doubtful_layout]
streams:
  x: {latched: true, image: depth, accept: short_stream}
  y: {image: {shape: [4, 4, 3]}}
anchors: {complete: true}
outputs: {x: {from: x}, y: {from: y}}
"""
SMALLEST = {"data": "absent.h5", "outputs": {"x": {"from": "x"}}}
JUNK, ABSENT = "junk", object()


@pytest.fixture(scope="module")
def validator():
    if not os.environ.get("CI"):
        pytest.importorskip("jsonschema")
    from jsonschema import Draft7Validator

    schema = json.loads((ROOT / "docs/spec.schema.json").read_text())
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


@pytest.fixture
def refusal(connect_cpu, tmp_path):
    """The reader's message. It is empty where the spec passes, and only its files are missing."""

    def read(spec):
        with pytest.raises(Fault) as fault:
            connect_cpu(spec, base_dir=tmp_path)
        return str(fault.value) if fault.value.status == Status.SPEC else ""

    return read


def walk(value, path=()):
    yield path, value
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from walk(value[key], (*path, key))


def changed(spec, path, value):
    holder = spec = copy.deepcopy(spec)
    for key in path[:-1]:
        holder = holder[key]
    if value is ABSENT:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return spec


def rules_at(validator, spec, path):
    """The parts of the schema that may describe the value at `path`."""

    def choices(rule):
        if "$ref" in rule:
            return choices(validator.schema["definitions"][rule["$ref"].split("/")[-1]])
        parts = rule.get("anyOf", rule.get("allOf"))
        return [each for part in parts for each in choices(part)] if parts else [rule]

    rules, value = [validator.schema], spec
    for key in path:
        if isinstance(key, int):
            inner = [rule.get("items") for rule in rules]
        else:
            inner = [
                rule.get("properties", {}).get(key, rule.get("additionalProperties"))
                for rule in rules
                if key == "op" or fits(rule, value)
            ]
        rules, value = [each for rule in inner if rule for each in choices(rule)], value[key]
    return rules


def fits(rule, mapping):
    """Of several kinds of mapping, whether it is this one."""
    keys = rule.get("properties", mapping)
    op = keys.get("op", {}).get("const")
    return op == mapping.get("op") and mapping.keys() <= keys.keys()


def listed(text):
    return set(re.split(r", | or | and ", text))


def check_keys(refusal, validator, spec, path, mapping):
    (rule,) = (
        r
        for r in rules_at(validator, spec, path)
        if "additionalProperties" in r and fits(r, mapping)
    )
    if "properties" not in rule:
        return
    message = refusal(changed(spec, (*path, JUNK), 1))
    assert listed(message.split("It takes ")[1]) == rule["properties"].keys(), path
    assert rule["additionalProperties"] is False
    for key in mapping:
        message = refusal(changed(spec, (*path, key), ABSENT))
        assert (f"needs '{key}'" in message) == (key in rule.get("required", [])), (path, key)


def check_value(refusal, validator, spec, path):
    rules, message = rules_at(validator, spec, path), refusal(changed(spec, path, JUNK))
    words = {word for rule in rules for word in rule.get("enum", [])}
    words |= {rule["const"] for rule in rules if path[-1] == "op"}
    types = [rule.get("type") for rule in rules]
    if bounds := re.search(r"a (whole )?number from (\S+) to (\S+), not", message):
        (rule,) = (r for r in rules if r.get("type") == ("integer" if bounds[1] else "number"))
        ends = [
            rule.get(key, rule.get(f"exclusive{key.title()}")) for key in ("minimum", "maximum")
        ]
        # The reader takes any mean and std at first, in order to advise on levels up to 255.
        assert ends == list(map(json.loads, bounds.groups()[1:])) or {"mean", "std"} & set(path), (
            path
        )
    elif "true or false" in message:
        assert types == ["boolean", "array"][: 1 + (path[-1] == "complete")], path
    elif "must be an index" in message:
        assert any("pattern" in rule for rule in rules), path
    elif message:
        taken = re.search(r"must be (.*?)(, or a mapping| or {mean|, not 'junk')", message)[1]
        taken = listed(taken.replace(" for numbers, and one of", ","))
        # In a list, the message names the images' words too.
        assert words == taken or (isinstance(path[-1], int) and words < taken), path
    else:
        assert "string" in types, path


def test_it_has_the_readers_keys_words_and_ranges(validator, refusal):
    reached, done = set(), set()
    golden = [(ROOT / "tests/golden/spec/v1" / name).read_text() for name in GOLDEN]
    for spec in map(yaml.safe_load, [*golden, LATER_KEYS]):
        assert validator.is_valid(spec) and not refusal(spec)
        for path, value in walk(spec):
            rules = rules_at(validator, spec, path)
            probe = (*map(id, rules), *(value if isinstance(value, dict) else [type(value)]))
            if isinstance(value, dict):
                reached |= {(id(r), key) for r in rules if fits(r, value) for key in value}
            if probe in done or isinstance(value, list) or path == ("version",):
                continue
            done.add(probe)
            if isinstance(value, dict):
                check_keys(refusal, validator, spec, path, value)
            else:
                check_value(refusal, validator, spec, path)
    unreached = [
        (*path, key)
        for path, rule in walk(validator.schema)
        if isinstance(rule, dict)
        for key in rule.get("properties", {})
        if (id(rule), key) not in reached
    ]
    assert unreached == [], "add a spec that uses these keys"


def test_the_manuals_specs_pass(validator):
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    texts = [
        t for p in pages for t in re.findall(r"^```yaml\n(.*?)^```", p.read_text(), re.M | re.S)
    ]
    specs = [
        spec for spec in map(yaml.safe_load, texts) if spec and spec.keys() & {*SMALLEST, "streams"}
    ]
    assert len(specs) > 20
    for spec in specs:
        validator.validate(SMALLEST | spec)


@pytest.mark.parametrize("preset", [None, "robomimic", "diffusion_policy", "act", "umi"])
def test_what_init_prints_passes(validator, preset, tmp_path):
    families.make("robomimic", tmp_path)
    validator.validate(yaml.safe_load(init(tmp_path, *(["--preset", preset] if preset else []))))


BAD = """
version: 2
data: []
data: [[a]]
data: {path: a, hz: 5, time: t}
data: {path: a, select: [-1]}
{hz: 5, time: t}
layout: {}
layout: {ends: a, ids: b}
holdout: {fraction: 1, part: val}
anchors: {stream: x, hz: 5}
streams: [x]
streams: {x: {hz: 5, time: t}}
streams: {x: {columns: "1-3"}}
streams: {x: {columns: "0:4:2"}}
streams: {x: {kinds: {quat_xyzw: "3:7"}}}
outputs: {}
outputs: {x: y}
outputs: {timestamp: {from: x}}
outputs: {x: {from: []}}
outputs: {x: {from: x, steps: 16}}
outputs: {x: {from: x, steps: [0.5]}}
outputs: {x: {from: x, steps: {count: 2, stride: 0}}}
outputs: {x: {from: x, crop: {size: 84}}}
outputs: {x: {from: x, resize: {size: [84, 84, 3]}}}
outputs: {x: {from: x, jitter: {hue: [0.1]}}}
outputs: {x: {from: x, normalize: [unit]}}
outputs: {x: {from: x, normalize: {mean: 128, std: 64}}}
outputs: {x: {from: x, ops: [softmax]}}
outputs: {x: {from: x, ops: [{op: softmax, heads: 2}]}}
"""


def test_both_refuse_bad_specs(validator, refusal):
    assert validator.is_valid(SMALLEST) and not refusal(SMALLEST)
    for line in BAD.strip().splitlines():
        spec = SMALLEST | yaml.safe_load(line)
        assert refusal(spec) and not validator.is_valid(spec), line
