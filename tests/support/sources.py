"""What a spec's PATHs name in an episode, by h5py alone, in the form that `reference` takes."""

import copy
import fnmatch

import h5py
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from . import reference
from .jpeg import decoded


def read_path(episode, path):
    with h5py.File(episode.file) as file:
        group = file[episode.group or "/"]
        if "@" in path:
            holder, _, name = path.partition("@")
            return np.asarray(group[holder or "."].attrs[name])[None]
        names = []
        group.visit(names.append)
        (name,) = fnmatch.filter(names, path + episode.suffix) or [None]
        table, _, field = path.rpartition("/")
        rows = group[name][episode.rows] if name else group[table][episode.rows][field]
    is_jpeg = rows.dtype.kind in "SO" or (rows.dtype == np.uint8 and rows.ndim == 2)
    return decoded(rows) if is_jpeg else rows


def samples_of(episode, spec):
    spec, arrays, constants = copy.deepcopy(spec), {}, {}
    for name, output in list(spec["outputs"].items()):
        for source in reference.as_list(output["from"]):
            own = spec.setdefault("streams", {}).setdefault(source, {})
            rows = read_path(episode, own.get("path", source))
            if own.get("channels") == "bgr":
                rows = rows[..., ::-1]
            if "fields" in own:
                rows = structured_to_unstructured(rows[own["fields"]])
            if "constant" in own or "@" in source:
                constants[name] = rows[{"last": -1, "whole": ...}.get(own.get("constant"), 0)]
                del spec["outputs"][name]
            own["path"], arrays[source] = source, rows
            time = own.get("time", spec.get("time", {}))
            time = time if isinstance(time, dict) else {"path": time}
            for key in time.keys() & {"path", "nanos"}:
                arrays[time[key]] = read_path(episode, time[key])
    batch, _ = reference.episode(arrays, spec)
    count = len(batch["frame_index"])
    return batch | {name: np.stack([row] * count) for name, row in constants.items()}


def epoch(episodes, spec):
    batches = [samples_of(episode, spec) for episode in episodes]
    for index, batch in enumerate(batches):
        batch["episode_index"] = np.full(len(batch["frame_index"]), index)
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
