"""Running a docs page's examples as they are written."""

import re
from pathlib import Path

from neurocourse_client import Client


def run_examples(page, service, monkeypatch):
    """The names that its Python blocks leave behind. The study that they open is created first."""
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    monkeypatch.setenv("NEUROCOURSE_URL", service.url)
    monkeypatch.setenv("NEUROCOURSE_KEY", service.admin_key)
    Client().create_study(re.search(r'Client\(\)\.study\("(.+)"\)', text)[1], page, "UTC")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
    return names
