"""All of a `locate`, for a terminal, as JSON and as a page."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from harness.report.blocks import Block, Heading, Lines
from harness.report.commands.located.delegates import delegate_of, delegate_passages
from harness.report.commands.located.versions import layer_blocks, layer_table, version_passages
from harness.results.records.located import Located, Search
from harness.results.records.run import FORMAT

JSON_FILE, PAGE_FILE = "locate.json", "report.html"
_LAYERS_ON_A_TERMINAL = 5
_LAYERS_ON_THE_PAGE = 10


def title_of(search: Search) -> str:
    model = search.model + (f", signature {search.signature}," if search.signature else "")
    subject = f"{model} against {search.old_model}" if search.old_model else f"{model} with {delegate_of(search)}"
    return f"{subject} on {search.device.model or search.device.name}, {search.configuration.runtime}"


def passages(located: Located, search: Search) -> list[Lines]:
    describe = version_passages if search.old_model else delegate_passages
    return [Lines(lines) for lines in describe(search, located.findings_of(search))]


def located_blocks(located: Located) -> Iterator[Block]:
    for search in located.searches:
        if len(located.searches) > 1:
            yield Heading(title_of(search))
        yield from passages(located, search)
        yield from layer_blocks(search, _LAYERS_ON_A_TERMINAL)
    plot = (
        f" {PAGE_FILE} there has every layer, and plots the error along the graph."
        if any(search.layers for search in located.searches)
        else ""
    )
    yield Lines(
        [
            f"{'Interrupted. What was found is stored' if located.interrupted else 'Stored'} in "
            f"{located.directory}.{plot}"
        ]
    )


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def render_located_json(located: Located) -> str:
    return json.dumps({"format": FORMAT, **_plain(asdict(located))}, indent=1) + "\n"


def render_located_page(located: Located) -> str:
    # The templates' library is slow to import.
    from harness.report.formats.page.render import template
    from harness.report.html.layer_errors import layer_error_chart

    sections = [
        (
            title_of(search),
            search.result,
            [line for passage in passages(located, search) for line in passage.lines],
            layer_error_chart(search, located.findings_of(search)),
            layer_blocks(search, _LAYERS_ON_THE_PAGE),
            layer_table(search, slice(_LAYERS_ON_THE_PAGE, None)),
        )
        for search in located.searches
    ]
    return template("located.html").render(
        title=f"Where {located.searches[0].model} goes wrong"
        if located.findings
        else f"The layers of {located.searches[0].model}",
        sections=sections,
        interrupted=located.interrupted,
        version=located.harness_version,
    )
