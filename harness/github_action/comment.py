"""Keep one comment on a pull request up to date, through GitHub's REST API."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import requests

_LIMIT_S = 30


def _comments(session: requests.Session, url: str | None) -> Iterator[dict[str, Any]]:
    while url:
        response = session.get(url, timeout=_LIMIT_S)
        response.raise_for_status()
        yield from response.json()
        url = response.links.get("next", {}).get("url")


def update_comment(api: str, repository: str, number: int, token: str, name: str, text: str) -> None:
    """`name` tells it from those of other uses of the action. It raises requests' errors."""
    mark = f"<!-- tflite-harness: {quote(name, safe='')} -->\n"
    issues = f"{api}/repos/{repository}/issues"
    with requests.Session() as session:
        session.headers.update({"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"})
        # A workflow's own token belongs to no user, and writes as a bot.
        user = session.get(f"{api}/user", timeout=_LIMIT_S)

        def is_ours(comment: dict[str, Any]) -> bool:
            """Anyone can write the mark, and their comment must stay theirs."""
            author = comment["user"] or {}
            is_by_us = author.get("login") == user.json()["login"] if user.ok else author.get("type") == "Bot"
            return is_by_us and comment["body"].startswith(mark)

        ours = next(filter(is_ours, _comments(session, f"{issues}/{number}/comments?per_page=100")), None)
        method, url = ("PATCH", f"{issues}/comments/{ours['id']}") if ours else ("POST", f"{issues}/{number}/comments")
        session.request(method, url, json={"body": mark + text}, timeout=_LIMIT_S).raise_for_status()
