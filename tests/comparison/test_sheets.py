from pathlib import Path

import numpy as np
import pytest

from coco_jax import UsageError
from coco_jax.comparison import sheets


def read(text, encoding="utf-8"):
    Path("eval.csv").write_bytes(text.encode(encoding))
    columns = sheets.read(Path("eval.csv"), ["seed", "step", "return"])
    return np.transpose([columns[name] for name in ("seed", "step", "return")])


@pytest.mark.parametrize(
    "text",
    [
        "seed,step,return\n0,20000,-1234.5\n1,20000,nan\n",
        "\ufeffseed;step;return\r\n0;20000;-1234,5\r\n1;20000;NaN\r\n;;\r\n",
        "seed;step;return\n0;20.000;-1.234,50\n1;20.000;nan",
        'seed,step,return\n0,"20,000","-1,234.50"\n1,"20,000",nan\n',
        'seed,step,return\n0,20000,"-1234,5"\n1,20000,nan\n',
        "seed\tstep\treturn\n0\t20\u00a0000\t\u22121\u00a0234,5\n1\t2,00E+04\tnan\n",
        "My run,,,\n\n,Return, Step ,Seed\n7,-1234.5,2e4,0.0\n\n8,nan,20000.0,1\n",
    ],
)
def test_as_spreadsheets_save_it(text):
    np.testing.assert_array_equal(read(text), [[0, 20000, -1234.5], [1, 20000, np.nan]])


def test_a_plain_file_is_read_as_written():
    assert read("seed,step,return\n0,500,1.234\n").tolist() == [[0, 500, 1.234]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed;step;return\n0;500;1.234\n", "line 2: '1.234' may mean 1.234 or 1234"),
        ("seed,step,return\n0,500,1\n1,500,#NUM!\n", "line 3: return is '#num!'"),
        ("seed,step,return\n0,500,\n", "line 2: return is ''"),
        ("seed,step,return\n0,500,1,5\n", "line 2: it has 4 cells"),
        ("seed;step;return\n0;500;12.345.67\n", "line 2: return is '12.345.67'"),
        ("seed,step,return\n0,500,1\nTotal,500,1\n", "line 3: seed is 'total'"),
        ("seed,steps,return\n", "no header with the columns seed, step, return"),
    ],
)
def test_what_is_unclear_is_named(text, message):
    with pytest.raises(UsageError, match=message):
        read(text)


def test_another_encoding_is_named():
    with pytest.raises(UsageError, match="Save it as CSV in UTF-8"):
        read("seed,step,return\n", "utf-16")
