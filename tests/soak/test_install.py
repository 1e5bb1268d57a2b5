from tests.live import test_install


def test_it_works_with_the_newest_dependencies(make_pool, tmp_path):
    test_install.test_it_works_when_installed(make_pool, tmp_path, "git", download=True)
