import csv

import pytest

from raygen.errors import Refused
from raygen.storage.tables import MAX_ROW_SIZE, ReadOptions, TableSource, read_table
from tests.fixtures.cases import TABLES

CLEAN = 'id,name,note\n007,Café Oslo,"quiet, cosy"\n008,Anvil,NA\n'
ROWS = [
    {"id": "007", "name": "Café Oslo", "note": "quiet, cosy"},
    {"id": "008", "name": "Anvil", "note": "NA"},
]
SEMICOLONS = "id;name;note\n007;Café Oslo;quiet, cosy\n008;Anvil;NA\n"
TOLERATED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "bom and quoted header": '\ufeff"id"' + CLEAN[2:],
    "crlf": CLEAN.replace("\n", "\r\n"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "pipes": SEMICOLONS.replace(";", "|"),
    "excel hint": "sep=;\n" + SEMICOLONS,
    "spaces in the header": CLEAN.replace("id,name,note", " id , name , note "),
    "spaces after commas": 'id, name, note\n007, Café Oslo, "quiet, cosy"\n008, Anvil, NA\n',
    "blank lines": "\n \n" + CLEAN.replace("\n", "\n\n"),
    "rows of delimiters": ",,\n" + CLEAN.replace("\n", "\n,,\n") + ",\n",
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing delimiter in the header": CLEAN.replace("\n", ",\n", 1),
    "trailing delimiter in the rows": CLEAN.replace('"\n', '",\n').replace("NA", "NA,"),
    "leading column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
}
TITLES = ["Shops\n", "Shops,,\n,,\n", "Shops, March\nby Ann\n\n", "Name\n", '"Shops; all"\n']


@pytest.fixture
def save(tmp_path):
    def save(text, name="in.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


def outcomes(path, **options):
    """Each row's values, or its error."""
    return [
        chunk.errors.get(at) or list(row.values())
        for chunk in TableSource.open(path, ReadOptions(**options)).chunks()
        for at, row in enumerate(chunk.table.to_pylist())
    ]


@pytest.mark.parametrize("expected", [(), ("name",)])
@pytest.mark.parametrize("form", TOLERATED)
def test_each_way_of_saving_a_file_reads_as_the_clean_file(save, form, expected):
    assert read_table(save(TOLERATED[form]), ReadOptions(expected=expected)).to_pylist() == ROWS


@pytest.mark.parametrize("body", [CLEAN, SEMICOLONS])
@pytest.mark.parametrize("title", TITLES)
def test_the_header_is_found_under_a_title(save, title, body):
    assert read_table(save(title + body), ReadOptions(expected=("NAME",))).to_pylist() == ROWS


@pytest.mark.parametrize("text", [TITLES[0] + CLEAN, TITLES[1] + CLEAN, TITLES[0] + SEMICOLONS])
def test_a_title_is_refused_when_nothing_says_which_line_is_the_header(save, text):
    with pytest.raises(Refused, match=r"line 1 .*Shops.* title"):
        TableSource.open(save(text))


def test_a_value_that_equals_an_expected_name_is_not_a_header(save):
    rows = outcomes(save("a,b\n1,2\nname,\n3,name\n"), expected=("name",))
    assert rows == [["1", "2"], ["name", ""], ["3", "name"]]


def test_a_comma_in_a_semicolon_header_is_not_the_delimiter(save):
    table = read_table(save("id;price, EUR;name\n1;2,5;A\n"))
    assert table.to_pylist() == [{"id": "1", "price, EUR": "2,5", "name": "A"}]


@pytest.mark.parametrize(("quote", "expected"), [('"', ()), ('"', ("mr",)), ("", ("mr",))])
def test_one_column_of_cells_with_commas(save, quote, expected):
    cells = ["name[A], food[B]", "name[C], food[D]", "name[E]"]
    path = save("MR\n" + "".join(f"{quote}{cell}{quote}\n" for cell in cells))
    assert read_table(path, ReadOptions(expected=expected)).to_pydict() == {"MR": cells}


def test_an_unnamed_column_with_values_is_kept(save):
    assert read_table(save(",name\n0,A\n")).to_pylist() == [{"column_1": "0", "name": "A"}]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("2,B", "2 field(s) where the header has 3"),
        ("2,B,x,y", "4 field(s)"),
        ("2,Smith, John,", "4 field(s)"),
        ('2,"B\nB",x,y', "4 field(s) where the header has 3 (up to line 4)"),
        ('2,"B,x', "quote is not closed"),
        ('2,B,"x', "quote is not closed"),
        ('2,"B" b,x', "not doubled"),
        pytest.param("2,B," + "x" * 3 * MAX_ROW_SIZE, "limit of 1 MiB", id="long"),
    ],
)
@pytest.mark.parametrize(("cell", "value"), [("z", "z"), ('"z, z"', "z, z"), ('"z\nz"', "z\nz")])
def test_a_malformed_record_costs_one_row(save, bad, cause, cell, value):
    first, error, *rest = outcomes(save(f"id,name,note\n1,A,x\n{bad}\n3,C,{cell}\n4,D,y\n"))
    assert [first, *rest] == [["1", "A", "x"], ["3", "C", value], ["4", "D", "y"]]
    assert error.startswith("in.csv, line 3: ")
    assert cause in error
    assert bad[:4] in error
    assert len(error) < 200


def test_a_malformed_row_is_null_and_refused_by_read_table(save):
    path = save("a,b\n1,2\n3\x1b[2J\n")
    (chunk,) = TableSource.open(path).chunks()
    assert chunk.table.to_pylist() == [{"a": "1", "b": "2"}, {"a": None, "b": None}]
    with pytest.raises(Refused, match="line 3") as refusal:
        read_table(path)
    assert "\x1b" not in str(refusal.value)


def test_an_unclosed_quote_costs_one_row_of_a_file_larger_than_the_limit(save):
    good = [[str(number), "x" * 100] for number in range(20_000)]
    error, *rest = outcomes(save('id,text\n0,"open\n' + "".join(f"{a},{b}\n" for a, b in good)))
    assert "line 2: a quote is not closed" in error
    assert rest == good


def test_an_unclosed_quote_that_a_later_row_closes_costs_one_row(save):
    error, *rest = outcomes(save('id,name,size\n1,"A,x\n2,B,12"\n'))
    assert "line 2: a quote is not closed" in error
    assert rest == [["2", "B", '12"']]


@pytest.mark.parametrize(
    "text",
    [
        'id,text\n1,"open\n2,b\n3,12"\n',
        'id;name;size\n1;"Big Al;2\n2;B\n3;Shelf 24";4\n',
        'id, name, size\n1, "Big Al, 2\n3, Shelf 24", 4\n',
        'name\n"Big Al\nB\nShelf 24"\n',
        'id\tname\tnote\n1\t"Big Al\tx\n2\t24"\ty\n3\tC\t"a cell of\ntwo lines"\n',
    ],
)
def test_two_stray_quotes_that_make_valid_csv_are_refused(save, text):
    with pytest.raises(Refused, match=r"line 2: a quote opens here .* separate rows"):
        outcomes(save(text))


@pytest.mark.parametrize(("name", "rows"), [("inch.tsv", 6), ("inch-silent.tsv", 4)])
def test_stray_quotes_join_no_rows_of_a_tsv_file(name, rows):
    found = outcomes(TABLES / name)
    assert (len(found), found[0][1], found[2][1]) == (rows, '"Big Al desk', 'Shelf 24"')


def test_two_stray_quotes_on_one_line_of_a_tsv_file_are_text(save):
    assert outcomes(save('a\tb\tc\n1\t"Big Al\t24"\n')) == [["1", '"Big Al', '24"']]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('id,text\n1,"Dear Bo\nThanks, Al"\n', 1),
        ('id,text\n1,"a, b"\n2,"A crowd\n1,000 strong"\n', 2),
        ('id,text\n"1","Sizes\nS,M"\n', 1),
        ("id,name,text\n" + "1,A,x\n" * 10 + '2,B,"Sizes\nS,M,L"\n', 11),
        ("name,size,text\n" + 'A,x,"a\nb"\n' * 20 + 'B,x,"Sizes\nS,M,L"\n', 21),
        ('text\n"One line.\nAnother."\n', 1),
    ],
)
def test_a_valid_multiline_cell_is_read_without_a_warning(save, caplog, text, rows):
    assert (len(read_table(save(text))), caplog.text) == (rows, "")


@pytest.mark.parametrize(
    "name",
    ["shops/fashion-export.csv", "cnndm/test_first500.csv", "cnndm/validation_first1000.csv"],
)
def test_real_multiline_cells_are_read_without_a_warning(public_data, caplog, name):
    with (public_data / name).open(newline="", encoding="utf-8") as file:
        rows = len(list(csv.reader(file))) - 1
    assert (len(read_table(public_data / name)), caplog.text) == (rows, "")


def test_commas_in_a_closed_cell_are_no_sign_of_joined_rows(save, caplog):
    rows = outcomes(save('body,gist,id\n"a, b, c","one\ntwo, three",7\n'))
    assert (rows, caplog.text) == ([["a, b, c", "one\ntwo, three", "7"]], "")


def test_quotes_in_unquoted_tsv_are_text(save):
    path = save('id\ttext\n1\t"Oslo" is near\n2\t"open\n3\t"a, b"\n', "in.tsv")
    assert outcomes(path) == [["1", '"Oslo" is near'], ["2", '"open'], ["3", "a, b"]]


def test_a_row_just_under_the_limit_is_read(save):
    cell = "x" * (MAX_ROW_SIZE - 3)
    assert outcomes(save(f"id,text\n1,{cell}\n")) == [["1", cell]]


def test_a_cell_of_many_lines_over_the_limit_is_refused(save):
    with pytest.raises(Refused, match="line 2: the row is over the limit"):
        outcomes(save('id,text\n1,"' + ("x" * 99 + "\n") * 11_000 + '"\n2,b\n'))


def test_quoted_newlines_survive_in_a_large_file(save):
    path = save("id,text\n" + "".join(f'{n:07},"a\r\n\n{n}"\n' for n in range(20_000)))
    assert len(list(TableSource.open(path).chunks())) > 1
    assert outcomes(path) == [[f"{n:07}", f"a\r\n\n{n}"] for n in range(20_000)]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_another_encoding_is_refused_until_it_is_named(save, encoding):
    path = save(CLEAN, encoding=encoding)
    with pytest.raises(Refused, match=r"--encoding \(data.encoding"):
        read_table(path)
    assert read_table(path, ReadOptions(encoding)).to_pylist() == ROWS


def test_a_late_bad_byte_is_refused_with_its_line(save):
    with pytest.raises(Refused, match="0xe9 near line 5002"):
        read_table(save("a,b\n" + "1,2\n" * 5000 + "3,é\n", encoding="cp1252"))


def test_a_given_delimiter_is_the_only_one(save):
    assert outcomes(save("a,b\tc\n1,2\t3\n"), delimiter="tab") == [["1,2", "3"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b, a\n1,2,3\n", "more than one column named 'a'"),
        ('a,"b\n1,2\n', "line 1: a quote in the header"),
        pytest.param("x" * 3 * MAX_ROW_SIZE, "limit of 1 MiB", id="long"),
        ("a\0,\0b\0\n\0", "--encoding"),
    ],
)
def test_a_bad_header_is_refused(save, text, cause):
    with pytest.raises(Refused, match=cause):
        TableSource.open(save(text))


@pytest.mark.parametrize(
    "options", [{"encoding": "utf-9"}, {"encoding": "hex"}, {"delimiter": ";;"}]
)
def test_a_bad_option_is_refused_by_name(options):
    with pytest.raises(Refused, match=f"--{next(iter(options))}"):
        ReadOptions(**options)


@pytest.mark.parametrize(
    ("text", "names"), [("", ["name"]), ("\ufeff\n", ["name"]), ("a,b", ["a", "b"])]
)
def test_no_rows(save, text, names):
    table = read_table(save(text), ReadOptions(expected=("name",)))
    assert (table.num_rows, table.column_names) == (0, names)


def test_a_row_of_expected_names_does_not_outrank_the_header(save):
    text = "name,first,second\nMill,x,y\nFarm,id,note\n"
    table = read_table(save(text), ReadOptions(expected=("id", "name", "note")))
    assert table["name"].to_pylist() == ["Mill", "Farm"]


def test_the_repeated_header_of_concatenated_files_costs_one_row(save):
    [chunk] = TableSource.open(save("id,name\n1,A\n\ufeffid,name\n2,name\n")).chunks()
    assert chunk.table["id"].to_pylist() == ["1", None, "2"]
    assert "the header again" in chunk.errors[1]


def test_a_header_again_in_another_order_is_refused(save):
    with pytest.raises(Refused, match="line 3 is the header again in another order"):
        outcomes(save("id,name,kind\n1,A,desk\nID,Kind,Name\n2,lamp,B\n"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("in.txt", "Red chair\nBlue lamp\n"),
        ("in.txt", "chair\nlamp\n"),
        ("in.txt", "Sales fell, prices rose\nIt rained, we left\n"),
        ("in.txt", "桥开了。\n下雨了。\n"),
        ("in.csv", "The mill was sold.\nThe bridge was opened.\n"),
        ("in.csv", "1,The mill was sold.\n2,The bridge was opened.\n"),
        ("in.csv", '"name[A], food[B]"\n"name[C], food[D]"\n'),
        ("in.tsv", "1\tPERSON:Ana Eck\n2\tCITY:Harn\n"),
    ],
)
def test_a_first_row_is_not_taken_for_a_header(save, name, text):
    with pytest.raises(Refused, match="has no header: line 1"):
        TableSource.open(save(text, name))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("in.txt", "body\nThe mill was sold.\n"),
        ("in.txt", "Product Name\tList Price\nA\t1\n"),
        ("in.txt", "Product Name,List Price\nA,1\n"),
        ("in.csv", "Price in the U.S.,Weight [kg],g:id\n1,2,3\n"),
    ],
)
def test_a_header_need_not_have_an_expected_name(save, name, text):
    assert len(read_table(save(text, name))) == 1


def test_each_line_of_a_txt_file_with_a_header_is_a_text(save):
    lines = ['"Hello," he said.', "It rained, and we left.", '"Open']
    path = save("\n".join(["article", *lines]), "in.txt")
    assert outcomes(path, expected=("article",)) == [[line] for line in lines]
    with pytest.raises(Refused, match="line 2: a quote opens here"):
        outcomes(save('article\n"Hello.\nGoodbye."\n', "in.txt"), expected=("article",))
