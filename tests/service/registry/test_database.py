"""The tables and the queue, on both databases and behind PgBouncer."""

import re
import secrets
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import insert, select, text
from sqlalchemy.exc import DBAPIError

import gmie_service
from gmie_service.errors import UnavailableError
from gmie_service.registry import Registry, jobs, projects
from gmie_service.registry.blobs import BlobStore
from gmie_service.registry.database import Database
from gmie_service.registry.tables import Job, Table
from tests.support.processes import PgBouncer
from tests.support.queueing import queue

LAPSED = -1


@pytest.fixture(scope="module")
def pgbouncer(tmp_path_factory, postgres):
    with PgBouncer(tmp_path_factory.mktemp("pgbouncer"), postgres) as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql", "pgbouncer"])
def database(request, tmp_path):
    if request.param == "sqlite":
        database = Database(tmp_path / "50% off?.db")
    else:
        postgres = request.getfixturevalue("postgres")
        url = postgres.create(f"d{secrets.token_hex(4)}")
        if request.param == "pgbouncer":
            url = url.replace(f":{postgres.port}/", f":{request.getfixturevalue('pgbouncer').port}/")
        database = Database(url)
    Registry(database, BlobStore(tmp_path)).migrate()
    yield database
    database.engine.dispose()


def claim(database, job_id, lease=60, attempts=5):
    with database.write() as session:
        return jobs.claim(session, job_id, "worker", lease, attempts)


def test_the_migrations_build_the_tables_that_the_code_expects(database):
    with database.read() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), Table.metadata) == []


def test_a_database_from_a_newer_release_is_left_alone(database, tmp_path):
    with database.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(UnavailableError, match="newer"):
        Registry(database, BlobStore(tmp_path)).migrate()


def test_only_the_oldest_unfinished_job_of_each_project_can_be_claimed(database):
    (first, second), [other] = queue(database, "a", 2), queue(database, "b", 1)
    with database.read() as session:
        assert set(jobs.due(session)) == {first, other}
    assert claim(database, second) is None
    held = claim(database, first)
    assert claim(database, second) is None
    with database.write() as session:
        jobs.finish(session, jobs.hold(session, held))
    assert claim(database, first) is None
    assert claim(database, second) is not None


def test_of_many_workers_at_once_one_gets_the_job(database):
    [job] = queue(database, "a", 1)
    with ThreadPoolExecutor(8) as pool:
        assert len([held for held in pool.map(lambda _: claim(database, job), range(8)) if held]) == 1


def test_a_claim_is_lost_once_its_lapsed_lease_is_taken(database):
    [job] = queue(database, "a", 1)
    stale, fresh = claim(database, job, LAPSED), claim(database, job)
    with database.write() as session:
        assert (jobs.renew(session, stale, 60, 0.5), jobs.renew(session, fresh, 60, 0.5)) == (False, True)
        with pytest.raises(jobs.ClaimLostError):
            jobs.hold(session, stale)


def test_a_job_fails_at_the_attempt_cap_and_unblocks_the_next(database):
    first, second = queue(database, "a", 2)
    for _ in range(2):
        assert claim(database, first, attempts=2)
        with database.write() as session:
            jobs.blame_crash(session, "another worker", 2)
            assert jobs.get(session, first).status == "running"
            jobs.blame_crash(session, "worker", 2)
    with database.read() as session:
        assert "Gave up after 2 attempts" in jobs.get(session, first).error
        assert jobs.due(session) == [second]


def test_a_job_whose_whole_worker_keeps_vanishing_gets_more_attempts_but_ends_too(database):
    [job] = queue(database, "a", 1)
    assert [bool(claim(database, job, LAPSED, attempts=2)) for _ in range(7)] == [True] * 6 + [False]
    with database.read() as session:
        assert jobs.get(session, job).error_code == "gave_up"


def test_a_job_that_saves_work_between_its_crashes_goes_on(database):
    [job] = queue(database, "a", 1)
    for attempt in range(5):
        held = claim(database, job, attempts=2)
        assert held.progress == attempt / 10
        with database.write() as session:
            jobs.note_saved_work(session, held, (attempt + 1) / 10)
            jobs.blame_crash(session, "worker", 2)


def test_many_connections_repeat_the_same_statements(database):
    with ThreadPoolExecutor(4) as pool:
        queued = list(pool.map(lambda name: queue(database, name, 12), "abcd"))
    with database.read() as session:
        assert set(jobs.due(session)) == {first for first, *_ in queued}


def test_a_migration_that_rebuilds_a_table_keeps_the_rows_that_refer_to_it(database):
    [job] = queue(database, "a", 1)
    with database.alter() as connection:
        operations = Operations(MigrationContext.configure(connection))
        with operations.batch_alter_table("projects") as table:
            table.alter_column("backbone", nullable=True)
    with database.write() as session:
        projects.erase(session, jobs.get(session, job).project_id)
        assert session.scalar(text("SELECT count(*) FROM jobs")) == 0


@pytest.mark.parametrize("unfinished", [False, True])
def test_a_page_of_jobs_takes_no_more_steps_when_thousands_have_ended(tmp_path, unfinished):
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        database = Database(connection)
        Registry(database, BlobStore(tmp_path)).migrate()
        [waiting] = queue(database, "a", 1)

        def steps_after(ended):
            with database.write() as session:
                row = session.execute(select(Job.__table__).filter_by(id=waiting)).one()._asdict()
                session.execute(
                    insert(Job), [row | {"id": str(n), "position": n, "status": "failed"} for n in ended]
                )
            steps = []
            connection.set_progress_handler(lambda: steps.append(1), 10)
            with database.read() as session:
                assert jobs.listed(session, row["project_id"], unfinished, None, 10)[0].id == waiting
                assert jobs.due(session) == [waiting]
            connection.set_progress_handler(None, 0)
            return len(steps)

        few = steps_after(range(20))
        assert steps_after(range(20, 3000)) <= 1.5 * few


def test_a_wrong_statement_is_not_taken_for_an_outage(database):
    with pytest.raises(DBAPIError), database.read() as session:
        session.execute(text("SELECT * FROM nowhere"))


def test_no_statement_needs_an_sqlite_newer_than_3_34():
    newer = re.compile(r"\.returning\(|\bRETURNING\b|\bop\.drop_column\(|DROP COLUMN|\bfull=True")
    sources = Path(gmie_service.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if newer.search(path.read_text())] == []
