"""A labelled set on a device."""

from tests.made_up.classifiers import picker, write_samples


def test_batches_give_the_same_answers_and_leave_nothing_on_the_device(cli, phone, on_phone):
    """There are more samples than one batch takes."""
    cli.write("labels.txt", "\n".join(map(str, write_samples(cli, count=2400))))
    models = cli.write("old.tflite", picker()), cli.write("int8.tflite", picker(scale=1 / 255))
    result = cli.once(
        *models,
        *on_phone,
        "--delegate",
        "xnnpack",
        "--input",
        "set",
        "--labels",
        "labels.txt",
        "--no-check",
        "--min-agreement",
        "99%",
    )
    assert [(cell["accuracy"]["samples"], cell["accuracy"]["top1"]) for cell in result.cells] == [(2400, 0.9)] * 2
    assert [gate["result"] for gate in result.json["gates"]] == ["pass"]
    assert result.json["comparisons"][0]["agreement"]["left_out"] == 0
    names = {path.name for path in (phone.folder / "data").rglob("*.bin")}
    assert names == {"inputs.bin"}
