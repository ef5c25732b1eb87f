import os
import time

from harness.storage import file_facts
from harness.storage.file_facts import hash_once, remembered
from harness.storage.files import hash_file


def test_a_fact_is_kept_only_of_a_settled_file_and_only_until_that_changes(in_process, tmp_path, monkeypatch):
    (path := tmp_path / "libruntime.so").write_bytes(b"old")
    monkeypatch.setattr(file_facts, "_SETTLED_NS", 10**18)
    assert [remembered(path, "fact", lambda value=value: value) for value in (1, 2)] == [1, 2]
    monkeypatch.setattr(file_facts, "_SETTLED_NS", 50_000_000)
    time.sleep(0.1)
    assert [remembered(path, "fact", lambda value=value: value) for value in (3, 4)] == [3, 3]
    assert hash_once(path) == hash_once(path) == hash_file(path)

    # As cp --preserve does: the same size, and the same time of modification.
    before = path.stat()
    path.write_bytes(b"new")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert hash_once(path) == hash_file(path)
