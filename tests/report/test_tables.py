import numpy as np
import pytest
from support.logs import read_csv

from airfoil_rl.errors import StorageError
from airfoil_rl.storage.tables import write_csv


@pytest.mark.parametrize("text", ["=1+1", "+1", "-x", "@SUM(A1)", "\t=1", " =1", "＝1"])
def test_text_never_becomes_a_formula(tmp_path, text):
    write_csv(tmp_path / "t.csv", [{text: text}])
    assert read_csv(tmp_path / "t.csv") == [{f"'{text}": f"'{text}"}]


def test_numbers_stay_numbers_and_text_stays_whole(tmp_path):
    records = [{"a": -0.5, "b": np.float32(-0.1), "c": np.nan}, {"a": -3, "d": '风洞, "1"\n2'}]
    write_csv(tmp_path / "t.csv", records)
    assert (tmp_path / "t.csv").read_bytes().startswith(b"\xef\xbb\xbfa,b,c,d\r\n-0.5,-0.1,,\r\n")
    assert read_csv(tmp_path / "t.csv")[1] == {"a": "-3", "b": "", "c": "", "d": '风洞, "1"\n2'}


def test_a_failed_stream_leaves_the_old_file(tmp_path):
    def failing():
        yield from ({"a": number} for number in range(10))
        raise OSError("no space")

    write_csv(tmp_path / "t.csv", iter([{"a": 1}, {"a": 2}]))
    with pytest.raises(StorageError, match=r"t\.csv: no space"):
        write_csv(tmp_path / "t.csv", failing())
    assert [read_csv(path) for path in tmp_path.iterdir()] == [[{"a": "1"}, {"a": "2"}]]
