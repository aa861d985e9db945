"""The benchmarks' exit status, on made-up times."""

import pytest
from manual import ROOT


def test_a_missed_target_fails_once_every_table_is_printed(monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "tests")
    from benchmarks.measure import faster, print_tables

    met, missed = faster("quick", 9, 3, least=3), faster("slow", 8, 3, least=3)
    print_tables([("Heading", [met])])
    with pytest.raises(SystemExit, match=r"target of: slow$"):
        print_tables([("First", [missed]), ("Last", [met])])
    assert "| Last |" in capsys.readouterr().out
