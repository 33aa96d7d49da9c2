"""The range that a header states for its ratings."""

import re

_NO_DURATION = r"(?!\d| ?(?:h|hrs?|hours?|d|days?|weeks?|min|minutes?|[ap]m)\b)"
_END = rf"(?<![\d.])(\d{{1,4}})(?:[.,]0)?{_NO_DURATION}"
_DASH = r"\s?(?:[-‐‑–—−~]|to|\.\.+|…)\s?"
_RANGES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:from )?{_END}{_DASH}{_END}",
        r"[ _.]([01])(?:_|\.|_to_)(\d{1,3})$",  # as R and REDCap spell 0-10
        rf"(?<![\w.])([01]|10{{1,2}}(?= ?=)){_NO_DURATION}(?!-\d).{{0,80}}{_END}\D*$",  # with words between
        rf"()(?:/|out[ _]of|\bmax(?:imum)?\.?)[ _]?{_END}(?!/)",
    )
]
_DIGIT = re.compile(r"\d")
_POINTS = re.compile(r"(?<!\d)([3-9])[- ]point", re.IGNORECASE)
_HUNDREDTHS = re.compile(r"%|percent|(?<![a-z])mm(?![a-z])", re.IGNORECASE)
_LONGEST_HEADER = 300


def _found(header: str) -> re.Match[str] | None:
    if not _DIGIT.search(header):
        return None
    return next(filter(None, (pattern.search(header[:_LONGEST_HEADER]) for pattern in _RANGES)), None)


def stated_range(header: str) -> tuple[int, int] | None:
    """From `0-100`, `1 to 7`, `_0_10`, `0 = none, 10 = worst` or `out of 100`, in brackets or not."""
    found = _found(header)
    return (int(found[1] or 0), int(found[2])) if found else None


def hinted_range(header: str) -> tuple[int, int] | None:
    """The usual range of a percentage, of a line in millimetres or of a scale of a few points."""
    if points := _POINTS.search(header):
        return 1, int(points[1])
    return (0, 100) if _HUNDREDTHS.search(header) else None


def without_range(header: str) -> str:
    found = _found(header)
    return (header[: found.start()] + header[found.end() :]).rstrip() if found else header
