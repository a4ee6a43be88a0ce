import json
import unicodedata

import pytest

from gmie_core.data import rows
from gmie_core.data.listing import DataError, DataTooLargeError, Listing, Text
from gmie_core.data.reader import label_images
from tests.support.reading import messages, placed, read

PHOTOS = "shop/photos/1.jpg shop/photos/2.jpg shop/photos/été.JPG"
TABLE = "file,label\n1.jpg,Kiwi\n2.jpg,Crème\nété.JPG,Kiwi\n"
SAVED = {
    "plain": TABLE,
    "excel in europe": ("sep=;\r\n" + TABLE.replace(",", ";").replace("\n", ";\r\n") + ";;\r\n").encode(
        "utf-8-sig"
    ),
    "unicode text": TABLE.replace(",", "\t").encode("utf-16"),
    "old mac": unicodedata.normalize("NFD", TABLE.replace("\n", "\r")),
    "no header": TABLE.partition("\n")[2],
    "spaces only": TABLE.partition("\n")[2].replace(",", " "),
    "titles and an offset": ",Shop photos\n,Exported:,today\n\n"
    + "".join(f",{row}\n" for row in TABLE.split()),
    "by hand": ' Image Name , "Class" \n1.JPG , Kiwi\n \n2.jpg, "Crème"\nÉTÉ.jpg,kiwi ',
    "an index and more": ",id,label,path,category\n0,2,Kiwi,1.jpg,a\n1,1,Crème,2.jpg,b\n2,3,Kiwi,été.JPG,c",
    "numbers and names": "file,label,class_name\n1.jpg,0,Kiwi\n2.jpg,1,Crème\nété.JPG,0,Kiwi",
    "no suffixes": "id,breed\n1,Kiwi\n2,Crème\nété,Kiwi",
    "other words": TABLE.replace("file,label", "Datei,Klasse"),
    "paths from elsewhere": "file,label\nC:\\me\\photos\\1.jpg,Kiwi\n./photos/2.jpg,Crème\ngs://b/été.JPG,Kiwi",
    "one-hot": "filename, Crème, Kiwi, Unlabeled\n1.jpg, 0, 1, 0\n2.jpg, 1, 0, 0\nété.JPG, 0, 1, 0",
    "one-hot, saved again": "filename;Kiwi;Crème;type\n1.jpg;1.0;0;0\n2.jpg;FALSE;TRUE;0\nété.JPG;x",
    "another encoding in a spare column": b"file,label,note\n1.jpg,Kiwi,caf\xe9\n"
    + TABLE.split("\n", 2)[2].encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_label_file_reads_the_same_however_it_was_saved(form):
    result = read(PHOTOS, {"shop/Labels.CSV": SAVED[form]})
    assert (placed(result), result.notes) == ("Kiwi Crème Kiwi", [])


@pytest.mark.parametrize("slip", ["Kiwi.", "Ki wi", "\uff2biwi"])
def test_labels_that_differ_by_a_slip_are_named(slip):
    [message] = messages(read(PHOTOS, {"labels.csv": TABLE.replace("Crème", slip)}))
    assert f"'Kiwi' and '{slip}' are taught as two classes" in message


def test_hugging_faces_metadata_in_both_forms():
    lines = "\n".join(json.dumps({"file_name": f"{n}.jpg", "label": n, "text": "a, b"}) for n in (1, 2))
    files = {"train/metadata.jsonl": lines, "validation/metadata.csv": "file_name,label\n1.jpg,2"}
    assert placed(read("train/1.jpg train/2.jpg validation/1.jpg", files)) == "1 2 2?"


@pytest.mark.parametrize(
    ("images", "files"),
    [
        ("a/1.jpg a/2.jpg", {"x.tsv": "file\tlabel\tSplit\n1.jpg\tKiwi\tVal.\n2.jpg\tLeek\tTRAIN"}),
        ("a/1.jpg a/2.jpg", {"x.csv": "TEST,gs://a/1.jpg,Kiwi\nTRAINING,gs://a/2.jpg,Leek"}),
        ("test/1.jpg train/2.jpg", {"labels.csv": "file,label\n1.jpg,Kiwi\n2.jpg,Leek"}),
        (
            "test_images/1.jpg train_images/1.jpg",
            {
                "test.csv": "file,label\n1.jpg,Kiwi",
                "train.csv": "file,label\n1.jpg,Leek",
                "sample_submission.csv": "file,label\n1.jpg,0",
            },
        ),
    ],
)
def test_the_split_comes_from_a_column_the_label_files_name_or_the_folder(images, files):
    assert placed(read(images, files)) == "Kiwi? Leek"


def test_rows_without_an_image_and_images_without_a_row_are_named():
    table = "file,label\na/1.jpg,Kiwi\ngone.jpg,Kiwi\n2.jpg,Kiwi\n3.jpg,#N/A\n"
    table += "4.jpg,Kiwi\n4.jpg,Leek\nc/1.jpg,Leek"
    result = read("a/1.jpg a/2.jpg b/2.jpg a/3.jpg a/4.jpg", {"labels.csv": table})
    assert placed(result) == "Kiwi"
    assert messages(result) == [
        "Skipped 'a/3.jpg': its row has no label.",
        "Skipped 'a/4.jpg': it is labelled both 'Kiwi' and 'Leek', and an image has one class.",
        "Skipped 'a/2.jpg': it has no row in the label file.",
        "Skipped 'b/2.jpg': it has no row in the label file.",
        "'labels.csv' overrules the folders for 1 of the images: 'a/1.jpg' is taken as 'Kiwi'. "
        "If the folders give the classes, leave the file out.",
        "Skipped line 3 of 'labels.csv': there is no image 'gone.jpg'.",
        "Skipped line 4 of 'labels.csv': several images are called '2.jpg'; write its folder too.",
        "Skipped line 8 of 'labels.csv': there is no image 'c/1.jpg'.",
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("labels.csv", TABLE.encode("cp1252"), "Line 3 .* 'CSV UTF-8'"),
        ("labels.csv", TABLE.replace("Crème", "Milk, 1 l"), "Line 3 .* quotation marks"),
        ("labels.csv", TABLE.replace("Crème", '"Crème'), "Line 3 .* line break"),
        ("labels.csv", TABLE.replace("label", "price"), "which column"),
        ("labels.csv", "file,label,class\n1.jpg,Kiwi,Fruit", "'label', 'class'"),
        ("labels.csv", "file,label,split\n1.jpg,Kiwi,trian", "Line 2 .* 'trian'"),
        ("labels.csv", "file,a,b\n1.jpg,1,0\n2.jpg,0,1\nété.JPG,?,1", "Line 4 .* 0 or 1"),
        ("labels.csv", "file,fruit,blurry,checked\n1.jpg,Kiwi,no,yes\n2.jpg,Leek,no,yes", "which column"),
        ("labels.csv", "file,Kiwi,Leek,checked\n1.jpg,1,0,1\n2.jpg,0,1,1", "which column"),
        ("labels.csv", "file,blurry,checked\n1.jpg,0,1\n2.jpg,0,1\nété.JPG,0,0", "which column"),
        ("labels.csv", "file,label\n9.jpg,Kiwi", "Line 2 names '9.jpg'"),
        ("labels.csv", "file,label\n", "no rows"),
        ("labels.csv", "", "cannot be read as a label file"),
        ("shop.xlsx", "PK", "as CSV"),
        ("shop.json", '{"1.jpg": "Kiwi", "2.jpg": "Leek"}', "as CSV"),
        ("shop/photos/1.txt", "Kiwi", "as CSV"),
        ("gmie-classes.json", '[{"name": "a", "group": 1}]', "JSON list"),
    ],
)
def test_labels_that_cannot_be_read_never_give_one_class_called_photos(name, content, cause):
    with pytest.raises(DataError, match=cause):
        read(PHOTOS, {name: content})


@pytest.mark.parametrize(
    "table",
    [
        "file,photographer\n1.jpg,A\n2.jpg,B",
        "file,category\n1.jpg,Fruit\n2.jpg,Greens",
        "file,label\n1.jpg,0\n2.jpg,1",
        "2\tKiwi/1.jpg\n3\tLeek/2.jpg",
        "file,label,xmin\n1.jpg,thing,4",
        b"Gr\xfcn;1,50",
    ],
)
def test_class_folders_keep_their_names_beside_a_table_about_something_else(table):
    result = read("Kiwi/1.jpg Leek/2.jpg", {"list.csv": table, "Kiwi/1.txt": "0 0.5 0.5 0.8 0.8"})
    assert placed(result) == "Kiwi Leek"
    assert {note.path for note in result.notes} == {("list.csv",), ("Kiwi", "1.txt")}


@pytest.mark.parametrize("folder", ["Kiwi", "train", "[test]"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("notes.txt", "bought on Monday"),
        ("1.txt", "a ripe one"),
        ("1.json", '{"title": "1.jpg"}'),
        ("exif.json", '["1.jpg", "2.jpg"]'),
        ("prices.xlsx", "PK"),
        ("prices.csv", "file,price\n1.jpg,1.50\n2.jpg,1.50\n3.jpg,2"),
        ("prices.csv", "1.jpg,1.50\n2.jpg,1.50\n3.jpg,2"),
        ("stock.csv", "id,product\n77,Leek"),
        ("shelf.csv", "file,category\n1.jpg,Fruit\n2.jpg,Fruit"),
        ("hashes.txt", "af31  1.jpg\n09be  2.jpg"),
    ],
)
def test_a_stray_beside_one_class_folder_is_skipped(folder, name, content):
    result = read(" ".join(f"{folder}/{n}.jpg" for n in (1, 2, 3)), {f"{folder}/{name}": content})
    assert placed(result) == f"{folder} {folder} {folder}"
    assert result.notes[-1].path == (folder, name)


BATCHES = "batch0/1.jpg batch0/2.jpg batch1/3.jpg batch1/4.jpg"
ROWS = "1.jpg,Kiwi\n2.jpg,Crème\n3.jpg,Kiwi\n4.jpg,Crème"


@pytest.mark.parametrize(
    "table",
    [
        f"file,name\n{ROWS}",
        f"file_name,type\n{ROWS}",
        f"image,product\n{ROWS}".encode("cp1252"),
        "image,sku,price\n1.jpg,K-1,1.5\n2.jpg,K-2,1.5\n3.jpg,L-1,2",
        "file,indoor,outdoor\n1.jpg,1,0\n2.jpg,0,1\n3.jpg,1,0",
    ],
)
def test_a_table_that_does_not_speak_of_labels_never_replaces_class_folders(table):
    result = read("Kiwi/1.jpg Kiwi/2.jpg Lime/3.jpg Lime/4.jpg", {"classics.csv": table})
    assert placed(result) == "Kiwi Kiwi Lime Lime"
    assert [(note.kind, note.path) for note in result.notes] == [("skipped", ("classics.csv",))]


@pytest.mark.parametrize(
    ("name", "table", "expected"),
    [
        ("labels.csv", ROWS, "Kiwi Crème Kiwi Crème"),
        ("labels.csv", "1.jpg,Kiwi\n2.jpg,Kiwi\n3.jpg,Leek\n4.jpg,Leek", "Kiwi Kiwi Leek Leek"),
        ("My_Labels.csv", f"file,species\n{ROWS}", "Kiwi Crème Kiwi Crème"),
        ("list.csv", f"file,class\n{ROWS}", "Kiwi Crème Kiwi Crème"),
    ],
)
def test_a_table_of_labels_overrules_the_folders_and_says_so(name, table, expected):
    result = read(BATCHES, {name: table})
    assert placed(result) == expected
    [message] = messages(result)
    assert f"'{name}' overrules the folders for 4 of" in message


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("labels.csv", f"file,fruit\n{ROWS}", "which column"),
        ("labels.csv", "file,label\n5.jpg,Kiwi", "exactly one"),
        ("labels.xlsx", "PK", "as CSV"),
        ("labels.json", '{"1.jpg": "Kiwi", "2.jpg": "Leek"}', "as CSV"),
    ],
)
def test_a_file_called_labels_is_refused_rather_than_passed_over(name, content, cause):
    with pytest.raises(DataError, match=cause):
        read(f"{BATCHES} batch0/5.jpg batch1/5.jpg", {name: content})


@pytest.mark.parametrize("content", ["Kiwi\nLeek", "0 Kiwi\n1 Leek", "Kiwi/1.jpg 0\nLeek/2.jpg 1"])
def test_labels_that_only_list_or_number_the_folders_are_skipped(content):
    assert placed(read("Kiwi/1.jpg Leek/2.jpg", {"labels.txt": content})) == "Kiwi Leek"


@pytest.mark.parametrize(("column", "values"), [("label", "0 1 0"), ("defect", "no yes no")])
def test_a_flag_beside_the_named_column_is_no_class(column, values):
    lines = [f"{n}.jpg,{value},yes" for n, value in enumerate(values.split())]
    assert (
        placed(read("0.jpg 1.jpg 2.jpg", {"a.csv": "\n".join([f"file,{column},checked", *lines])})) == values
    )


def test_one_hot_columns_are_known_where_a_long_start_or_a_whole_split_is_of_one_class():
    train = "file,Kiwi,Leek\n" + "".join(f"{n}.jpg,1,0\n" for n in range(300)) + "z.jpg,0,1"
    images = "test/a.jpg train/z.jpg " + " ".join(f"train/{n}.jpg" for n in range(300))
    result = read(images, {"train/_classes.csv": train, "test/_classes.csv": "file,Kiwi,Leek\na.jpg,0,1"})
    assert (placed(result), result.notes) == ("Leek? " + "Kiwi " * 300 + "Leek", [])


def test_a_table_that_divides_one_folder_is_never_passed_over():
    images, table = "Herbst/1.jpg Herbst/2.jpg Herbst/3.jpg", "1.jpg;Kiwi\n2.jpg;Kiwi\n3.jpg;Lauch"
    assert placed(read(images, {"Liste.csv": table})) == "Kiwi Kiwi Lauch"
    with pytest.raises(DataError, match="which column"):
        read(images, {"Liste.csv": f"Datei;Sorte\n{table}"})


def test_where_a_label_file_and_class_folders_differ_the_file_wins_and_says_so():
    table = "file,label\n1.jpg,Kiwi\n2.jpg,Leek\n3.jpg,Leek"
    result = read("Kiwi/1.jpg Kiwi/2.jpg Leek/3.jpg Lime/4.jpg", {"labels.csv": table})
    assert placed(result) == "Kiwi Leek Leek Lime"
    assert [note.path for note in result.notes] == [("Kiwi", "2.jpg"), ("Lime", "4.jpg")]


@pytest.mark.parametrize(
    ("images", "files"),
    [
        ("images/a.jpg", {"labels/a.txt": "0 0.5 0.5 0.8 0.8\n", "data.yaml": "nc: 1"}),
        ("x/train/images/a.jpg x/valid/images/b.jpg", {"x/train/labels/a.txt": "3 .1 .1 .2 .2 .3 1e-3"}),
        ("x/JPEGImages/a.jpg", {"x/Annotations/a.xml": "<annotation><object><bndbox>"}),
        (
            "train/a.jpg test/b.jpg",
            {"train/_annotations.coco.json": '{"categories":[{"supercategory":"none"'},
        ),
        ("birds/a.jpg", {"birds/a.json": '{"version": "5", "shapes": []}'}),
        ("train/a.jpg", {"train/_annotations.csv": "filename,width,height,class,xmin\na.jpg,9,9,Kiwi,1"}),
        ("train/a.jpg", {"train/_annotations.txt": "a.jpg 10,20,30,40,0"}),
        ("train/a.jpg", {"train/metadata.jsonl": '{"file_name": "a.jpg", "objects": {"bbox": []}}'}),
        ("images/a.jpg masks/a.png", {}),
        ("images/img_1.jpg masks/mask_1.png", {}),
        ("images/day1/a.jpg images/day2/b.jpg", {"labels/day1/a.txt": "0 0.5 0.5 0.8 0.8"}),
        ("set/cover.jpg set/birds/a.jpg", {"set/birds/a.txt": "0 0.5 0.5 0.8 0.8"}),
        ("set/images/train/a.jpg set/annotations/train/a.png", {}),
        ("train/a.jpg train/a_mask.png", {"train/_classes.csv": "Pixel Value, Class\n0, background"}),
        ("data/a.jpg data/b.png", {"pairs.csv": "image,label\na.jpg,b.png"}),
    ],
)
def test_a_detection_or_segmentation_export_is_refused_as_such(images, files):
    with pytest.raises(DataError, match="object detection or segmentation"):
        read(images, files)


def test_label_files_past_a_limit_are_refused(monkeypatch):
    path = ("labels.csv",)
    with pytest.raises(DataTooLargeError, match="bytes"):
        label_images(Listing([("1.jpg",)], [path], {path: Text(TABLE.encode(), whole=False)}))
    with pytest.raises(DataError, match=r"Line 5 .* too long"):
        read(PHOTOS, {"labels.csv": TABLE + '"\n",' * 300_000})
    monkeypatch.setattr(rows, "MAX_ROWS", 2)
    with pytest.raises(DataTooLargeError, match="2 rows"):
        read(PHOTOS, {"labels.csv": TABLE})


def test_the_text_that_is_kept_stays_bounded():
    listing = Listing()
    kept = [listing.bytes_to_keep((f"{n}.{kind}",), 10**7) for n in range(10_000) for kind in ("csv", "json")]
    assert kept[:2] == [10**7, 16_000]
    assert sum(kept) < 140_000_000
