"""One study of a service."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from neurocourse_client import results
from neurocourse_client.bars import bar
from neurocourse_client.devices import device_files
from neurocourse_client.job import Job
from neurocourse_client.transport import ApiError, segment

if TYPE_CHECKING:
    import pandas as pd

    from neurocourse_client.client import Client

_RECORDS_A_POST = 5000
_UPLOADS_AHEAD = 20


class Study:
    """Calls that start a job wait for it, and raise JobFailed if it fails, unless `wait=False`."""

    def __init__(self, client: Client, slug: str) -> None:
        self.client = client
        self.slug = slug
        self.path = f"/v1/studies/{segment(slug)}"
        self._transport = client.transport

    def __repr__(self) -> str:
        return f"<Study {self.slug} at {self._transport.host}>"

    def call(
        self, method: str, path: str, body: Any = None, *, repeatable: bool | None = None, **query: Any
    ) -> Any:
        """Any JSON route of this study, such as `call("PUT", "settings/waves", {...})`."""
        return self._transport.json(method, f"{self.path}/{path}", body, repeatable=repeatable, **query)

    def create_key(self, role: Literal["researcher", "hospital", "participant"], **limits: Any) -> str:
        return str(self.call("POST", "keys", {"role": role, **limits})["key"])

    def enrol(self, code: str, **details: Any) -> dict[str, Any]:
        return dict(self.call("PUT", _person(code), details))

    def summary(self, code: str) -> dict[str, Any]:
        return dict(self.call("GET", f"{_person(code)}/summary"))

    def post(
        self, code: str, kind: str, records: Mapping[str, Any] | Iterable[Mapping[str, Any]] | pd.DataFrame
    ) -> list[dict[str, Any]]:
        """For each record, its `status` and the stored `record` or the `error`."""
        path, rows, answers = f"{_person(code)}/{segment(kind)}", _rows(records), []
        for start in range(0, len(rows), _RECORDS_A_POST):
            answers += self.call("POST", path, rows[start : start + _RECORDS_A_POST], repeatable=True)[
                "items"
            ]
        return answers

    def _list(
        self, kind: str, participant: str | None, filters: dict[str, Any]
    ) -> tuple[str, dict[str, Any]]:
        if participant is None or kind in ("jobs", "audit", "adherence"):
            return f"{self.path}/{kind}", {**filters, "participant": participant}
        return f"{self.path}/{_person(participant)}/{kind}", filters

    def records(self, kind: str, participant: str | None = None, **filters: Any) -> pd.DataFrame:
        """Any list of the study: a record kind, `participants`, `jobs`, `audit` or a kind of device file."""
        path, query = self._list(kind, participant, filters)
        return self._transport.frame(path, **query)

    def save_records(
        self,
        kind: str,
        file: str | Path,
        participant: str | None = None,
        *,
        format: Literal["csv", "parquet"] | None = None,
        **filters: Any,
    ) -> Path:
        """`records`, streamed to a file. It is CSV unless its name ends in .parquet."""
        path, query = self._list(kind, participant, filters)
        format = format or ("parquet" if Path(file).suffix.lower() == ".parquet" else "csv")
        _require_ending(file, format)
        return self._transport.download(path, file, {**query, "format": format})

    def import_table(
        self, kind: str, table: str | Path | bytes | pd.DataFrame, *, wait: bool = True, **options: Any
    ) -> Job:
        """`table` is a file's path or content, or a DataFrame. `map`, `set` and `measure` may be dicts."""
        for name, pairs in options.items():
            if isinstance(pairs, Mapping):
                options[name] = [
                    f"{field}:{'' if value is None else value}" for field, value in pairs.items()
                ]
        if not isinstance(table, str | Path | bytes):
            table = table.to_csv(index=any(table.index.names)).encode()
        return self._job(self._transport.upload(f"{self.path}/imports/{segment(kind)}", table, options), wait)

    def upload(
        self, code: str, kind: str, file: str | Path | bytes, *, wait: bool = True, **params: Any
    ) -> Job:
        path = f"{self.path}/{_person(code)}/{segment(kind)}"
        return self._job(self._transport.upload(path, file, params), wait)

    def upload_folder(
        self,
        kind: str,
        folder: str | Path,
        *,
        pattern: str | None = None,
        participant: str | None = None,
        enrol: bool = False,
        **params: Any,
    ) -> dict[Path, Job]:
        """Each file's job, once all have ended. One that fails stops no other, so look at their `status`.

        `device_files` says whose a file is, unless all are one `participant`'s. Nothing is sent if a code is
        not enrolled, unless `enrol`: a file may be named after a person.
        """
        files = [(participant or code, file) for code, file in device_files(folder, pattern)]
        unknown = [] if participant and not enrol else sorted({code for code, _ in files} - self._codes())
        if unknown and not enrol:
            raise ValueError(
                f"Nothing was sent, as these are not enrolled: {', '.join(unknown[:10])}"
                f"{f' and {len(unknown) - 10} more' if unknown[10:] else ''}. "
                "Give a `pattern` that finds the code in each name, or ask to `enrol` them."
            )
        for code in unknown:
            self.enrol(code)
        jobs: list[Job] = []
        with bar(self._transport.progress, kind) as advance:
            for turn in range(len(files) + _UPLOADS_AHEAD):
                if turn < len(files):
                    jobs.append(self._send_one(*files[turn], kind, params))
                if turn >= _UPLOADS_AHEAD:
                    jobs[turn - _UPLOADS_AHEAD].wait(progress=False, check=False)
                advance(len(jobs) + max(turn + 1 - _UPLOADS_AHEAD, 0), 2 * len(files))
        return {file: job for (_, file), job in zip(files, jobs, strict=True)}

    def _send_one(self, code: str, file: Path, kind: str, params: Mapping[str, Any]) -> Job:
        path = f"{self.path}/{_person(code)}/{segment(kind)}"
        try:
            return Job(self._transport, self._transport.upload(path, file, params, quiet=True))
        except ApiError as error:
            error.args = (f"{file}: {str(error).removesuffix('.')}. The files after it were not sent.",)
            raise

    def _codes(self) -> set[str]:
        """Asked for whole, so that no file's name leaves this machine."""
        codes, cursor = set[str](), None
        while True:
            page = self.call("GET", "participants", limit=10_000, cursor=cursor)
            codes.update(person["participant"] for person in page["items"])
            if not (cursor := page["next"]):
                return codes

    def analyze(self, analysis: str, *, wait: bool = True, **params: Any) -> Job:
        return self._job(self.call("POST", f"analyses/{segment(analysis)}", params), wait)

    def rerun(self, saved: str | Path, *, wait: bool = True) -> Job:
        """Repeat the analysis whose folder of results, or job.json, this is, on the data as it then stood."""
        state = results.read_job(saved)
        return self.analyze(state["kind"], wait=wait, **results.repeat_params(state))

    def activate(self, analysis: str, model: Job | str) -> None:
        self.call("PUT", f"active-models/{segment(analysis)}", {"model": model})

    def export(
        self,
        file: str | Path,
        *,
        format: Literal["parquet", "csv"] = "parquet",
        originals: bool | None = None,
    ) -> Path:
        """The whole study as a ZIP file. An admin's has the device files too, unless `originals=False`."""
        _require_ending(file, "zip")
        return self._transport.download(
            f"{self.path}/archive", file, {"format": format, "originals": originals}
        )

    def _job(self, state: Any, wait: bool) -> Job:
        job = Job(self._transport, state)
        return job.wait() if wait else job


def _rows(records: Any) -> list[Mapping[str, Any]]:
    """Iterating over one record, or a DataFrame, would give the fields' names."""
    if hasattr(records, "to_dict"):
        records = records.to_dict("records") if records.ndim == 2 else records.to_dict()
    return [records] if isinstance(records, Mapping) else list(records)


def _require_ending(file: str | Path, format: str) -> None:
    """A spreadsheet refuses a CSV file named .xlsx, and shows a ZIP file named .csv as noise."""
    ending = Path(file).suffix.lower().removeprefix(".")
    if ending != format and ending in ("csv", "tsv", "parquet", "zip", "xlsx", "xls", "json"):
        raise ValueError(f"This is saved as {format}, not {ending}. End the file's name with .{format}")


def _person(code: str) -> str:
    return f"participants/{segment(code)}"
