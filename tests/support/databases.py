"""A fresh database of each kind, for tests that must hold on both."""

import os
import uuid
from contextlib import contextmanager

import pytest
from sqlalchemy import make_url


@contextmanager
def fresh_postgres():
    """The URL of an empty database on the server that STRETTO_TEST_POSTGRES names."""
    import psycopg

    server = os.environ.get("STRETTO_TEST_POSTGRES")
    if not server:
        pytest.fail("Set STRETTO_TEST_POSTGRES to a URL whose user may create databases.")
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    try:
        yield make_url(server).set(database=name).render_as_string(hide_password=False)
    finally:
        with psycopg.connect(server, autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def postgres_url():
    with fresh_postgres() as url:
        yield url


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path / 'test.db'}"
    else:
        with fresh_postgres() as url:
            yield url
