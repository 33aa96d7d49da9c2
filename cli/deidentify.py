"""De-identifying MRI where it was made. This needs no service and no network."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from cli.failures import stop

_LISTED = 20


class _Refusal:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name in ("pandas", "PIL", "requests", "tqdm"):
            raise ModuleNotFoundError(name)


@contextmanager
def _without_unused() -> Iterator[None]:
    """pyarrow and pydicom load these if they can, which takes as long as a few hundred images."""
    sys.meta_path.insert(0, refusal := _Refusal())
    try:
        yield
    finally:
        sys.meta_path.remove(refusal)


def deidentify(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="DICOM files, at any depth.")],
    lookup: Annotated[
        Path, typer.Option(exists=True, dir_okay=False, help="CSV or xlsx: patient_id, participant.")
    ],
    out: Annotated[Path | None, typer.Option(file_okay=False, help="By default, ./deidentified.")] = None,
    key: Annotated[
        Path | None, typer.Option(dir_okay=False, help="The secret behind new UIDs. By default, LOOKUP.key.")
    ] = None,
    shift_dates: Annotated[
        bool, typer.Option("--shift-dates", help="Keep scan dates, moved by a secret number of days.")
    ] = False,
) -> None:
    """Copy a folder's MR images without what identifies their patients. Faces stay in the pixels."""
    from neurocourse.errors import InputError

    try:
        with _without_unused():
            from neurocourse.mri.folders import deidentify_folder, key_at, read_lookup
    except ModuleNotFoundError:
        stop("This needs the `mri` extra. In a clone of neurocourse, run: pip install '.[mri]'")

    out, key = out or Path("deidentified"), key or lookup.with_name(f"{lookup.name}.key")
    if any(secret.resolve().is_relative_to(out.resolve()) for secret in (lookup, key)):
        stop("The lookup table and its key must stay out of the output folder.")
    try:
        codes = read_lookup(lookup.read_bytes())
        summary = deidentify_folder(folder, out, codes, key_at(key), shift_dates=shift_dates)
    except (InputError, OSError) as error:
        stop(str(error))
    for code, images in sorted(summary.written.items()):
        typer.echo(f"{out / code}: {images:,} images")
    if summary.skipped:
        typer.echo(f"Not copied, as they are no MR images in DICOM: {len(summary.skipped):,} files")
    for path, reason in list(summary.refused.items())[:_LISTED]:
        typer.echo(f"{path}: {reason}", err=True)
    if summary.refused:
        stop(f"{len(summary.refused):,} files were refused, and not copied.")
    if not summary.written:
        stop("The folder holds no MR image in DICOM.")
    typer.echo(f"Keep {key} with the lookup table, and send neither.")
