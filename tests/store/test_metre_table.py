import re
from pathlib import Path

from edge_runtime.store.metre_table import MetreTable

PAGE = Path(__file__).parents[2] / "docs/inputs.md"


def test_the_manual_lists_the_columns_that_are_written():
    tables = PAGE.read_text("utf-8").partition("## Output tables")[2].split("| Column |")[1:]
    plain = MetreTable("UTC").columns
    with_a_model = [name for name in MetreTable("UTC", []).columns if name not in plain]
    for table, columns in zip(tables, (plain, with_a_model), strict=True):
        cells = "".join(re.findall(r"^\| ([^|]*)", table, re.MULTILINE))
        forms = [name.replace("NAME", ".+") for name in re.findall(r"`(\w+)`", cells)]
        assert [name for name in columns if not re.fullmatch("|".join(forms), name)] == []
        assert [form for form in forms if not any(re.fullmatch(form, c) for c in columns)] == []
