from tests.unit.store import test_retention


def test_a_year_at_ten_times_a_busy_pools_rate(tmp_path):
    test_retention.test_retention_bounds_the_file_and_spares_an_open_finding(tmp_path, 5000)
    print(f"The file ends at {(tmp_path / 'db').stat().st_size / 1e6:.0f} MB")
