"""tflite-harness devices"""

import click

from harness.cli.flags import device_flag
from harness.cli.printing import print_blocks


@click.command()
@device_flag
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def devices(device: tuple[str, ...], as_json: bool) -> None:
    """List the devices, and say what to do about those that cannot be used."""
    import json
    from contextlib import ExitStack
    from dataclasses import asdict

    from harness.progress import Progress
    from harness.report.blocks import Lines
    from harness.report.commands.devices import device_heading
    from harness.targets.discovery import NO_DEVICE, survey

    with ExitStack() as stack:
        sightings = survey(device, Progress(), stack, with_condition=True)
    if not sightings:
        click.echo(NO_DEVICE, err=True)
    if as_json:
        entries = [
            {
                "serial": sighting.name,
                "problem": sighting.problem,
                "same_as": sighting.same_as,
                **(asdict(sighting.target.facts) if sighting.target else {}),
                "condition": asdict(sighting.condition) if sighting.condition else None,
            }
            for sighting in sightings
        ]
        click.echo(json.dumps({"devices": entries}, indent=1))
        return
    for sighting in sightings:
        if sighting.target:
            print_blocks([device_heading(sighting.target.facts, sighting.condition)])
        else:
            print_blocks([Lines([f"{sighting.name} is {sighting.why_unused}"])])
