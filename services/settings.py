"""What an operator can set, each as an environment variable NEUROCOURSE_NAME."""

from pathlib import Path

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="NEUROCOURSE_", env_ignore_empty=True, hide_input_in_errors=True
    )

    data_dir: Path = Field(default_factory=lambda: Path.home() / ".local/share/neurocourse")
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    public_url: str | None = None

    max_json_mb: float = Field(default=8, gt=0)
    max_upload_mb: float = Field(default=2048, gt=0)
    max_waiting_jobs: int = Field(default=1000, gt=0)

    job_lease_seconds: float = Field(default=20, ge=1)
    job_time_limit_seconds: float = Field(default=3600, gt=0)
    job_memory_limit_mb: float = Field(default=8192, gt=0)
    refresh_seconds: float = Field(default=10, gt=0)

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
