"""What an operator can set, each as an environment variable NEUROCOURSE_NAME."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


def _split(text: Any) -> Any:
    return [name.strip() for name in text.split(",") if name.strip()] if isinstance(text, str) else text


Names = Annotated[list[str], NoDecode, BeforeValidator(_split)]
"""Written with commas between them."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="NEUROCOURSE_", env_ignore_empty=True, hide_input_in_errors=True
    )

    data_dir: Path = Field(default_factory=lambda: Path.home() / ".local/share/neurocourse")
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    public_url: str | None = None
    webhook_hosts: Names = []
    cors_origins: Names = []

    oidc_issuer: str | None = None
    oidc_audience: str | None = None
    oidc_role_claim: str = "neurocourse_role"
    oidc_study_claim: str = "neurocourse_study"
    oidc_site_claim: str = "neurocourse_site"
    oidc_roles: dict[str, Literal["admin", "researcher", "hospital"]] = {
        "researcher": "researcher",
        "hospital": "hospital",
    }
    """The role that each value of the role claim grants. The first that a token has counts."""

    max_json_mb: float = Field(default=4, gt=0)
    max_upload_mb: float = Field(default=2048, gt=0)
    max_waiting_jobs: int = Field(default=1000, gt=0)
    requests_a_minute: int = Field(default=240_000, gt=0)
    participant_requests_a_minute: int = Field(default=6000, gt=0)

    job_lease_seconds: float = Field(default=20, ge=1)
    job_time_limit_seconds: float = Field(default=3600, gt=0)
    job_memory_limit_mb: float = Field(default=8192, gt=0)
    job_retention_days: float | None = Field(default=None, gt=0)
    preload: bool = True
    refresh_seconds: float = Field(default=10, gt=0)

    @model_validator(mode="after")
    def _sign_on_is_safe(self) -> Self:
        if self.oidc_issuer:
            address = urlsplit(self.oidc_issuer)
            if address.scheme != "https" and address.hostname not in ("127.0.0.1", "::1", "localhost"):
                raise ValueError("NEUROCOURSE_OIDC_ISSUER must be an https address")
            if not self.oidc_audience:
                raise ValueError(
                    "set NEUROCOURSE_OIDC_AUDIENCE too, or another application's tokens would pass"
                )
        return self

    @field_validator("database_url")
    @classmethod
    def _is_postgres(cls, url: SecretStr | None) -> SecretStr | None:
        scheme, _, rest = url.get_secret_value().partition("://") if url else ("postgresql", "", "")
        if scheme not in ("postgres", "postgresql", "postgresql+psycopg"):
            raise ValueError("write it like postgresql://USER:PASSWORD@HOST/DATABASE, or unset it for SQLite")
        return SecretStr(f"postgresql://{rest}") if url else None

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().resolve()

    def private_folder(self, *names: str) -> Path:
        """A folder in the data folder, which only its owner can enter."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.data_dir.chmod(0o700)
        folder = self.data_dir.joinpath(*names)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def database_address(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.private_folder() / 'neurocourse.db'}"
