import csv
import io
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from gmie_client.spreadsheets import to_csv
from gmie_core.data import text
from gmie_core.data.listing import DataError, split_path
from gmie_core.data.names import is_system_file, portable_name
from tests.support.reading import read

CELLS = st.sampled_from(
    ["file", "label", "split", "1.jpg", "2", "train", "0", "1", "", " ", '"', "é", "a/b", "\0"]
)
FOLDERS = st.sampled_from(
    ["train", "test", "val", "images", "masks", "Kiwi", "kiwi", "dev", "..", "a-!-0.jpg"]
)


@settings(max_examples=400)
@given(
    st.lists(
        st.tuples(st.lists(FOLDERS, max_size=4), st.sampled_from(["1.jpg", "2.png", "cover.jpg"])), max_size=5
    ),
    st.none() | st.lists(st.lists(CELLS, max_size=4).map(",".join), max_size=5).map("\n".join),
    st.sampled_from([None, "leaf", "top"]),
)
def test_each_image_gets_a_class_or_a_note_whatever_the_order(paths, table, level):
    images, files = ["/".join([*folders, name]) for folders, name in paths], table and {"labels.csv": table}
    with suppress(DataError):
        result = read(" ".join(images), files, level)
        left_out = {note.path for note in result.notes if note.kind == "skipped"}
        assert all(
            (split_path(image) in result.labels) != (split_path(image) in left_out) for image in images
        )
        assert read(" ".join(images[::-1]), files, level) == result


@settings(max_examples=200)
@given(st.text("'=+-@ \ta,;\"é\n", max_size=5))
def test_a_cell_stays_text_in_a_spreadsheet_and_comes_back_exactly(name):
    data = to_csv([name, "end"], [])
    [[cell, _]] = csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""))
    assert not cell.lstrip().startswith(tuple("=+-@"))
    [(_, [cell, _])] = text.rows(data, ",", "", keep_spaces=True)
    assert text.from_text(cell) == name


@given(
    st.text(max_size=255) | st.sampled_from(["..", "CON", "nul.jpg", "__MACOSX", "._a", "é" * 200 + ".jpg"])
)
def test_a_portable_name_is_one_short_visible_part(name):
    safe = portable_name(name)
    assert split_path(safe) == (safe,)
    assert len(safe.encode()) <= 101
    assert not safe.startswith(".")
    assert not is_system_file((safe,))
    assert safe.partition(".")[0].upper() not in ("CON", "NUL")
