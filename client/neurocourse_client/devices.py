"""Whose each file in a folder is."""

import re
from pathlib import Path

_CODE = "{code}"
_LITTER = ("Thumbs.db", "desktop.ini", "__MACOSX")


def device_files(source: str | Path, pattern: str | None = None) -> list[tuple[str, Path]]:
    """Each file with its participant's code: the name of its subfolder, or else its own without the ending.

    A `pattern`, such as `{code}_*.edf`, picks the files and the code by the path within the folder.
    Nothing is guessed from part of a name, since a file must never go to the wrong person.
    """
    source = Path(source)
    if not source.exists():
        raise FileNotFoundError(f"There is no file or folder {source}.")
    top, matcher = (source if source.is_dir() else source.parent), _matcher(pattern) if pattern else None
    found = []
    for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
        inside = file.relative_to(top)
        if not file.is_file() or any(part.startswith(".") or part in _LITTER for part in inside.parts):
            continue
        if matcher is None:
            found.append(
                (inside.parts[0] if inside.parts[1:] else Path(file.name.removesuffix(".gz")).stem, file)
            )
        elif match := matcher.fullmatch(inside.as_posix()):
            found.append((match["code"], file))
    if not found:
        raise FileNotFoundError(f"{source} has no file{f' like {pattern}' if pattern else ''}.")
    return found


def _matcher(pattern: str) -> re.Pattern[str]:
    if pattern.count(_CODE) != 1:
        raise ValueError(f"A pattern has {_CODE} once, as in {_CODE}_*.edf")
    before, after = ("[^/]*".join(map(re.escape, side.split("*"))) for side in pattern.split(_CODE))
    return re.compile(f"{before}(?P<code>[^/]+?){after}", re.IGNORECASE)
