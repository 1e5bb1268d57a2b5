import pytest

from tests.host import image
from tests.host.machine import Machine
from tests.host.site import Site


@pytest.fixture(scope="session")
def disk(tmp_path_factory):
    path = image.build(tmp_path_factory.mktemp("image"))
    yield path
    path.unlink()


@pytest.fixture(scope="module")
def access_point(disk, tmp_path_factory):
    """A booted host whose pool runs two jobs, with the program installed and no service."""
    console = tmp_path_factory.mktemp("machine") / "console"
    with Machine(image.kernel(), disk, "v2", console) as machine:
        site = Site(machine)
        site.start_jobs()
        yield site


@pytest.fixture(scope="module", params=["v1", "v2"], ids="cgroup_{}".format)
def site(request, disk, tmp_path_factory):
    """A booted host whose pool runs two jobs, with the service started as the page says."""
    console = tmp_path_factory.mktemp("machine") / "console"
    with Machine(image.kernel(), disk, request.param, console) as machine:
        site = Site(machine)
        site.start_jobs()
        site.start_receiver()
        site.deploy()
        yield site
