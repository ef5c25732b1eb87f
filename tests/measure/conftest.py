import pytest

from tests.scripted import Script, ScriptedTarget


@pytest.fixture
def script(in_process, monkeypatch):
    script = Script()
    monkeypatch.setattr(
        "harness.plan.devices.open_targets", lambda _, progress, *__: [ScriptedTarget(progress, script)]
    )
    return script
