"""The console's scripts and styles, and Plotly. An address holds its file's digest, so browsers keep it."""

import asyncio
import gzip
import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

from fastapi import Request, Response

from api.report import plotly_script
from services.errors import Problem

_FILES = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
_PLOTLY = "plotly.js"
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


@cache
def _content(name: str, *, packed: bool = False) -> bytes:
    if packed:
        return gzip.compress(_content(name), 5)
    return plotly_script().encode() if name == _PLOTLY else _FILES[name].read_bytes()


@cache
def asset_url(name: str) -> str:
    edition = version("plotly") if name == _PLOTLY else hashlib.sha256(_content(name)).hexdigest()[:12]
    return f"/static/{name}?v={edition}"


async def asset_response(request: Request, name: str) -> Response:
    if name not in _FILES and name != _PLOTLY:
        raise Problem(404, "There is no such file.")
    packed = "gzip" in request.headers.get("accept-encoding", "")
    headers = {"Vary": "Accept-Encoding", **({"Content-Encoding": "gzip"} if packed else {})}
    if "v" in request.query_params:
        headers["Cache-Control"] = "public, max-age=31536000, immutable"
    content = await asyncio.to_thread(_content, name, packed=packed)
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[Path(name).suffix])
