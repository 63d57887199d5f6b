import pytest

LOOPBACK = "127.0.0.1"


@pytest.fixture(scope="session")
def scheduler():
    """A cluster inside this process, which saves each test the start of its own workers."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        processes=False,
        protocol="tcp",
        host=LOOPBACK,
        dashboard_address=f"{LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def run(tmp_path, scheduler):
    """Run a grid given as text, in the test's own folder."""
    from tableleak import benchmark

    def run(text, out="out", **options):
        (tmp_path / "grid.toml").write_text(text)
        return benchmark(tmp_path / "grid.toml", out=tmp_path / out, scheduler=scheduler, **options)

    return run
