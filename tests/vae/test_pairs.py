"""Where pairs come from."""

from dataclasses import replace

import numpy as np
import pytest
from conftest import write_image, write_video
from PIL import Image

import latentune as lt
from latentune.vae.pairs.pairing import Pairing


@pytest.fixture(scope="module")
def grid():
    factors = np.indices((5, 6, 7, 8)).reshape(4, -1).T
    return replace(lt.load_data(factors * 1.0), factors=factors, factor_names=tuple("abcd"))


def differing(data, pairs):
    first, second = data.factors[pairs.positions.T]
    return first != second


def id_pairs(data, **settings):
    return sorted(map(tuple, data.ids[Pairing(**settings).of(data, 0).positions].tolist()))


@pytest.mark.parametrize("k", [1, 2, 3])
def test_k_factors_are_drawn_again(grid, k):
    differs = differing(grid, Pairing(changed=k).of(grid, 0))
    assert differs.sum(1).max() == k
    np.testing.assert_allclose(differs.mean(0), k / 4 * (1 - 1 / np.array([5, 6, 7, 8])), atol=0.025)


@pytest.mark.parametrize(
    ("settings", "shares"), [({"changed": "random"}, [1 / 3] * 3), ({"changed": 3, "coin_flip": True}, [0.5, 0, 0.5])]
)
def test_k_may_vary(grid, settings, shares):
    pairs = Pairing(**settings).of(grid, 0)
    assert (differing(grid, pairs).sum(1) <= pairs.changed).all()
    np.testing.assert_allclose(np.bincount(pairs.changed)[1:] / len(pairs), shares, atol=0.03)


def test_a_grid_with_holes_and_a_constant_factor(grid):
    sparse = grid.subset(np.random.default_rng(0).random(len(grid)) < 0.1)
    sparse = replace(sparse, factors=np.column_stack([np.zeros(len(sparse)), sparse.factors]))
    counts = differing(sparse, Pairing(changed=1).of(sparse, 0)).sum(1)
    assert counts.max() == 1
    assert counts.mean() > 0.5


def test_held_out_pairs_are_never_trained_on_in_either_order(grid):
    training, held_out = Pairing(changed=1).of(grid, 0).split()
    assert len(held_out) == 1000
    assert not set(map(frozenset, training.positions.tolist())) & set(map(frozenset, held_out.positions.tolist()))


def test_frames_pair_in_natural_order_within_their_folder(tmp_path):
    for name in ("a/frame1", "a/frame2", "a/frame10", "b/frame1", "b/Frame3", "c/alone"):
        write_image(tmp_path / f"{name}.png", np.zeros((4, 4), np.uint8))
    assert id_pairs(lt.load_data(tmp_path), sequence=True, gap=1) == [
        ("a/frame1.png", "a/frame2.png"),
        ("a/frame2.png", "a/frame10.png"),
        ("b/frame1.png", "b/Frame3.png"),
    ]


def test_interleaved_rows_pair_within_their_sequence(tmp_path):
    (tmp_path / "t.csv").write_text("id,run,x\na1,a,1\nb1,b,2\na2,a,3\nb2,b,4\na3,a,5\na4,a,6\n")
    pairs = id_pairs(lt.load_data(tmp_path / "t.csv", sequence_column="run"), sequence=True, gap=2)
    assert [first + second for first, second in pairs] == ["a1a2", "a1a3", "a2a3", "a2a4", "a3a4", "b1b2"]


def test_videos(tmp_path):
    write_video(tmp_path / "one.mp4", [0, 50, 100])
    write_video(tmp_path / "two.AVI", [150, 200])
    data = lt.load_data(tmp_path)
    order = [4, 0, 2, 2, 1, 3]
    np.testing.assert_allclose(data.read(order, (4, 8, 1)).mean((1, 2, 3)), 50 * np.array(order), atol=4)
    assert id_pairs(data, sequence=True, gap=1) == [
        ("one.mp4#000000", "one.mp4#000001"),
        ("one.mp4#000001", "one.mp4#000002"),
        ("two.AVI#000000", "two.AVI#000001"),
    ]
    assert len(lt.disentangle(None, tmp_path / "one.mp4", sequence=True, steps=2).embed(data)) == 5


def test_a_video_never_stands_for_other_files(tmp_path):
    write_video(tmp_path / "real.mp4", [0, 50])
    for content in (b"not a video", b"ffconcat version 1.0\nfile real.mp4\n"):
        (tmp_path / "fake.mp4").write_bytes(content)
        with pytest.raises(lt.LatentuneError, match=r"fake\.mp4 is not a video"):
            lt.load_data(tmp_path / "fake.mp4")


def test_a_stack_of_images_is_a_sequence(tmp_path):
    pages = [Image.new("L", (4, 4), grey) for grey in (10, 20, 30)]
    pages[0].save(tmp_path / "stack.tif", save_all=True, append_images=pages[1:])
    assert lt.load_data(tmp_path / "stack.tif").read([2, 0], (1, 1, 1)).ravel().tolist() == [30, 10]


@pytest.mark.parametrize(
    "content",
    [
        "first,second\n1,2\n3,4\n",
        "Second,first\n2,1\n4,3\n",
        "1\t2\n3\t4",
        "My pairs\n\nnote;a;b\r\nx;1;2\r\n\r\ny;3;4\r\n",
        ",0,1\n0,1,2\n1,3,4\n",
        "pair,first,second\n5,1,2\n6,3,4\n",
    ],
)
def test_a_table_of_pairs(grid, tmp_path, content):
    (tmp_path / "pairs.csv").write_text(content)
    assert (
        id_pairs(grid, pairs=tmp_path / "pairs.csv")
        == id_pairs(grid, pairs=[[1, 2], [3, 4]])
        == [("1", "2"), ("3", "4")]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n3,nine\n", "row 3: .* no id 'nine'"),
        ("a,b\n1,2\n3,\n", "row 3: an id is missing"),
        ("n,a,b\n1,2,3\n", "cannot tell which two"),
        ("a,b\n", "no usable pair"),
        ("a,b\n1,1\n", "no usable pair"),
        ("", "no usable pair"),
    ],
)
def test_bad_tables_of_pairs(grid, tmp_path, content, message):
    (tmp_path / "pairs.csv").write_text(content)
    with pytest.raises(lt.LatentuneError, match=message):
        id_pairs(grid, pairs=tmp_path / "pairs.csv")


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({}, {"changed": 4}, "must share at least one"),
        ({}, {"changed": "some"}, "whole number"),
        ({}, {"gap": 2}, "--gap is for --sequence"),
        ({}, {"sequence": True, "pairs": "p.csv"}, "Give one"),
        ({"sequence": np.array(["a", ""] * 840)}, {"sequence": True}, "id '1' names no sequence"),
        ({"factors": None}, {}, "--pairs FILE"),
        ({"factors": np.arange(1680)[:, None] * [1, 2]}, {}, "no usable pair"),
        ({"sequence": np.arange(1680)}, {"sequence": True}, "no usable pair"),
    ],
)
def test_mistakes(grid, changes, settings, message):
    with pytest.raises(lt.LatentuneError, match=message):
        id_pairs(replace(grid, **changes), **settings)


def test_a_folder_of_stacks_never_pairs_across_them(tmp_path):
    for name in "ab":
        Image.new("L", (4, 4)).save(tmp_path / f"{name}.tif", save_all=True, append_images=[Image.new("L", (4, 4))])
    assert [first[0] + second[0] for first, second in id_pairs(lt.load_data(tmp_path), sequence=True)] == ["aa", "bb"]
