"""The host's cache."""

import os
import time

import pytest

from harness.errors import HarnessError
from harness.storage.cache import cache_entry, making
from tests.made_up import toy_models
from tests.support import zipped

DAY_S = 24 * 3600


def make(key, days_ago):
    with making(path := cache_entry("downloads", key) / "file") as draft:
        draft.write_bytes(bytes(900_000))
    os.utime(path.parent, (time.time() - days_ago * DAY_S,) * 2)


def test_past_its_bound_it_drops_what_was_used_longest_ago_and_nothing_else(cli, in_process, monkeypatch):
    users_file = cli.write("cache/mine/notes.txt", bytes(5_000_000))
    os.utime(users_file.parent, (0, 0))
    for key, days_ago in {"reused": 9, "oldest": 8, "older": 7}.items():
        make(key, days_ago)
    cache_entry("downloads", "reused")
    monkeypatch.setenv("TFLITE_HARNESS_CACHE_MB", "3")
    make("new", 0)
    assert {path.name for path in (cli.folder / "cache/downloads").iterdir()} == {"reused", "older", "new"}
    # What another run may still be reading stays, whatever the bound.
    monkeypatch.setenv("TFLITE_HARNESS_CACHE_MB", "0")
    make("newest", 0)
    assert {path.name for path in (cli.folder / "cache/downloads").iterdir()} == {"reused", "new", "newest"}
    assert users_file.exists()
    monkeypatch.setenv("TFLITE_HARNESS_CACHE_MB", "lots")
    with pytest.raises(HarnessError, match="whole number of megabytes"):
        make("last", 0)


def test_a_refused_bundle_leaves_nothing(cli):
    refused = cli.write(
        "refused.task", zipped({"a.tflite": toy_models.unary("NEG"), "b.tflite": "some text that is no model"})
    )
    assert "b.tflite is not a TFLite model" in cli.once(refused).error
    assert not [path for name in ("cache", "tmp") for path in (cli.folder / name).rglob("*")]
