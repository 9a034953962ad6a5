import zipfile
from datetime import date, datetime, timedelta

import pytest
from openpyxl import Workbook

from raygen.errors import Refused
from raygen.storage.tables import ReadOptions, TableSource, excel, read_table
from tests.fixtures.cases import TABLES


@pytest.fixture
def save(tmp_path):
    def save(rows, formats=(), **other_sheets):
        workbook = Workbook()
        for title, content in {"Sheet": rows, **other_sheets}.items():
            sheet = workbook[title] if title in workbook else workbook.create_sheet(title)
            for row in content:
                sheet.append(row)
        for cell, number_format in dict(formats).items():
            workbook.active[cell].number_format = number_format
        workbook.save(tmp_path / "in.xlsx")
        return tmp_path / "in.xlsx"

    return save


def rewrite(file, old, new):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in content for content in members.values())
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(old, new))


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        ("007", "General", "007"),
        (7, "000", "007"),
        (4006381333931, "General", "4006381333931"),
        (0.1 + 0.2, "General", "0.3"),
        (78, "0.00", "78.00"),
        (1299.5, '"£"#,##0.00', "£1,299.50"),
        (-5, "_(* #,##0_);_(* (#,##0);_(@_)", "(5)"),
        (0.15, "0%", "15%"),
        (True, "General", "TRUE"),
        (date(2024, 1, 31), "dd/mm/yyyy", "31/01/2024"),
        (date(2024, 1, 31), "DD.MM.YYYY", "31.01.2024"),
        (date(2024, 1, 31), "mmm d, yyyy", "Jan 31, 2024"),
        (timedelta(hours=30), "[h]:mm", "30:00"),
        (date(2024, 1, 2), "mm-dd-yy", "2024-01-02"),  # Excel's own, which follows the system
        (datetime(2024, 1, 2, 9, 5), "d mmm yyyy h:mm", "2 Jan 2024 9:05"),
        ('one, "two"_x000D_\nthree', "General", 'one, "two"\r\nthree'),
        ("#REF!", "General", "#REF!"),
    ],
)
def test_a_value_is_read_as_the_sheet_shows_it(save, value, number_format, shown):
    file = save([["id", "value"], ["a", value]], {"B2": number_format})
    assert read_table(file).to_pylist() == [{"id": "a", "value": shown}]


def test_a_title_empty_rows_and_short_rows(save):
    rows = [["Spring range"], [], [None, "name", "kind"], [None, "Alder"], [], [None, None, "desk"]]
    table = read_table(save(rows, {"F9": "0.00"}), ReadOptions(expected=("name",)))
    assert table.to_pylist() == [{"name": "Alder", "kind": ""}, {"name": "", "kind": "desk"}]


def test_a_sheet_is_chosen_by_name(save):
    file = save([["a", "b"], [1, 2]], **{"New rows": [["a", "b"], [3, 4]]})
    assert read_table(file)["a"].to_pylist() == ["1"]
    assert read_table(f"{file}#new rows")["a"].to_pylist() == ["3"]
    assert TableSource.open(file).digest() != TableSource.open(f"{file}#New rows").digest()
    with pytest.raises(Refused, match="no sheet 'New'; choose from Sheet, New rows"):
        read_table(f"{file}#New")


def test_wrong_dimensions_lose_no_rows(save):
    file = save([["a", "b"], [1, 2], [3, 4]])
    rewrite(file, b'ref="A1:B3"', b'ref="A1:A1"')
    assert read_table(file).to_pydict() == {"a": ["1", "3"], "b": ["2", "4"]}


def test_a_formula_gives_its_saved_value_and_is_refused_without_one(save):
    file = save([["a", "b"], [1, "=A2*2"]])
    with pytest.raises(Refused, match="cell B2 has a formula that was never calculated"):
        read_table(file)
    rewrite(file, b"</f>", b"</f><v>2</v>")
    assert read_table(file)["b"].to_pylist() == ["2"]


def test_a_workbook_that_unpacks_to_too_much_is_refused(save, monkeypatch):
    file = save([["a", "b"]])
    rewrite(file, b"<sheetData>", b"<sheetData>" + b" " * 2**21)
    monkeypatch.setattr(excel, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(Refused, match="unpacks to over 1 MiB"):
        TableSource.open(file)


def test_a_damaged_sheet_is_refused(save):
    file = save([["a", "b"], [1, 2]])
    rewrite(file, b"</sheetData>", b"</row>")
    with pytest.raises(Refused, match="is damaged"):
        read_table(file)


def test_a_workbook_gives_the_rows_of_its_csv(public_data):
    table = read_table(TABLES / "garments.xlsx")
    whole = read_table(public_data / "shops/garments-test.csv")
    assert table.equals(whole.select(table.column_names).slice(0, 10))


def test_excels_unicode_text_needs_no_option():
    [row] = read_table(TABLES / "excel_unicode.txt").to_pylist()
    assert (row["sku"], row["name"], row["notes"]) == ("001", "Åsa 青竹", "x")
