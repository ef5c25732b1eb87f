"""tflite-harness devices"""

import click

from harness.cli.printing import print_blocks


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def devices(as_json: bool) -> None:
    """List the adb devices, and say what to do about those that cannot be used."""
    import json
    from dataclasses import asdict

    from harness.progress import Progress
    from harness.report.blocks import Lines
    from harness.report.devices import device_heading
    from harness.targets.discovery import ALL, NO_DEVICE, survey

    sightings = survey([ALL], Progress(), with_condition=True)
    if not sightings:
        click.echo(NO_DEVICE, err=True)
    if as_json:
        entries = [
            {
                "serial": sighting.serial,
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
            print_blocks([Lines([f"{sighting.serial} is {sighting.why_unused}"])])
