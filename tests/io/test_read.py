import warnings
from pathlib import PureWindowsPath

import pytest

from bayes_contour import InputError, ResultWarning, read_outlines
from bayes_contour.io.finding import prefixes

TRIANGLE = "0 0\n4 0\n0 3\n"


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def test_folders_patterns_and_lists(tmp_path):
    fill(
        tmp_path,
        dict.fromkeys(["s10.txt", "s2.TXT", "s1.txt", "._s1.txt", "Thumbs.db", "[x]/t.txt"], TRIANGLE),
    )
    assert read_outlines(tmp_path).names == ["s1", "s2", "s10"]
    assert read_outlines(f"{tmp_path}/s1*").names == ["s1", "s10"]
    assert read_outlines([tmp_path / "s10.txt", tmp_path / "[x]", tmp_path]).names == ["s10", "t", "s1", "s2"]
    with pytest.raises(InputError, match="no such file"):
        read_outlines(tmp_path / "*.png")


def test_specimens_that_share_a_name_are_all_kept(tmp_path):
    fill(tmp_path, {"oak/1.txt": TRIANGLE, "elm/1.txt": TRIANGLE, "a.tps": f"LM=3\n{TRIANGLE}ID=x\n" * 2})
    assert read_outlines(tmp_path / "**" / "*.txt").names == ["elm/1", "oak/1"]
    with pytest.warns(ResultWarning, match="renamed"):
        assert read_outlines(tmp_path / "a.tps").names == ["x", "x (2)"]


def test_bad_specimens_of_every_file_are_listed_together(tmp_path):
    fill(tmp_path, {"a.txt": TRIANGLE, "b.txt": "0 0\n1 1\n", "c.png": "no picture", "d.tps": "LM=3\n0 0\n"})
    with pytest.raises(InputError, match=r"(?s)3 of 4.*b\.txt.*c\.png.*d\.tps.*--skip-bad"):
        read_outlines(tmp_path)
    with pytest.warns(ResultWarning, match="Skipped 3 of 4"):
        assert read_outlines(tmp_path, skip_bad=True).names == ["a"]
    with pytest.raises(InputError, match="too few points"):
        read_outlines(tmp_path / "b.txt", skip_bad=True)


def test_labels_and_notes_beside_the_outlines_are_passed_over(tmp_path):
    fill(tmp_path, {"a.txt": TRIANGLE, "labels.csv": "specimen,kind\na,b\n", "README.txt": "Traced in 2020.\n"})
    with pytest.warns(ResultWarning, match=r"(?s)labels\.csv.*README"):
        assert read_outlines(tmp_path).names == ["a"]


@pytest.mark.parametrize(
    ("name", "options", "count", "points"),
    [
        ("tps/allrapanui.tps", {}, 119, {200}),
        ("tps/momit_AE.tps", {}, 2, {15}),
        ("tps/momit_AE.tps", {"curve": 3}, 2, {20}),
        ("tps/momit_AE.tps", {"curve": 0}, 2, {12}),
        ("tps/AMNH_28896_C.tps", {"curve": 4}, 1, {30}),
        ("chc/fish_bones.chc", {}, 2, {1538, 1419}),
        ("nts/RohlfArchieWingOutlines.nts", {"skip_bad": True}, 126, {100}),
        ("nts/tpsDig_ontogeny9L.nts", {}, 200, {9}),
        ("xy_txt/K0130A1_ma.txt", {}, 1, {244}),
        ("xy_txt/face1.txt", {}, 1, {13}),
        ("imagej_roi/polygon.roi", {}, 1, {12}),
        ("tps/momit_JC.TPS", {}, 3, {64}),
        ("xy_txt/outline_quercus_macrocarpa.txt", {}, 1, {209}),
        ("imagej_roi/freehand.roi", {}, 1, {230}),
        ("imagej_roi/composite-two-ovals.roi", {"all_objects": True}, 2, None),
        ("imagej_roi/ijzip.zip", {"skip_bad": True}, 3, None),
        ("stereomorph/AMF27749_C.txt", {}, 1, {318}),
        ("stereomorph/AMF27749_C.txt", {"curve": 2}, 1, {512}),
        ("stereomorph/AMF27749_C.txt", {"curve": 0}, 1, {16}),
        ("stereomorph/perdiz_554.txt", {}, 1, {247 + 45 + 80 + 81 + 38 + 242 - 6}),
        ("labelme/fruits_10.json", {}, 6, None),
        ("coco/fruits.json", {}, 60, None),
        ("qupath/TD_01_verysmall_mIF.geojson", {}, 6, {145, 101, 103, 216, 7, 4}),
        ("svg/acamptonectes-densus.svg", {}, 1, None),
        ("svg/acamptonectes-densus.svg", {"all_objects": True}, 5, None),
        ("masks/outlineR_lithic.jpg", {"all_objects": True}, 1, None),
        ("masks/beer_chimay.jpg", {"all_objects": True}, 1, None),
        ("masks/hand.png", {"all_objects": True}, 1, None),
        ("masks/voc_classes.png", {"all_objects": True}, 4, None),
    ],
)
def test_real_files(data, name, options, count, points):
    with warnings.catch_warnings(action="ignore", category=ResultWarning):
        outlines = read_outlines(data / "formats" / name, **options)
    assert len(outlines) == count
    assert points is None or {len(outline) for outline in outlines} == points


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nts/RohlfArchieWingOutlines.nts", "_127: the record is truncated: it has 60 of 100"),
        ("morphologika/rovinsky_3d.txt", "3D"),
        ("imagej_roi/ijzip.zip", "4 of 7"),
        ("../copula/shuttle.jpg", "photograph"),
    ],
)
def test_real_files_that_are_refused(data, name, cause):
    with pytest.raises(InputError, match=cause):
        read_outlines(data / "formats" / name)


def test_files_of_one_name_on_two_drives():
    files = [PureWindowsPath(name) for name in ("C:/oak/1.png", "D:/oak/1.png", "D:/oak/2.png")]
    assert prefixes(files) == ["C/oak/", "D/oak/", ""]


def test_the_pictures_that_outlines_were_drawn_on_are_passed_over(tmp_path):
    fill(tmp_path, {"a.tps": f"LM=3\n{TRIANGLE}IMAGE=oak.jpg\n", "oak.jpg": "never opened", "~$sheet.xlsx": "a lock"})
    with pytest.warns(ResultWarning, match=r"oak\.jpg: another of the files"):
        assert read_outlines(tmp_path).names == ["oak"]


def test_pictures_of_a_kind_that_is_not_read_are_named(tmp_path):
    fill(tmp_path, {"b.HEIC": ""})
    with pytest.raises(InputError, match="HEIC photograph"):
        read_outlines(tmp_path)
    fill(tmp_path, {"a.txt": TRIANGLE})
    with pytest.warns(ResultWarning, match=r"not read: b\.HEIC"):
        assert read_outlines(tmp_path).names == ["a"]
