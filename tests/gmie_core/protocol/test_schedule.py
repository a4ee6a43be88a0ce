from pathlib import Path

import pytest

from gmie_core.protocol.datasets import Dataset, ProtocolError, Sample, load_dataset
from gmie_core.protocol.schedule import hold_out, make_schedule
from tests.gmie_core.protocol import layouts


def dataset_of(classes, name="folders"):
    def samples(numbers):
        return [Sample(f"c{c}/{n}.png", c, Path()) for c in range(classes) for n in numbers]

    return Dataset(name, [f"c{c}" for c in range(classes)], samples(range(10)), samples(range(10, 14)))


def names(sessions):
    return [[sample.name for sample in session] for session in sessions]


@pytest.mark.parametrize(
    ("name", "classes", "sizes"),
    [
        ("cifar100", 100, [60] + [5] * 8),
        ("miniimagenet", 100, [60] + [5] * 8),
        ("cub200", 200, [100] + [10] * 10),
        ("folders", 81, [41] + [5] * 8),
        ("folders", 2, [1, 1]),
    ],
)
def test_the_default_sessions_are_the_fields(name, classes, sizes):
    sessions = make_schedule(dataset_of(classes, name)).sessions(0)
    assert [len(session) for session in sessions] == [10 * sizes[0], *(5 * size for size in sizes[1:])]


def test_shots_follow_the_seed_and_more_shots_keep_the_fewer():
    schedule = make_schedule(dataset_of(4))
    assert schedule.sessions(1) == schedule.sessions(1) != schedule.sessions(2)
    assert set(schedule.sessions(1, 2)[1]) < set(schedule.sessions(1)[1]) < set(schedule.sessions(1, 9)[1])


def test_cifar_index_lists_are_row_numbers(tmp_path):
    dataset = load_dataset("cifar100", layouts.write_cifar(tmp_path))
    schedule = make_schedule(dataset, shots_from=tmp_path / "index_list")
    assert schedule.classes == [[0, 1, 2, 3], [4], [5]]
    assert names(schedule.sessions(3))[1:] == [["10", "16"], ["11", "17"]]


@pytest.mark.parametrize(
    ("name", "write"), [("miniimagenet", layouts.write_mini_imagenet), ("cub200", layouts.write_cub)]
)
def test_index_lists_of_paths_give_exactly_their_images(tmp_path, name, write):
    schedule = make_schedule(load_dataset(name, write(tmp_path)), shots_from=tmp_path / "index_list")
    for number, session in enumerate(schedule.sessions(7), 1):
        lines = (tmp_path / f"index_list/session_{number}.txt").read_text().split()
        assert [sample.source.name for sample in session] == [Path(line).name for line in lines]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("2\tc1/3.png\n2\tc1/4.png\n", "utf-8"),
        ('session,path\r\n2,"train\\c1\\3.png"\r\n\r\n2,c1/4.png', "utf-8-sig"),
        ("Shots\n\nPath;Note;Session\nc1/3.png;;2\n;;\nc1/4.png;blurred;2.0;\n", "utf-8"),
        ("2 c1/3.png \r\n2 c1/4.png\r\n", "utf-16"),
    ],
)
def test_a_list_of_shots_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    (tmp_path / "shots").write_bytes(text.encode(encoding))
    schedule = make_schedule(dataset_of(3), shots_from=tmp_path / "shots")
    assert schedule.classes == [[0, 2], [1]]
    assert names(schedule.sessions(0))[1] == ["c1/3.png", "c1/4.png"]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["2 c1/11.png"], "not a training image"),
        (["2 4815"], "Row numbers need"),
        (["2 c1/0.png", "4 c2/0.png"], "without a gap"),
        (["2 c1/0.png", "3 c1/1.png"], "two sessions"),
        (["2 c0/0.png", "2 c1/0.png", "2 c2/0.png"], "no base class"),
        (["c1/0.png"], "a session's number"),
        ([], "lists none"),
    ],
)
def test_a_faulty_list_of_shots_names_its_fault(tmp_path, lines, cause):
    layouts.write_lines(tmp_path / "shots", lines)
    with pytest.raises(ProtocolError, match=cause):
        make_schedule(dataset_of(3), shots_from=tmp_path / "shots")


def test_held_out_images_are_never_taught_and_are_those_that_base_training_leaves_out():
    dataset = dataset_of(4)
    schedule = make_schedule(dataset, held_out=3)
    taught = {sample for seed in range(5) for session in schedule.sessions(seed, 20) for sample in session}
    assert set(schedule.test) == set(dataset.train) - taught
    assert [sample for sample in schedule.test if sample.label < 2] == hold_out(dataset, 3, range(2))[1]


def test_listed_shots_are_not_held_out(tmp_path):
    layouts.write_lines(tmp_path / "shots", [f"2 c1/{number}.png" for number in range(5)])
    schedule = make_schedule(dataset_of(2), shots_from=tmp_path / "shots", held_out=5)
    assert [s.name for s in schedule.test if s.label == 1] == [f"c1/{number}.png" for number in range(5, 10)]


def test_a_class_with_too_few_shots_is_named():
    with pytest.raises(ProtocolError, match="'c2' has 10 training images"):
        make_schedule(dataset_of(4), shots=11)


def test_the_official_cifar_shots_give_the_papers_sessions(real_data):
    dataset = load_dataset("cifar100", real_data / "cifar100")
    schedule = make_schedule(dataset, shots_from=real_data / "cifar100/shots.tsv")
    assert schedule.new_classes == list(range(60, 100))
    assert [len(session) for session in schedule.sessions(0)] == [30_000] + [25] * 8
    assert len(schedule.test) == 10_000
