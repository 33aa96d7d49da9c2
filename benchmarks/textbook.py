"""The peer for posts: a FastAPI + ORM endpoint as tutorials write it. Key look-up, add, commit."""

import hashlib
import os
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

from fastapi import Depends, FastAPI, Header, HTTPException
from pydantic import AwareDatetime, BaseModel, Field
from sqlalchemy import DateTime, UniqueConstraint, create_engine, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column


class Base(DeclarativeBase):
    pass


class Key(Base):
    __tablename__ = "keys"
    id: Mapped[int] = mapped_column(primary_key=True)
    hash: Mapped[str] = mapped_column(unique=True)


class CheckIn(Base):
    __tablename__ = "checkins"
    __table_args__ = (UniqueConstraint("participant", "time"),)
    id: Mapped[int] = mapped_column(primary_key=True)
    participant: Mapped[str]
    time: Mapped[datetime] = mapped_column(DateTime(timezone=True))
    fatigue: Mapped[float | None]
    depression: Mapped[float | None]
    anxiety: Mapped[float | None]
    pain: Mapped[float | None]


class Rating(BaseModel):
    time: AwareDatetime
    fatigue: float | None = Field(None, ge=0, le=10)
    depression: float | None = Field(None, ge=0, le=10)
    anxiety: float | None = Field(None, ge=0, le=10)
    pain: float | None = Field(None, ge=0, le=10)


def create_app() -> FastAPI:
    # A connection for each of the 64 callers, or they would queue for the pool.
    engine = create_engine(os.environ["TEXTBOOK_DATABASE_URL"], pool_size=64)
    Base.metadata.create_all(engine)
    with Session(engine) as session:
        session.add_all(
            Key(hash=hashlib.sha256(key.encode()).hexdigest()) for key in os.environ["TEXTBOOK_KEYS"].split()
        )
        session.commit()
    app = FastAPI()

    def get_session() -> Iterator[Session]:
        with Session(engine) as session:
            yield session

    @app.post("/v1/studies/{study}/participants/{code}/checkins", status_code=201)
    def post(
        code: str,
        rating: Rating,
        authorization: Annotated[str, Header()],
        session: Annotated[Session, Depends(get_session)],
    ) -> Rating:
        hashed = hashlib.sha256(authorization.removeprefix("Bearer ").encode()).hexdigest()
        if session.scalar(select(Key).where(Key.hash == hashed)) is None:
            raise HTTPException(401)
        session.add(CheckIn(participant=code, **rating.model_dump()))
        session.commit()
        return rating

    return app
